package rowlog_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
)

// weighingTable takes every append, and notes the bytes of its largest write.
type weighingTable struct {
	rowlog.Table
	rows, largest int
}

func (w *weighingTable) Write(_ context.Context, group []*rowlog.Append, _ *events.Position) (events.Position, error) {
	bytes := 0
	for _, a := range group {
		a.Written, bytes = true, bytes+len(a.Data)
	}
	w.rows, w.largest = w.rows+len(group), max(w.largest, bytes)
	return events.Position{}, nil
}

func (*weighingTable) Close() error { return nil }

// submitTogether returns the outcome of each batch.
func submitTogether(t *testing.T, table rowlog.Table, batches ...[]events.Event) []error {
	log := rowlog.New(table, rowlog.Options{})
	outcomes, answered := make([]error, len(batches)), make(chan struct{}, len(batches))
	var appends []events.Append
	for i, batch := range batches {
		appends = append(appends, events.Append{Stream: events.SegmentStream("s", i), Expected: events.NoStream, Events: batch, Done: func(err error) {
			outcomes[i] = err
			answered <- struct{}{}
		}})
	}
	log.Submit(appends)
	for range batches {
		<-answered
	}
	require.NoError(t, log.Close())
	return outcomes
}

func TestLargeEventsDoNotMakeAHugeWrite(t *testing.T) {
	large := &pb.StockReserved{Reference: strings.Repeat("x", 100<<10)}
	batches := make([][]events.Event, 200)
	for i := range batches {
		batches[i] = []events.Event{events.New(large, time.Now())}
	}
	table := new(weighingTable)
	require.Equal(t, make([]error, len(batches)), submitTogether(t, table, batches...))
	require.Equal(t, len(batches), table.rows)
	require.Less(t, table.largest, 5<<20)
}

func TestAnAppendWhoseEncodingPanicsFailsNoOther(t *testing.T) {
	table := new(weighingTable)
	withoutPayload := append(storetest.Purchases(1), events.Event{})
	outcomes := submitTogether(t, table, storetest.Purchases(2), withoutPayload, storetest.Purchases(2))
	require.NoError(t, outcomes[0])
	require.ErrorIs(t, outcomes[1], events.ErrBadAppend)
	require.NoError(t, outcomes[2])
	require.Equal(t, 2, table.rows)
}
