package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func saleWith(t *testing.T, terms string) *Sale {
	s := NewSale("s")
	require.NoError(t, s.Evolve(events.New(&pb.SaleCreated{Terms: read[pb.Terms](t, terms)}, noon)))
	return s
}

func TestRefusalsAreLoggedOnceAndUnderTheSalesOwnItems(t *testing.T) {
	s, soldOut := saleWith(t, `segments:1 stock:1 items{id:"cap" stock:1}`), map[string]int64{"sold_out": 2}
	counted := &pb.RefusalsCounted{Node: "n", Sequence: 1, Refusals: map[string]int64{"sold_out": 6}, ItemRefusals: []*pb.ItemRefusals{
		{Item: "", Refusals: soldOut}, {Item: "cap", Refusals: soldOut}, {Item: "unknown", Refusals: soldOut},
	}}
	require.NoError(t, s.Evolve(events.New(s.DecideRefusals(counted), noon)))
	require.Nil(t, s.DecideRefusals(counted))
	require.Equal(t, map[string]int64{"sold_out": 6}, s.Demand().GetRefusals())
	require.Len(t, s.Demand().GetItems(), 1)
	require.Equal(t, map[string]int64{"sold_out": 4}, s.Demand().GetItems()[0].GetRefusals())
}

func TestTheSeriesOfALongSaleStaysShortAndLosesNothing(t *testing.T) {
	const counts = 10 * maxSteps
	s := saleWith(t, `segments:1`)
	for i := range int64(counts) {
		since := timestamppb.New(noon.Add(time.Duration(i) * 5 * time.Second))
		require.NoError(t, s.Evolve(events.New(&pb.RefusalsCounted{Node: "n", Sequence: i + 1, Since: since, Refusals: map[string]int64{"ended": 1}}, noon)))
	}
	var sum int64
	for _, step := range s.Demand().GetSeries() {
		sum += step.GetRefusals()["ended"]
		require.Zero(t, step.GetAtUs()%80e6)
	}
	require.EqualValues(t, counts, sum)
	require.EqualValues(t, 80, s.Demand().GetStepSeconds())
}
