package projections

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/testing/rig/pgrig"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
)

// BenchmarkOrderTable folds and writes purchases by random buyers, a chunk at a time. To see whether the rate is
// flat, compare -benchtime 1000000x with 10000000x.
func BenchmarkOrderTable(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkOrderTable(b, "") })
	b.Run("postgres", func(b *testing.B) { benchmarkOrderTable(b, pgrig.Database(b)) })
}

func benchmarkOrderTable(b *testing.B, url string) {
	config := newSite(b, url).config
	db, err := openTables(b.Context(), config, config.Logger)
	require.NoError(b, err)
	defer db.Close()
	_, err = db.Claim(b.Context())
	require.NoError(b, err)
	at, f, err := loadOrders(b.Context(), db, tables.Live)
	require.NoError(b, err)
	require.NoError(b, f.apply(&events.Recorded{Event: events.New(&pb.SaleCreated{}, time.Now()), Stream: events.SaleStream("hot")}))

	var ordinals [10]uint32
	page := make([]events.Recorded, eventsPerChunk)
	b.ResetTimer()
	for done := 0; done < b.N; done += len(page) {
		b.StopTimer()
		page = page[:min(len(page), b.N-done)]
		for i := range page {
			segment := rand.IntN(len(ordinals))
			id := rules.ReservationID{Sale: "hot", Segment: uint8(segment), Ordinal: ordinals[segment], Nonce: rand.Uint64()}
			ordinals[segment]++
			page[i] = events.Recorded{Stream: events.SegmentStream("hot", segment), Event: events.New(&pb.StockReserved{
				ReservationId: id.String(), UserId: fmt.Sprintf("%016x", rand.Uint64()), Quantity: 1, ExpiresAt: timestamppb.Now(),
			}, time.Now())}
		}
		b.StartTimer()
		for i := range page {
			if err := f.apply(&page[i]); err != nil {
				b.Fatal(err)
			}
		}
		require.NoError(b, write(b.Context(), &at, chunk{commit: f.cut(), through: events.Position{Major: uint64(done + 1)}}))
	}
}
