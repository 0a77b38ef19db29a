package stock

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestAPurchaseAndAReadOfItsItemAllocateNothingForOtherItems(t *testing.T) {
	allocated := func(items int) uint64 {
		terms := &pb.Terms{Segments: 1, Limits: []*pb.Limit{{PerUser: 2}}}
		for n := range items {
			item := &pb.Item{Id: fmt.Sprint("item-", n), Stock: 1000}
			terms.Items, terms.Limits[0].Items = append(terms.Items, item), append(terms.Limits[0].Items, item.GetId())
		}
		tally := NewTally(nil)
		require.NoError(t, tally.Apply(&events.Recorded{Event: events.Event{Payload: &pb.SaleCreated{Terms: terms}}, Stream: events.SaleStream("s")}))
		hold := &pb.StockReserved{Quantity: 1, Lines: []*pb.Line{{Item: "item-7", Quantity: 1}}}
		var before, after runtime.MemStats
		for held := range int64(500) {
			if held == 1 { // The first read indexes the limits.
				runtime.ReadMemStats(&before)
			}
			require.NoError(t, tally.Apply(&events.Recorded{Event: events.Event{Payload: hold}, Stream: events.SegmentStream("s", 0)}))
			tally.eachChanged(func(*account) {})
			stock, err := tally.accounts["s"].stockOf([]string{"item-7"})
			require.NoError(t, err)
			require.Equal(t, held+1, stock.GetHeld())
			require.Equal(t, []string{"item-7"}, stock.GetSelection().GetLimits()[0].GetItems())
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	require.Less(t, allocated(domain.MaxItems), 2*allocated(10))
}
