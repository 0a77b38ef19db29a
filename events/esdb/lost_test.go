package esdb_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

var otherSegment = events.SegmentStream("hats", 0)

// losses are the ways for a segment of three events to lose some.
var losses = map[string]func(*esdbdouble.Double){
	"soft delete":    func(d *esdbdouble.Double) { d.SoftDelete(segment.String()) },
	"tombstone":      func(d *esdbdouble.Double) { d.Tombstone(segment.String()) },
	"$tb within":     limit(esdbdouble.Metadata{TruncateBefore: 1}),
	"$tb at the end": limit(esdbdouble.Metadata{TruncateBefore: 3}),
	"$maxCount":      limit(esdbdouble.Metadata{MaxCount: 2}),
	"$maxAge":        limit(esdbdouble.Metadata{MaxAgeSeconds: 60}),
}

func limit(metadata esdbdouble.Metadata) func(*esdbdouble.Double) {
	return func(d *esdbdouble.Double) {
		d.SetMetadata(segment.String(), metadata)
		d.Age(time.Hour)
	}
}

func requireLost(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, events.ErrEventsLost)
	require.NotErrorIs(t, err, events.ErrUnreadable)
	require.ErrorContains(t, err, "segment-shoes.3")
}

func readAll(t *testing.T, store events.Store) []events.Recorded {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	all, err := storetest.Collect(events.ReadAll(ctx, store, events.Position{}))
	require.NoError(t, err)
	return all
}

// follow follows the log as a node does, until the test ends. Its result waits for the next event.
func follow(t *testing.T, store events.Store) (next func() events.Recorded) {
	followed := make(chan events.Recorded, 100)
	var ended error
	go func() {
		defer close(followed)
		for page, err := range storetest.Resuming(t.Context(), store) {
			ended = err
			for _, e := range page {
				followed <- e
			}
		}
	}()
	return func() events.Recorded {
		t.Helper()
		e, ok := <-followed
		if !ok {
			t.Fatal(ended)
		}
		return e
	}
}

func TestAStreamThatLostEventsIsNamedAndTakesNoMore(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			double := esdbdouble.Start(t)
			require.NoError(t, events.Commit(t.Context(), open(t, double.URL()), segment, events.NoStream, purchases(3), events.Guard{}))
			lose(double)
			for range 2 {
				before := len(readAll(t, open(t, double.URL())))
				// Each call is the first of its store.
				requireLost(t, events.Commit(t.Context(), open(t, double.URL()), segment, events.NoStream, purchases(1), events.Guard{}))
				requireLost(t, events.Commit(t.Context(), open(t, double.URL()), segment, 2, purchases(1), events.Guard{}))
				requireLost(t, storetest.FirstError(open(t, double.URL()).ReadStream(t.Context(), segment, 2)))
				_, err := readStream(t.Context(), open(t, double.URL()), segment)
				requireLost(t, err)
				_, err = open(t, double.URL()).Head(t.Context(), segment)
				requireLost(t, err)
				require.Len(t, readAll(t, open(t, double.URL())), before)
				double.Scavenge()
			}
		})
	}
}

func TestTheHeadOfADeletedStreamIsNotThatOfANewOne(t *testing.T) {
	for _, name := range []string{"soft delete", "tombstone", "$tb at the end", "$maxAge"} {
		double := esdbdouble.Start(t)
		store := open(t, double.URL())
		require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(3), events.Guard{}))
		losses[name](double)
		_, err := store.Head(t.Context(), segment)
		requireLost(t, err)
	}
}

func TestADeletionInMidReadIsNotTheEndOfTheStream(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	for i := range 3 {
		require.NoError(t, events.Commit(t.Context(), store, segment, events.Revision(1000*i-1), purchases(1000), events.Guard{}))
	}
	requireLost(t, storetest.Drain(store.ReadStream(t.Context(), segment, 0), func() { double.SoftDelete(segment.String()) }))
}

func TestAStoreThatFollowsTheLogLearnsOfALoss(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			double := esdbdouble.Start(t)
			store := open(t, double.URL())
			next := follow(t, store)
			require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(3), events.Guard{}))
			lose(double)
			require.NoError(t, events.Commit(t.Context(), store, otherSegment, events.NoStream, purchases(1), events.Guard{}))
			for _, want := range []events.Stream{segment, segment, segment, otherSegment} {
				require.Equal(t, want, next().Stream)
			}
			requireLost(t, events.Commit(t.Context(), store, segment, 2, purchases(1), events.Guard{}))
			_, err := store.Head(t.Context(), segment)
			requireLost(t, err)
			require.Len(t, readAll(t, store), 4)
		})
	}
}

func TestAStreamIsInUseForAsLongAsItsMetadataHidesNothing(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	double.SetMetadata(segment.String(), esdbdouble.Metadata{MaxAgeSeconds: 3600})
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}))
	require.NoError(t, events.Commit(t.Context(), store, segment, 0, purchases(1), events.Guard{}))
	double.Age(2 * time.Hour)
	requireLost(t, events.Commit(t.Context(), store, segment, 1, purchases(1), events.Guard{}))

	double.SetMetadata(segment.String(), esdbdouble.Metadata{})
	require.NoError(t, events.Commit(t.Context(), store, segment, 1, purchases(1), events.Guard{}))
	before := double.Calls()
	require.NoError(t, events.Commit(t.Context(), store, segment, 2, purchases(1), events.Guard{}))
	_, err := store.Head(t.Context(), segment)
	require.NoError(t, err)
	require.Equal(t, 2, double.Calls()-before, "a sound stream costs no call to check it")
}

func TestFollowersOutliveTheScavengeOfTheLastEvent(t *testing.T) {
	t.Parallel()
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	require.NoError(t, events.Commit(t.Context(), store, otherSegment, events.NoStream, purchases(1), events.Guard{}))
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}))
	next := follow(t, store)
	kept, removed := next(), next()
	double.Tombstone(segment.String())
	require.Len(t, readAll(t, store), 2)
	double.Scavenge()
	last, err := store.Last(t.Context())
	require.NoError(t, err)
	require.Equal(t, kept.Position, last)

	require.ErrorIs(t, storetest.FirstError(open(t, double.URL()).Follow(t.Context(), removed.Position)), events.ErrForeignPosition,
		"a store that never saw the event cannot tell its position from another log's")
	rig.Await(t, "the follower to pass the tombstone", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if err := storetest.FirstError(store.Follow(ctx, removed.Position)); errors.Is(err, events.ErrForeignPosition) {
			return err
		}
		return nil
	})
	double.Stop()
	double.Restart(t)
	require.NoError(t, settle(t.Context(), store, otherSegment, 0, purchases(1)))
	require.EqualValues(t, 1, next().Revision)
}

func TestAPositionInsideARecordIsForeign(t *testing.T) {
	store := open(t, esdbdouble.Start(t).URL())
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(2), events.Guard{}))
	inside := readAll(t, store)[0].Position
	inside.Major, inside.Minor = inside.Major+1, inside.Minor+1
	require.ErrorIs(t, storetest.FirstError(store.Follow(t.Context(), inside)), events.ErrForeignPosition)
}
