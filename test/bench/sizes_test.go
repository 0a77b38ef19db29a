package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/bench/rival"
	"flashsale/test/rig"
)

// Of every 100 buyers, sizeDemand want each size. sizeStock is in units for each second of the run: at 25,000 buyers a second the
// sizes sell out one after another, from a third of the way on, and the smallest and the largest are left over.
var (
	sizeDemand = []int64{1, 3, 6, 10, 15, 19, 17, 12, 8, 5, 3, 1}
	sizeStock  = []int64{3000, 700, 1200, 1600, 1900, 1600, 1700, 1800, 1500, 1100, 500, 3000}
)

func BenchmarkTwelveSizes(b *testing.B) {
	c := crowd{seconds: lasting(5)}
	drop := c
	drop.demand = sizeDemand
	var terms client.Terms
	for n, perSecond := range sizeStock {
		terms.Items = append(terms.Items, client.Item{ID: itemID(n), Stock: perSecond * int64(c.seconds)})
	}
	sizes := entrant{"flashsale, twelve sizes", func(b *testing.B) figures {
		s := embedded(b)
		f := s.sell(b, drop, terms)
		f[busyShare] = 100 * float64(s.checkRefusals(b)) / (f[answerRate] * float64(c.seconds))
		return f
	}}
	inRedis := func(b *testing.B) rival.Design { return luaWith(b, drop, terms) }
	hot := ours("flashsale, one hot sale", embeddedStores, c, 0)
	race(b, hot, sizes, theirs("Redis Lua, twelve sizes", rival.Front{}, drop, inRedis),
		theirs("Redis Lua, our event loop, twelve sizes", rival.Front{EventLoop: true}, drop, inRedis),
	).ratio(answerRate, sizes.name, hot.name, "0.85 or more")
}

// checkRefusals requires that just the sizes which have none left were called sold out, and counts the other refusals.
func (s *stack) checkRefusals(b *testing.B) (others int64) {
	var demand client.Demand
	rig.Await(b, "every refusal to be logged", func() error {
		activity, err := s.api.Activity(b.Context(), "s0")
		require.NoError(b, err)
		demand, err = s.api.Demand(b.Context(), "s0")
		require.NoError(b, err)
		if demand.Refusals["sold_out"] != activity.Refused["sold_out"] {
			return fmt.Errorf("the log has %v of %v", demand.Refusals, activity.Refused)
		}
		others = activity.Refused["busy"] + activity.Refused["outcome_unknown"]
		return nil
	})
	stock, err := s.api.Stock(b.Context(), "s0")
	require.NoError(b, err)
	require.Positive(b, demand.Refusals["sold_out"])
	for n, item := range stock.Items {
		require.False(b, item.Remaining > 0 && demand.Items[n].Refusals["sold_out"] > 0, "%s was called sold out, and has %d left", item.ID, item.Remaining)
	}
	return others
}
