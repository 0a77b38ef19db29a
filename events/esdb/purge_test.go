package esdb_test

import (
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

func TestAScavengeAfterAPurgeLeavesNoUserAndEveryPosition(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	log, other := storetest.On(t, open(t, double.URL())), storetest.On(t, open(t, double.URL()))
	log.Create("old", 3)
	for i := range 4 {
		other.Append(events.SegmentStream("old", i%2), storetest.Purchases(2))
		log.Append(otherSegment, storetest.Purchases(1))
	}
	purge := log.Purge("old", 3)
	before := log.After(events.Position{})
	log.Remove(purge)
	for _, l := range []*storetest.Log{log, other} {
		storetest.RequireSame(t, storetest.Surviving(before, purge), l.After(events.Position{}))
	}

	double.Scavenge()
	for _, l := range []*storetest.Log{other, storetest.On(t, open(t, double.URL()))} {
		require.ErrorIs(t, events.Commit(t.Context(), l.Store, events.SegmentStream("old", 0), 3, storetest.Purchases(1), events.Guard{}), events.ErrConflict)
		require.ErrorIs(t, events.Commit(t.Context(), l.Store, events.SegmentStream("old", 0), events.NoStream, storetest.Purchases(1), events.Guard{}), events.ErrConflict)
		require.Equal(t, events.NoStream, l.Head(events.SegmentStream("old", 1)))
		require.Empty(t, l.Read(events.SegmentStream("old", 1), 0))
		require.Len(t, l.Read(events.SaleStream("old"), 0), 1)
		storetest.RequireSame(t, storetest.Surviving(before, purge), l.After(events.Position{}))
	}
	other.RequireResumes(before, purge)
}

func TestAFollowerPassesOverWhatIsRemovedAheadOfItUntilARestoreUndoesThat(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	log, live := storetest.On(t, store), follow(t, store)
	log.Create("old", 1)
	slow, stop := iter.Pull2(store.Follow(t.Context(), events.Position{}))
	defer stop()
	next := func() []events.Recorded {
		page, err, _ := slow()
		require.NoError(t, err)
		return page
	}
	require.Len(t, next(), 1)

	log.Append(events.SegmentStream("old", 0), purchases(2))
	restore := double.Backup()
	log.Append(events.SegmentStream("old", 0), purchases(2))
	purge := log.Purge("old", 1)
	log.Remove(purge)
	log.Append(otherSegment, purchases(1))
	for live().Stream != otherSegment { //nolint:revive // The store has then met the truncation.
	}
	require.Equal(t, purge.Position, next()[0].Position)

	restore(t)
	rig.Await(t, "the restored log", func() error { _, err := store.Last(t.Context()); return err })
	require.Len(t, readAll(t, store), 3)
}

func TestLastDoesNotReadBackThroughAllCheckpoints(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	log := storetest.On(t, store)
	log.Append(segment, purchases(1))
	want := log.Last()
	for version := range int64(100) {
		_, err := store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: "a", Version: version})
		require.NoError(t, err)
	}
	for range 2 {
		before := double.Sent()
		require.Equal(t, want, storetest.On(t, open(t, double.URL())).Last())
		require.Less(t, double.Sent()-before, 30)
		double.Scavenge()
	}
}

func TestAPurgeOfALongSaleWithTheLongestIDIsImported(t *testing.T) {
	t.Parallel()
	log := storetest.On(t, open(t, esdbdouble.Start(t).URL()))
	purged := events.Recorded{Event: events.New(new(pb.SalePurged), time.Now()), Stream: events.SaleStream(longestID), Revision: 20_000}
	_, err := log.Store.ImportPurge(t.Context(), events.Position{}, purged)
	require.NoError(t, err)
	require.Equal(t, purged.Revision, log.Head(purged.Stream))
}
