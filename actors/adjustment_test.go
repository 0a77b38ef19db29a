package actors

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestAnAdjustmentThatACrashCutOffIsFinishedUnasked(t *testing.T) {
	store := openStore(t)
	terms, restock := &pb.Terms{Segments: 1, HoldSeconds: 60}, &pb.Adjustment{IdempotencyKey: "k"}
	for i := range domain.MaxItems {
		id := fmt.Sprintf("%0*d", domain.MaxItemIDBytes, i)
		terms.Items, restock.Lines = append(terms.Items, &pb.Item{Id: id}), append(restock.Lines, &pb.Line{Item: id, Quantity: 2})
	}
	added := func() (units int64) {
		for page, err := range store.ReadStream(t.Context(), events.SaleStream("s"), 0) {
			require.NoError(t, err)
			for _, e := range page {
				adjusted, _ := e.Payload.(*pb.StockAdjusted)
				units += adjusted.GetDelta()
			}
		}
		return units
	}
	const whole = 2 * domain.MaxItems

	first, err := Start(t.Context(), Config{Store: store})
	require.NoError(t, err)
	create(t, first, terms)
	var appends atomic.Int64
	store.setGate(func() error {
		if appends.Add(1) > 1 {
			return events.ErrBadAppend
		}
		return nil
	})
	_, _, err = first.Adjust("s", restock)
	require.NoError(t, err, "its first event commits the sale to all of it")
	require.NoError(t, first.Close())
	require.Positive(t, added())
	require.Less(t, added(), int64(whole))

	store.setGate(func() error { return nil })
	second := start(t, Config{Store: store})
	require.Eventually(t, func() bool { return added() == whole }, time.Minute, 100*time.Millisecond)
	total, replayed, err := second.Adjust("s", restock)
	require.NoError(t, err)
	require.True(t, replayed)
	require.EqualValues(t, whole, total)
	require.EqualValues(t, whole, added())
}
