package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

func of(item string, quantity int64) []*pb.Line { return []*pb.Line{{Item: item, Quantity: quantity}} }

func TestASaleWithItems(t *testing.T) {
	small, caps := &pb.Item{Id: "S", Stock: 1}, &pb.Item{Id: "cap", Stock: 6}
	cart := append(of("S", 1), of("cap", 3)...)
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: &pb.Terms{Stock: 7, Segments: 2, Items: []*pb.Item{small, caps}}}},
		{1, 0, &pb.StockReserved{Quantity: 1, Lines: of("cap", 1)}},
		{2, 0, &pb.ReservationChanged{Quantity: 4, Lines: cart, PreviousQuantity: 1, PreviousLines: of("cap", 1)}},
		{61, 0, &pb.ReservationReleased{Quantity: 4, Lines: cart, Reason: pb.ReservationReleased_expired}},
		{65, 0, &pb.ReservationRetaken{Quantity: 4, Lines: cart, ReservedAt: timestamppb.New(at(63))}},
		{70, 0, &pb.UnitsRefunded{Quantity: 3, Lines: of("cap", 3), Restock: true, KeptQuantity: 1, KeptLines: of("S", 1)}},
		{71, 0, &pb.UnitsRefunded{Quantity: 1, Lines: of("S", 1)}},
		{80, pool, &pb.SaleTermsChanged{Terms: &pb.Terms{Stock: 7, Items: []*pb.Item{{Id: "S", Stock: 1, Name: "Small"}, caps, {Id: "M"}}}}},
		{81, pool, &pb.StockAdjusted{Item: "M", Delta: 2}},
	}
	r := report(t, time.Time{}, log...)
	assert.Equal(t, []Item{
		{ID: "S", Name: "Small", Total: 1, Sold: 1, SoldOutAt: new(at(2)), SecondsToSellOut: new(2.0)},
		{ID: "cap", Total: 6, Remaining: 6},
		{ID: "M", Total: 2, Remaining: 2},
	}, r.Items)
	assert.Equal(t, Holds{
		Started: 1, Expired: 1, ExpiredUnits: 4, Retaken: 1, Changes: 1, PaymentRate: new(1.0), SecondsToPay: &Spread{2, 2, 2, 2},
	}, r.Holds)
	assert.Equal(t, []int64{9, 1, 1, 1, 4, 1}, []int64{r.Total, r.Sold, r.Refunds, r.PartialRefunds, r.RefundedUnits, r.UnrestockedUnits})
	assert.Nil(t, r.SoldOutAt)

	assert.Equal(t, []Item{{ID: "S", Total: 1, Remaining: 1}, {ID: "cap", Total: 6, Remaining: 5, Held: 1}}, report(t, at(1), log...).Items)
}

func TestNoInstantShowsAnItemOversoldThoughAMoveIsTakenInByParts(t *testing.T) {
	// Segment 0's clock is ahead. The pool takes in the S of its return before the M.
	both := append(of("S", 1), of("M", 1)...)
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: &pb.Terms{Stock: 2, Segments: 2, Items: []*pb.Item{{Id: "S", Stock: 1}, {Id: "M", Stock: 1}}}}},
		{1, 0, &pb.StockReserved{Quantity: 2, Lines: both}},
		{10, 0, &pb.ReservationReleased{Quantity: 2, Lines: both, Reason: pb.ReservationReleased_cancelled}},
		{11, 0, &pb.StockReturned{Quantity: 2, ReturnedTotal: 2, Lines: both, Totals: both}},
		{3, pool, &pb.StockReclaimed{Quantity: 1, ReclaimedTotal: 1, Lines: of("S", 1), Totals: of("S", 1)}},
		{3, pool, &pb.StockGranted{Segment: 1, Quantity: 1, GrantedTotal: 1, Lines: of("S", 1), Totals: of("S", 1)}},
		{4, 1, &pb.StockReceived{Quantity: 1, ReceivedTotal: 1, Lines: of("S", 1), Totals: of("S", 1)}},
		{5, 1, &pb.StockReserved{Quantity: 1, Lines: of("S", 1)}},
	}
	for second := range 12 {
		for _, item := range report(t, at(float64(second)), log...).Items {
			assert.GreaterOrEqual(t, item.Remaining, int64(0), "%s at second %d", item.ID, second)
		}
	}
	assert.EqualValues(t, len(log), report(t, at(11), log...).Events)
}

func TestEarlyAccessOpensASaleOnlyIfSomebodyUsedIt(t *testing.T) {
	created := entry{0, pool, &pb.SaleCreated{Terms: &pb.Terms{
		Stock: 1, Segments: 1, EarlyStartsAt: timestamppb.New(at(10)), StartsAt: timestamppb.New(at(60)),
	}}}
	assert.Equal(t, at(10), *report(t, time.Time{}, created, entry{12, 0, &pb.StockReserved{Quantity: 1, Early: true}}).OpenedAt)
	assert.Equal(t, at(60), *report(t, time.Time{}, created, bought(62, 0, 1)).OpenedAt)
}

func TestAListIsPutTogetherFromItsEvents(t *testing.T) {
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: &pb.Terms{Version: 1, Stock: 5, Segments: 1, Items: []*pb.Item{{Id: "s", Stock: 2}}, MoreItems: 1}}},
		{0, pool, &pb.ItemsListed{Items: []*pb.Item{{Id: "m", Stock: 3}}}},
		{1, pool, &pb.ItemsChanged{Items: []*pb.Item{{Id: "broken off"}}}},
		{2, pool, &pb.ItemsChanged{Items: []*pb.Item{{Id: "s", Stock: 2, Name: "Small"}, {Id: "l"}}}},
		{2, pool, &pb.SaleTermsChanged{Terms: &pb.Terms{Version: 2, Stock: 5, Segments: 1}, ChangedItems: 2}},
		{3, pool, &pb.SaleTermsChanged{Terms: &pb.Terms{Version: 3, Stock: 5, Segments: 1, Paused: true}}},
	}
	r := report(t, time.Time{}, log...)
	require.EqualValues(t, 5, r.Total)
	require.Equal(t, []Item{{ID: "s", Name: "Small", Total: 2, Remaining: 2}, {ID: "m", Total: 3, Remaining: 3}, {ID: "l"}}, r.Items)
	_, err := foldAll(time.Time{}, log[:1])
	require.ErrorContains(t, err, "has not opened")
}
