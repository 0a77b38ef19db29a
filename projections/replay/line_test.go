package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

func TestASaleWithADraw(t *testing.T) {
	terms := &pb.Terms{Stock: 2, Segments: 2, HasLine: true, HasDraw: true, StartsAt: timestamppb.New(at(10))}
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: terms}},
		{1, 0, &pb.LineJoined{Quantity: 2, Draw: true, Weight: new(int32(4))}},
		{2, 0, &pb.LineJoined{Quantity: 1, Draw: true, Confirmed: true}},
		{3, 1, &pb.LineJoined{Quantity: 1, Draw: true}},
		{4, 1, &pb.LineLeft{Quantity: 1, Reason: pb.LineLeft_cancelled}},
		{10, pool, &pb.SaleDrawn{Terms: terms, Seed: []byte{0xab}}},
		{11, pool, &pb.LineStockGranted{Quantity: 2, GrantedTotal: 2}},
		{12, 0, &pb.LineStockReceived{Quantity: 2, ReceivedTotal: 2}},
		{12, 0, &pb.StockReserved{Quantity: 2, Source: pb.Source_line}},
		{13, 1, &pb.LineJoined{Quantity: 1}},
		{20, 0, &pb.LineLeft{Quantity: 1, Reason: pb.LineLeft_unserved}},
	}
	r := report(t, time.Time{}, log...)
	assert.Equal(t, &Line{
		Entries: 4, Served: 1, ServedUnits: 2, Left: 1, Unserved: 1, Waiting: 1, JoinedDraw: 3, Weighted: 1, Seed: new("ab"), DrawnAt: new(at(10)),
	}, r.Line)
	assert.Equal(t, []int64{2, 2, 1, 1, 2}, []int64{r.Total, r.Held, r.Reservations, r.Holds.Started, r.Segments[0].Received})
	assert.Equal(t, at(10), *r.OpenedAt)
	assert.Equal(t, &Line{Entries: 3, Waiting: 3, JoinedDraw: 3, Weighted: 1}, report(t, at(3), log...).Line)
	assert.Nil(t, report(t, time.Time{}, created(1)).Line)
}

func TestNoInstantShowsAnEntryServedBeforeItsUnitWasFreed(t *testing.T) {
	// Segment 1's clock is behind, and the running totals of its two kinds of grant are alike.
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: &pb.Terms{Stock: 1, Segments: 2, HasLine: true}}},
		bought(1, 0, 1),
		{1, pool, &pb.StockAdjusted{Delta: 1}},
		{1, pool, &pb.StockGranted{Segment: 1, Quantity: 1, GrantedTotal: 1}},
		{2, 1, &pb.LineJoined{Quantity: 1}},
		{10, 0, &pb.ReservationReleased{Quantity: 1, Reason: pb.ReservationReleased_refunded}},
		{10, 0, &pb.StockReturned{Quantity: 1, ReturnedTotal: 1}},
		{5, pool, &pb.StockReclaimed{Quantity: 1, ReclaimedTotal: 1}},
		{5, pool, &pb.LineStockGranted{Segment: 1, Quantity: 1, GrantedTotal: 1}},
		{3, 1, &pb.StockReceived{Quantity: 1, ReceivedTotal: 1}},
		bought(3, 1, 1),
		{4, 1, &pb.LineStockReceived{Quantity: 1, ReceivedTotal: 1}},
		{4, 1, &pb.StockReserved{Quantity: 1, Source: pb.Source_line}},
	}
	before := report(t, at(9), log...)
	assert.Equal(t, []int64{2, 0, 1}, []int64{before.Sold, before.Held, before.Line.Waiting})
	assert.EqualValues(t, 1, report(t, at(10), log...).Line.Served)
}
