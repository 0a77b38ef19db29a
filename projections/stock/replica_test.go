package stock

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func recorded(stream events.Stream, payload events.Payload) events.Recorded {
	return events.Recorded{Stream: stream, Event: events.Event{Payload: payload}, Position: events.Position{Major: 1}}
}

func purchase(sale string) events.Recorded {
	return recorded(events.SegmentStream(sale, 3), &pb.StockReserved{Quantity: 1})
}

// replicaOf has sales named s0, s1 and so on.
func replicaOf(t *testing.T, store events.Store, sales int) *replica {
	r := newReplica(t.Context(), Snapshot{}, store, slog.New(slog.DiscardHandler))
	t.Cleanup(r.wait)
	for sale := range sales {
		created := &pb.SaleCreated{Terms: &pb.Terms{Stock: 1000, Segments: 10}}
		require.NoError(t, r.apply([]events.Recorded{recorded(events.SaleStream(fmt.Sprint("s", sale)), created)}))
	}
	return r
}

func TestAChangeThatNobodyReadsAllocatesNothing(t *testing.T) {
	r := replicaOf(t, nil, 1000)
	var page []events.Recorded
	for sale := range 1000 {
		page = append(page, purchase(fmt.Sprint("s", sale)))
	}
	require.Zero(t, testing.AllocsPerRun(4, func() { require.NoError(t, r.apply(page)) }))
	require.EqualValues(t, 5, r.slot("s999").stock().GetHeld())
}

func TestStockIsBuiltOnceAfterAChangeAndThenLeftAlone(t *testing.T) {
	r := replicaOf(t, nil, 2)
	before := r.slot("s0").stock()
	require.NoError(t, r.apply([]events.Recorded{purchase("s1")}))
	require.Same(t, before, r.slot("s0").readAtOnce())

	require.NoError(t, r.apply([]events.Recorded{purchase("s0")}))
	after := r.slot("s0").readAtOnce()
	require.Same(t, after, r.slot("s0").stock())
	require.Equal(t, []int64{0, 1}, []int64{before.GetSegments()[3].GetHeld(), after.GetSegments()[3].GetHeld()})
}

// askedLog calls asked while a stream is being read, and then fails for good.
type askedLog struct {
	events.Store
	asked func()
}

func (l askedLog) ReadStream(context.Context, events.Stream, events.Revision) events.Pages {
	l.asked()
	return func(yield func([]events.Recorded, error) bool) { yield(nil, events.ErrUnreadable) }
}

func TestStockCanBeReadWhileTheLogIsAskedAboutAnEventThatDoesNotFit(t *testing.T) {
	var r *replica
	var seen *pb.Stock
	r = replicaOf(t, askedLog{asked: func() { seen = r.slot("s0").readAtOnce() }}, 1)
	require.ErrorIs(t, r.apply([]events.Recorded{purchase("s0"), purchase("unknown"), purchase("s0")}), events.ErrUnreadable)
	require.EqualValues(t, 1, seen.GetHeld())
}
