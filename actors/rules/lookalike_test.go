package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestASaleThatHasIDsWhichLookAlikeGoesOnWorking(t *testing.T) {
	terms := &pb.Terms{Version: 1, Stock: 2, Segments: 1, HoldSeconds: 60, Items: []*pb.Item{{Id: "TEE-M", Stock: 1}, {Id: "TEE-M ", Stock: 1}}}
	sale := NewSale("s")
	require.NoError(t, sale.Evolve(events.New(&pb.SaleCreated{Terms: terms}, time.Now())))

	_, refusal := sale.DecideCreate(terms, noon)
	require.Nil(t, refusal, "its creation can be repeated")
	changed, refusal := sale.DecidePatch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{{Id: "TEE-M ", Name: new("Tee")}, {Id: "TEE-L"}}}, noon)
	require.Nil(t, refusal)
	require.NotNil(t, changed)
	adjusted, _ := sale.DecideAdjustment(&pb.Adjustment{Item: "TEE-M ", Delta: 1})
	require.Equal(t, "TEE-M ", adjusted.GetItem())

	_, refusal = sale.DecidePatch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{{Id: "Tee-M"}}}, noon)
	require.Contains(t, refusal.GetDetail(), "looks like")
}
