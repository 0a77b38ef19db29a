package esdb_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/test/rig"
	"flashsale/test/rig/certrig"
	"flashsale/test/rig/esdbdouble"
)

// sellers are segments that each append after their own last event, as actors do.
type sellers struct {
	store   events.Store
	appends []events.Append
}

// startSelling has made the first append of each of them.
func startSelling(t *testing.T, store events.Store, count int) *sellers {
	s := &sellers{store: store}
	for i := range count {
		s.appends = append(s.appends, events.Append{Stream: events.SegmentStream("shoes", i), Expected: events.NoStream, Events: purchases(1)})
	}
	require.NoError(t, errors.Join(s.submit()()...))
	return s
}

// next moves every seller on to its next append.
func (s *sellers) next(count int) *sellers {
	for i := range s.appends {
		a := &s.appends[i]
		a.Expected += events.Revision(len(a.Events))
		a.Guard.After, a.Events = a.Events[len(a.Events)-1].ID, purchases(count)
	}
	return s
}

// submit hands all the appends to the store at once. A Done that is called twice panics.
func (s *sellers) submit() (wait func() []error) {
	var open sync.WaitGroup
	outcomes := make([]error, len(s.appends))
	for i := range s.appends {
		open.Add(1)
		done := make(chan struct{})
		s.appends[i].Done = func(err error) {
			close(done)
			outcomes[i] = err
			open.Done()
		}
	}
	s.store.Submit(s.appends)
	return func() []error {
		open.Wait()
		return outcomes
	}
}

func (s *sellers) sell() error {
	return errors.Join(s.next(1).submit()()...)
}

func TestAnAppendOpensNoCallAndStartsNoGoroutineOnceAStreamIsSelling(t *testing.T) {
	const count = 200
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()), count)
	calls, appends, goroutines := double.Calls(), double.Appends(), runtime.NumGoroutine()

	double.Freeze(0, true)
	wait := s.next(1).submit()
	require.Less(t, runtime.NumGoroutine()-goroutines, count/10)
	double.Freeze(0, false)
	require.NoError(t, errors.Join(wait()...))
	require.Equal(t, count, double.Appends()-appends)
	require.Equal(t, count, double.Calls()-calls, "nothing is read")

	_, err := s.store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: "mine", Value: []byte("1")})
	require.NoError(t, err)
	require.Equal(t, 1, double.AppendCalls(), "checkpoints and metadata go on the same call")
}

func TestEachAppendOfACallHasItsOwnOutcome(t *testing.T) {
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()), 7).next(1)
	double.Inject(esdbdouble.Busy, 1)
	double.Inject(esdbdouble.AbortedUnwritten, 1)
	double.Tombstone(s.appends[2].Stream.String())
	s.appends[3].Expected, s.appends[3].Guard = 5, events.Guard{}
	double.SetMaxAppendSize(5000)
	s.appends[4].Events, s.appends[5].Events = purchases(100), nil

	outcomes := s.submit()()
	for i, want := range []string{"Server Is Busy", "Timeout"} {
		require.ErrorContains(t, outcomes[i], want)
		require.NotErrorIs(t, outcomes[i], events.ErrConflict)
		require.NotErrorIs(t, outcomes[i], events.ErrBadAppend)
	}
	for i, want := range []error{events.ErrEventsLost, events.ErrConflict, events.ErrBadAppend, events.ErrBadAppend, nil} {
		require.ErrorIs(t, outcomes[2+i], want)
	}
	require.Len(t, readAll(t, s.store), len(s.appends)+1)
	require.Equal(t, 1, double.AppendCalls(), "the call goes on")
}

func TestAReadThatTheServerCannotServeLeavesTheCallOpen(t *testing.T) {
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()), 1)
	_, err := s.store.ReadPage(t.Context(), s.appends[0].Stream, 0, 0) // The server throws at a count of 0.
	require.ErrorContains(t, err, "Exception was thrown")
	require.NoError(t, s.sell())
	require.Equal(t, 1, double.AppendCalls())
}

// The server's error has the code OK.
func TestAnAppendWaitsOutAMemberThatIsNotReady(t *testing.T) {
	double := esdbdouble.StartCluster(t, 2)
	s := startSelling(t, open(t, double.URL()), 10)
	double.BeginElection()
	election := time.AfterFunc(300*time.Millisecond, func() { double.Elect(1) })
	defer election.Stop()
	require.NoError(t, s.sell())
	require.Len(t, readAll(t, s.store), 20)
	awaitRedirects(t)
}

func TestAppendsThatABrokenCallLeftUnansweredLandOnce(t *testing.T) {
	const count = 4 * esdbdouble.Unanswered
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()), count)
	double.Inject(esdbdouble.BrokenUnanswered, 1)
	require.NoError(t, s.sell())
	require.Equal(t, 1, double.Fired(esdbdouble.BrokenUnanswered))
	require.Len(t, readAll(t, s.store), 2*count)
	require.Equal(t, 2, double.AppendCalls())
}

func TestAResendThatIsRejectedStaysInDoubt(t *testing.T) {
	double := esdbdouble.StartCluster(t, 2)
	s := startSelling(t, open(t, double.URL()), 1)
	double.Inject(esdbdouble.WrittenLate, 1)
	wait := s.next(1).submit()
	awaitFired(t, double, esdbdouble.WrittenLate)
	double.SetMaxAppendSize(1)
	require.True(t, double.ShutDown(0))
	err := wait()[0]
	require.ErrorContains(t, err, "MaximumAppendSizeExceeded")
	require.NotErrorIs(t, err, events.ErrBadAppend, "the first attempt was written")
}

func awaitFired(t *testing.T, double *esdbdouble.Double, fault esdbdouble.Fault) {
	t.Helper()
	rig.Await(t, "the append to arrive", func() error {
		if double.Fired(fault) == 0 {
			return errors.New("it has not")
		}
		return nil
	})
}

// Nothing follows the log here, so only the call for appends can show that the server has restarted.
func TestAnAppendIsCheckedAgainOnARestoredServer(t *testing.T) {
	double := esdbdouble.Start(t)
	restore := double.Backup()
	s := startSelling(t, open(t, double.URL()), 1)
	restore(t)
	startSelling(t, open(t, double.URL()), 1)
	require.ErrorIs(t, s.sell(), events.ErrConflict)
}

func TestAReceiptIsReadAgainIfTheLogIsRestoredBeforeItsAppendLands(t *testing.T) {
	double := esdbdouble.Start(t)
	restore := double.Backup()
	s := startSelling(t, open(t, double.URL()), 1)
	receipt := events.Ref{Stream: s.appends[0].Stream, ID: s.appends[0].Events[0].ID}
	s.appends[0] = events.Append{Stream: segment, Expected: events.NoStream, Events: purchases(1), Guard: events.Guard{Needs: []events.Ref{receipt}}}
	double.Inject(esdbdouble.WrittenLate, 1)
	wait := s.submit()
	awaitFired(t, double, esdbdouble.WrittenLate)
	restore(t)
	if err := wait()[0]; !errors.Is(err, events.ErrConflict) { // It may have met the outage.
		require.Error(t, err)
		require.ErrorIs(t, s.submit()()[0], events.ErrConflict)
	}
}

func TestAFrozenServerHoldsUpNoSubmitAndNoOutcome(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()+"&defaultDeadline=2000"), 20)
	double.Freeze(0, true)
	for _, err := range s.next(1000).submit()() { // That is more than the connection takes.
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	double.Freeze(0, false)
	rig.Await(t, "the resends to succeed", func() error { return errors.Join(s.submit()()...) })
	require.Len(t, readAll(t, s.store), 20*1001)
}

func TestEveryStoreLetsGoOfALeaderThatStopsInOrder(t *testing.T) {
	t.Parallel()
	double := esdbdouble.StartCluster(t, 3)
	open(t, double.URL()) // It does nothing at all.
	following, s := open(t, double.URL()), startSelling(t, open(t, double.URL()), 20)
	leaders := make(chan string, 10)
	following.OnLeaderChange(func(address string) { leaders <- address })
	followed, ended := make(chan int, 1<<16), make(chan error, 1)
	go func() {
		for page, err := range following.Follow(t.Context(), events.Position{}) {
			if err != nil {
				ended <- err
			}
			followed <- len(page)
		}
	}()

	sold, seen := len(s.appends), 0
	for leader := range 2 {
		callsEnded := make(chan bool, 1)
		for seen < sold {
			seen += <-followed
			require.Empty(t, ended)
		}
		go func() { callsEnded <- double.ShutDown(leader) }()
		for ; len(callsEnded) == 0; sold += len(s.appends) {
			require.NoError(t, s.sell())
		}
		require.True(t, <-callsEnded, "a call held up the election")
		select {
		case address := <-leaders:
			require.Equal(t, double.Address(leader+1), address)
		case err := <-ended:
			require.NoError(t, err)
		}
	}
	require.Len(t, readAll(t, following), sold)
	require.Empty(t, ended)
	require.Empty(t, leaders)
}

func TestEveryConnectionPresentsTheUserCertificate(t *testing.T) {
	authority := certrig.NewAuthority(t)
	user := authority.Issue(t, time.Hour)
	double := esdbdouble.StartWithUserCertificates(t, 2, authority.Issue(t, time.Hour))
	store := open(t, fmt.Sprintf("esdb://%s@%s,%s?tlsCaFile=%s&userCertFile=%s&userKeyFile=%s",
		esdbdouble.Admin, double.Address(0), double.Address(1), user.CA, user.Cert, user.Key))
	s := startSelling(t, store, 2)
	require.True(t, double.ShutDown(0))
	require.NoError(t, s.sell())
	require.Len(t, readAll(t, store), 4)
}
