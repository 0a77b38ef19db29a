package esdb_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/test/rig/esdbdouble"
)

// noTimeouts leaves a call that waits for a frozen member waiting for longer than any test.
const noTimeouts = "&defaultDeadline=3600000&gossipTimeout=3600&keepAliveInterval=3600000"

// crowd appends to more streams at once than a store has connections.
func crowd(t *testing.T, store events.Store, expected events.Revision) (wait func() error) {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	t.Cleanup(cancel)
	var callers errgroup.Group
	for i := range 100 {
		callers.Go(func() error {
			return events.Commit(ctx, store, events.SegmentStream("shoes", i), expected, purchases(1), events.Guard{})
		})
	}
	return callers.Wait
}

func TestCallsLeaveAFrozenLeaderOnceAnotherIsElected(t *testing.T) {
	for name, url := range map[string]func(*esdbdouble.Double) string{
		"every member listed": (*esdbdouble.Double).URL,
		"discovered":          func(d *esdbdouble.Double) string { return "esdb+discover://" + d.Address(0) + "?tls=false" },
	} {
		t.Run(name, func(t *testing.T) {
			double := esdbdouble.StartCluster(t, 3)
			store := open(t, url(double)+noTimeouts)
			require.NoError(t, crowd(t, store, events.NoStream)())
			double.Freeze(0, true)
			wait := crowd(t, store, 0)
			election := time.AfterFunc(500*time.Millisecond, func() { double.Elect(1) })
			defer election.Stop()
			require.NoError(t, wait())
			require.Len(t, readAll(t, store), 200)
			require.NoError(t, store.Close())
		})
	}
}

func TestAFrozenFollowerCostsNoAppend(t *testing.T) {
	double := esdbdouble.StartCluster(t, 3)
	double.Elect(2)
	double.Freeze(0, true)
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	store, err := esdb.Open(ctx, double.URL()+noTimeouts)
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	require.NoError(t, crowd(t, store, events.NoStream)())
}

func TestOpenWaitsForALeaderUpToItsDeadline(t *testing.T) {
	for _, size := range []int{1, 3} {
		double := esdbdouble.StartCluster(t, size)
		double.BeginElection()
		_, err := esdb.Open(t.Context(), double.URL()+"&defaultDeadline=1000")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "no leader")
		require.NotContains(t, err.Error(), "ErrorCode")

		time.AfterFunc(300*time.Millisecond, func() { double.Elect(size - 1) })
		open(t, double.URL())
	}
}

func TestTheSuccessorsSchemesAreTheSame(t *testing.T) {
	double := esdbdouble.StartCluster(t, 2)
	for i, scheme := range []string{"kurrentdb", "kurrentdb+discover"} {
		store := open(t, strings.Replace(double.URL(), "esdb", scheme, 1))
		require.NoError(t, events.Commit(t.Context(), store, segment, events.Revision(i-1), purchases(1), events.Guard{}))
	}
}
