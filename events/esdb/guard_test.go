package esdb_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/storetest"
	"flashsale/test/rig/esdbdouble"
)

func TestAnAppendDoesNotFollowAnEventThatARestoreHasReplaced(t *testing.T) {
	double, stream := esdbdouble.Start(t), events.SegmentStream("s", 0)
	var stores [2]*esdb.Store
	for i := range stores {
		var err error
		stores[i], err = esdb.Open(t.Context(), double.URL())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, stores[i].Close()) })
	}
	stale, other, ctx := stores[0], stores[1], t.Context()
	restore, lost := double.Backup(), storetest.Purchases(2)
	require.NoError(t, events.Commit(ctx, stale, stream, events.NoStream, lost[:1], events.Guard{}))
	calls := double.Calls()
	require.NoError(t, events.Commit(ctx, stale, stream, 0, lost[1:], events.Guard{After: lost[0].ID}))
	require.Equal(t, 1, double.Calls()-calls, "its own last event needs no read")

	require.Error(t, storetest.Drain(stale.Follow(ctx, events.Position{}), sync.OnceFunc(func() { restore(t) })))
	kept := storetest.Purchases(2)
	require.NoError(t, events.Commit(ctx, other, stream, events.NoStream, kept, events.Guard{}))
	require.ErrorIs(t, events.Commit(ctx, stale, stream, 1, storetest.Purchases(1), events.Guard{After: lost[1].ID}), events.ErrConflict)
	receipt := events.Guard{Needs: []events.Ref{{Stream: stream, Revision: 1, ID: lost[1].ID}}}
	require.ErrorIs(t, events.Commit(ctx, stale, events.SaleStream("s"), events.NoStream, storetest.Purchases(1), receipt), events.ErrConflict)
	head, err := stale.Head(ctx, stream)
	require.NoError(t, err)
	require.Equal(t, events.Ref{Stream: stream, Revision: 1, ID: kept[1].ID}, head)
}
