package export_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
	"flashsale/internal/domain"
	"flashsale/projections/export"
)

// The exports read the feed's JSON, and not the messages, so they list the types themselves.
func TestTheExportsListEveryTypeOfEventAndAgreeWithItsRow(t *testing.T) {
	listed := map[string]bool{}
	for _, e := range storetest.Samples() {
		var row export.Row
		require.NoError(t, row.Parse(events.AppendLine(nil, events.Recorded{Event: e, Stream: events.SaleStream("s"), Position: events.Position{Major: 1}})))
		effect := domain.EffectOf(e.Payload)
		assert.Equal(t, []int64{effect.Of(effect.Each.Total), effect.Of(effect.Each.Held), effect.Of(effect.Each.Sold)},
			[]int64{row.Int(export.TotalChange), row.Int(export.HeldChange), row.Int(export.SoldChange)}, e.Type())
		listed[e.Type()] = row.Has(export.TotalChange)
	}
	for _, row := range domain.EventTypes {
		assert.True(t, listed[row.Name], row.Name)
	}
}
