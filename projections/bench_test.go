package projections

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

func randomLines(count, items int) (lines []*pb.Line) {
	for first := rand.IntN(items); len(lines) < count; {
		lines = append(lines, &pb.Line{Item: fmt.Sprint("size ", (first+len(lines))%items), Quantity: 1})
	}
	return lines
}

// BenchmarkStockFold folds purchases of one item, and cuts a page after every hundred.
func BenchmarkStockFold(b *testing.B) {
	for _, items := range []int{0, 1, 256} {
		b.Run(fmt.Sprint("items=", items), func(b *testing.B) {
			terms := &pb.Terms{Segments: 10}
			for n := range items {
				terms.Items = append(terms.Items, &pb.Item{Id: fmt.Sprint("size ", n)})
			}
			tally := stock.NewTally(nil)
			require.NoError(b, tally.Apply(&events.Recorded{Event: events.New(&pb.SaleCreated{Terms: terms}, time.Now()), Stream: events.SaleStream("hot")}))
			page := make([]events.Recorded, 100)
			for i := range page {
				purchase := &pb.StockReserved{Quantity: 1, Lines: randomLines(min(items, 1), max(items, 1))}
				page[i] = events.Recorded{Stream: events.SegmentStream("hot", i%10), Event: events.New(purchase, time.Now())}
			}
			for i := 0; b.Loop(); i++ {
				if err := tally.Apply(&page[i%len(page)]); err != nil {
					b.Fatal(err)
				}
				if i%len(page) == 0 {
					tally.Cut()
				}
			}
		})
	}
}
