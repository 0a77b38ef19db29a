package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestDemandIsSummedByCodeItemAndPeriod(t *testing.T) {
	type counts = map[string]int64
	refused := func(since float64, refusals counts) entry {
		return entry{since + 5, pool, &pb.RefusalsCounted{
			Since: timestamppb.New(at(since)), Refusals: refusals, ItemRefusals: []*pb.ItemRefusals{{Item: "M", Refusals: refusals}},
		}}
	}
	log := []entry{
		{0, pool, &pb.SaleCreated{Terms: &pb.Terms{Segments: 1, Items: []*pb.Item{{Id: "S"}, {Id: "M"}}}}},
		refused(1, counts{"sold_out": 7}), refused(2, counts{"sold_out": 1, "busy": 2}), refused(11, counts{"sold_out": 5}),
	}
	demand := report(t, time.Time{}, log...).Demand
	assert.Equal(t, &Demand{
		Refusals: counts{"sold_out": 13, "busy": 2},
		Items:    []ItemDemand{{"S", counts{}}, {"M", counts{"sold_out": 13, "busy": 2}}},
		Series:   []DemandPeriod{{at(0), counts{"sold_out": 8, "busy": 2}}, {at(10), counts{"sold_out": 5}}},
	}, demand)
	rates, _, _ := demand.Rates(60)
	assert.Equal(t, []float64{2, 0, 1}, rates)

	assert.Equal(t, counts{"sold_out": 7}, report(t, at(6), log...).Demand.Refusals)
	assert.Nil(t, report(t, at(5), log...).Demand)
}

func TestOnlyAPurgeExplainsMissingEvents(t *testing.T) {
	purged := entry{9, pool, &pb.SalePurged{Segments: 2}}
	for _, log := range [][]entry{{purged}, {bought(1, 0, 1), purged}, {created(5), bought(1, 0, 1), purged, bought(2, 1, 1), purged}} {
		_, err := foldAll(at(5), log)
		require.ErrorIs(t, err, events.ErrPurged)
		require.ErrorContains(t, err, events.FormatTime(at(9)))
	}
	_, err := foldAll(time.Time{}, []entry{bought(1, 0, 1)})
	require.ErrorContains(t, err, "belongs to no sale")
}
