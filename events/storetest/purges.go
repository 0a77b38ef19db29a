package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Create begins a sale's stream.
func (l *Log) Create(sale string, segments int) {
	l.t.Helper()
	l.Append(events.SaleStream(sale), []events.Event{events.New(&pb.SaleCreated{Terms: &pb.Terms{Segments: int32(segments)}}, time.Now())})
}

// Purge logs a sale's purge, in one append with the events given.
func (l *Log) Purge(sale string, segments int, before ...events.Event) events.Purge {
	l.t.Helper()
	l.Append(events.SaleStream(sale), append(before, events.New(&pb.SalePurged{Segments: int32(segments), By: new("ann")}, time.Now())))
	purge, found, err := events.ReadPurge(l.ctx, l.Store, sale)
	require.NoError(l.t, err)
	require.True(l.t, found)
	return purge
}

// Remove carries out a purge, and returns how many steps that took.
func (l *Log) Remove(purge events.Purge) (steps int) {
	l.t.Helper()
	for !l.RemoveSome(purge) {
		steps++
	}
	return steps + 1
}

// RemoveSome takes one step of a purge.
func (l *Log) RemoveSome(purge events.Purge) (done bool) {
	l.t.Helper()
	finished, err := l.Store.RemoveSales(l.ctx, purge)
	require.NoError(l.t, err)
	return len(finished) > 0
}

// Surviving leaves out the events that purges remove, which a store may go on bringing for a time.
func Surviving(read []events.Recorded, purges ...events.Purge) []events.Recorded {
	return slices.DeleteFunc(slices.Clone(read), func(e events.Recorded) bool {
		return slices.ContainsFunc(purges, func(p events.Purge) bool { return e.Stream.Sale == p.Sale && e.ID != p.Position.Event })
	})
}

func grants(count int) (batch []events.Event) {
	for range count {
		batch = append(batch, events.New(&pb.StockGranted{Quantity: 1}, time.Now()))
	}
	return batch
}

func purgeLeavesOnlyItsEvent(l *Log) {
	sale := l.sale + "-old"
	l.Create(sale, 3)
	for i := range 6 {
		l.Append(events.SegmentStream(sale, i%2), Purchases(1+i))
		l.Append(events.SaleStream(sale), grants(1))
		l.Append(l.Stream(0), Purchases(i%2+1))
	}
	purge := l.Purge(sale, 3, grants(2)...)
	before, stale := l.After(l.start), l.Head(events.SegmentStream(sale, 0))
	for !l.RemoveSome(purge) {
		RequireSame(l.t, Surviving(before, purge), Surviving(l.After(l.start), purge))
	}
	require.Equal(l.t, 1, l.Remove(purge), "the steps of a repeat")

	removed, err := events.Removed(l.ctx, l.Store, purge)
	require.NoError(l.t, err)
	require.True(l.t, removed)
	require.Equal(l.t, purge.Position, l.Last())
	require.Equal(l.t, purge.Revision, l.Head(events.SaleStream(sale)))
	for _, from := range []events.Revision{0, 3, purge.Revision} {
		RequireSame(l.t, before[len(before)-1:], l.Read(events.SaleStream(sale), from))
	}
	require.Empty(l.t, l.Read(events.SegmentStream(sale, 0), 0))
	require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, events.SegmentStream(sale, 0), stale, Purchases(1), events.Guard{}), events.ErrConflict)
	require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, events.SaleStream(sale), events.NoStream, grants(1), events.Guard{}), events.ErrConflict)
	l.RequireResumes(before, purge)
}

// RequireResumes checks that each position of a log's events from before some purges still starts and ends a read,
// and that it does neither with another id.
func (l *Log) RequireResumes(before []events.Recorded, purges ...events.Purge) {
	l.t.Helper()
	for i, e := range before {
		RequireSame(l.t, Surviving(before[i+1:], purges...), Surviving(l.After(e.Position), purges...))
		read := l.All(events.ReadRange(l.ctx, l.Store, before[0].Position, e.Position))
		RequireSame(l.t, Surviving(before[1:i+1], purges...), Surviving(read, purges...))

		foreign := e.Position
		foreign.Event[len(uuid.Nil)-1]++
		require.ErrorIs(l.t, FirstError(events.ReadAll(l.ctx, l.Store, foreign)), events.ErrForeignPosition)
		require.ErrorIs(l.t, Drain(events.ReadRange(l.ctx, l.Store, before[0].Position, foreign), func() {}), events.ErrForeignPosition)
	}
}

func onlyALoggedPurgeRemoves(l *Log) {
	l.Create(l.sale, 2)
	sent := l.Append(l.Stream(0), Purchases(2))
	_, err := l.Store.RemoveSales(l.ctx, events.Purge{Sale: l.sale, Segments: 2, Revision: 1, Position: l.Last()})
	require.ErrorIs(l.t, err, events.ErrForeignPosition)
	RequireEvents(l.t, sent, l.Read(l.Stream(0), 0))
}

func lateEventNeedsASecondPurge(l *Log) {
	l.Create(l.sale, 2)
	l.Append(l.Stream(0), Purchases(2))
	for late := range 2 {
		first := l.Purge(l.sale, 2)
		if late == 1 {
			l.Remove(first)
		}
		sent := l.Append(l.Stream(late), Purchases(1))
		require.ErrorIs(l.t, events.RemoveAll(l.ctx, l.Store, first), events.ErrConflict)
		require.Equal(l.t, sent[0].ID, l.Last().Event)

		require.NoError(l.t, events.RepeatPurge(l.ctx, l.Store, first))
		second, _, err := events.ReadPurge(l.ctx, l.Store, l.sale)
		require.NoError(l.t, err)
		l.Remove(second)
		require.Equal(l.t, events.NoStream, l.Head(l.Stream(late)))
		left := l.Read(events.SaleStream(l.sale), 0)
		require.Len(l.t, left, 1)
		require.Equal(l.t, "ann", left[0].Payload.(*pb.SalePurged).GetBy())
	}
}

func purgeEndsAReadAndTakesRivals(l *Log) {
	l.Create(l.sale, 1)
	for range 7 {
		l.Append(l.Stream(0), Purchases(800))
	}
	purge := l.Purge(l.sale, 1)
	err := Drain(l.Store.ReadStream(l.ctx, l.Stream(0), 0), func() {
		require.NoError(l.t, errors.Join(together(2, func(int) error { return events.RemoveAll(l.ctx, l.Store, purge) })...))
	})
	require.ErrorIs(l.t, err, events.ErrPurged)
	require.Len(l.t, Surviving(l.After(l.start), purge), 1)
}

func smallSalesShareSteps(l *Log) {
	const sales, late = 32, 20
	var purges []events.Purge
	for n := range sales {
		sale := fmt.Sprint(l.sale, "-", n)
		l.Create(sale, 2)
		l.Append(events.SegmentStream(sale, n%2), Purchases(2))
		l.Append(l.Stream(0), Purchases(1))
		purges = append(purges, l.Purge(sale, 2))
	}
	lateEvent := l.Append(events.SegmentStream(purges[late].Sale, 0), Purchases(1))
	before, left, steps := l.After(l.start), slices.Clone(purges), 0
	for len(left) > 0 {
		done, err := l.Store.RemoveSales(l.ctx, left...)
		if steps++; err != nil {
			require.ErrorIs(l.t, err, events.ErrConflict)
			require.Equal(l.t, purges[late], left[0], "the purge that the error is about")
			left = left[1:]
		}
		require.NotContains(l.t, done, purges[late])
		left = events.Without(left, done)
	}
	require.Less(l.t, steps, sales)
	for n, purge := range purges {
		removed, err := events.Removed(l.ctx, l.Store, purge)
		require.NoError(l.t, err)
		require.Equal(l.t, n != late, removed, purge.Sale)
	}
	require.Equal(l.t, lateEvent[0].ID, l.Last().Event)
	RequireSame(l.t, Surviving(before, purges...), Surviving(l.After(l.start), purges...))
}
