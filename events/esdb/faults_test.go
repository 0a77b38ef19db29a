package esdb_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

// settle resends a batch as an actor does, until the outcome is known.
func settle(ctx context.Context, store events.Store, stream events.Stream, expected events.Revision, batch []events.Event) error {
	for ctx.Err() == nil {
		if err := events.Commit(ctx, store, stream, expected, batch, events.Guard{}); err == nil || errors.Is(err, events.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

// awaitRedirects waits until no client is on its way to a new leader. Should that leader stop first, the client would
// leak a channel that nothing can close.
func awaitRedirects(t *testing.T) {
	t.Helper()
	rig.Await(t, "the clients to reach their leaders", func() error {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
			if strings.Contains(stack, "esdb.connectionStateMachine(") && !idleClient.MatchString(stack) {
				return errors.New(stack)
			}
		}
		return nil
	})
}

var idleClient = regexp.MustCompile(`\[chan receive.*\n.*esdb\.connectionStateMachine\(`)

func TestAResendSettlesEveryFaultOfAnAppend(t *testing.T) {
	for _, fault := range []esdbdouble.Fault{
		esdbdouble.WrittenThenAborted, esdbdouble.WrittenThenCut, esdbdouble.AbortedUnwritten, esdbdouble.WrittenLate,
	} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			double := esdbdouble.Start(t)
			store, batch := open(t, double.URL()+"&defaultDeadline=2000"), purchases(3)
			double.Inject(fault, 2)
			require.NoError(t, settle(t.Context(), store, segment, events.NoStream, batch))
			require.Equal(t, 2, double.Fired(fault))
			require.ErrorIs(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(3), events.Guard{}), events.ErrConflict)
			got, err := readStream(t.Context(), store, segment)
			require.NoError(t, err)
			requireHolds(t, got, batch)
		})
	}
}

func TestAnUnreplicatedAppendIsNeitherASuccessNorAConflict(t *testing.T) {
	double := esdbdouble.Start(t)
	store, batch := open(t, double.URL()), purchases(2)
	double.StallReplication(true)
	for range 2 {
		err := events.Commit(t.Context(), store, segment, events.NoStream, batch, events.Guard{})
		require.Error(t, err)
		require.NotErrorIs(t, err, events.ErrConflict)
	}
	double.StallReplication(false)
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, batch, events.Guard{}))
}

func TestAnAppendThatGetsNoAnswerEndsAtTheDeadline(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL()+"&defaultDeadline=2000")
	double.Inject(esdbdouble.WrittenLate, 1)
	require.Error(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}))
}

func TestACutReadDoesNotPassForAWholeOne(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(3), events.Guard{}))
	double.Inject(esdbdouble.DroppedMidAppend, 100)
	_, err := readStream(t.Context(), store, segment)
	require.Error(t, err)
}

func TestCallsGoToTheLeader(t *testing.T) {
	double := esdbdouble.StartCluster(t, 3)
	writer := open(t, double.URL())
	readers := []events.Store{
		open(t, double.URL()+"&nodePreference=follower"),
		open(t, "esdb://"+double.Address(0)+"?tls=false"),
		open(t, "esdb+discover://"+double.Address(2)+"?tls=false"),
	}
	for revision, leader := range []int{1, 2, 0, 1} {
		double.Elect(leader)
		require.NoError(t, events.Commit(t.Context(), writer, segment, events.Revision(revision-1), purchases(1), events.Guard{}))
		for _, reader := range readers {
			head, err := reader.Head(t.Context(), segment)
			require.NoError(t, err)
			require.EqualValues(t, revision, head.Revision)
		}
	}
	awaitRedirects(t)
	double.StopNode(1)
	double.Elect(2)
	require.NoError(t, events.Commit(t.Context(), writer, segment, 3, purchases(1), events.Guard{}))
}

func TestNoCallerIsStrandedByAnOutage(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	crowd := func() error {
		var callers errgroup.Group
		for range 200 {
			callers.Go(func() error {
				_, err := store.Head(t.Context(), segment)
				return err
			})
		}
		return callers.Wait()
	}
	for range 2 {
		require.NoError(t, crowd())
		double.Stop()
		require.ErrorContains(t, crowd(), double.Address(0))
		double.Restart(t)
		rig.Await(t, "the store to recover", crowd)
	}
	require.NoError(t, store.Close())
	require.Error(t, crowd())
	rig.Await(t, "every connection to close", func() error {
		if open := double.Connections(); open > 0 {
			return fmt.Errorf("%d are open", open)
		}
		return nil
	})
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL()+"&defaultDeadline=3600000")
	double.Inject(esdbdouble.WrittenLate, 1)
	ended := make(chan error)
	go func() {
		ended <- storetest.Drain(store.Follow(t.Context(), events.Position{}), func() {})
	}()
	go func() {
		ended <- events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{})
	}()
	awaitFired(t, double, esdbdouble.WrittenLate)
	require.NoError(t, store.Close())
	require.Error(t, <-ended)
	require.Error(t, <-ended)
}

func TestAFollowerMissesNothingThroughDropsElectionsAndOutages(t *testing.T) {
	t.Parallel()
	double := esdbdouble.StartCluster(t, 2)
	store := open(t, double.URL())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	followed, ended := make(chan events.Recorded, 1000), make(chan error, 1)
	go func() {
		defer close(followed)
		for page, err := range storetest.Resuming(ctx, store) {
			if err != nil {
				ended <- err
			}
			for _, e := range page {
				followed <- e
			}
		}
	}()

	var want []events.Event
	var got []events.Recorded
	for _, trouble := range []func(){
		func() { double.Inject(esdbdouble.DroppedMidAppend, 3) },
		func() { double.Elect(1) },
		func() { double.Stop(); double.Restart(t) },
		func() { double.StopNode(1); double.Elect(0) },
	} {
		trouble()
		batch := purchases(50)
		require.NoError(t, settle(ctx, store, segment, events.Revision(len(want)-1), batch))
		for want = append(want, batch...); len(got) < len(want); {
			got = append(got, <-followed)
		}
		awaitRedirects(t)
	}
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.Empty(t, followed)
	require.Equal(t, 3, double.Fired(esdbdouble.DroppedMidAppend))
	requireHolds(t, got, want)
}

func TestASubscriptionLeavesADeposedLeader(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*esdbdouble.Double) string{
		"every member listed": (*esdbdouble.Double).URL,
		"one host":            func(d *esdbdouble.Double) string { return "esdb://" + d.Address(0) + "?tls=false" },
	} {
		t.Run(name, func(t *testing.T) {
			double := esdbdouble.StartCluster(t, 2)
			store := open(t, url(double))
			next := follow(t, store)
			for revision := range events.Revision(2) {
				require.NoError(t, events.Commit(t.Context(), store, segment, revision-1, purchases(1), events.Guard{}))
				require.Equal(t, revision, next().Revision)
				double.Elect(1)
			}
			awaitRedirects(t)
		})
	}
}

func TestASubscriptionThatFallsSilentEnds(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	s := startSelling(t, open(t, double.URL()), 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorContains(t, storetest.Drain(s.store.Follow(ctx, events.Position{}), func() {
		double.SilenceSubscriptions(true)
		require.NoError(t, s.sell())
	}), "silent although the leader has newer events")
}

func TestLeavingALoopEndsItsSubscription(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}))
	for _, err := range store.Follow(t.Context(), events.Position{}) {
		require.NoError(t, err)
		require.Equal(t, 1, double.Subscriptions())
		break
	}
	rig.Await(t, "the subscription to end", func() error {
		if double.Subscriptions() > 0 {
			return errors.New("it is open")
		}
		return nil
	})
}
