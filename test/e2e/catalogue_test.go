package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
)

// catalogueCarts gives each household a cart of two items and two single ones, of which it may have two units in all.
// The first items are by far the most wanted.
func catalogueCarts(random *rand.Rand, items []client.Item, households int) (purchases []client.Purchase) {
	pick := func() client.Line { return line(items[int(math.Pow(float64(len(items)+1), random.Float64()))-1].ID, 1) }
	for household := range households {
		pair := cart(pick(), pick())
		for pair[0] == pair[1] {
			pair[1] = pick()
		}
		for n, lines := range [][]client.Line{pair, cart(pick()), cart(pick())} {
			purchases = append(purchases, client.Purchase{UserID: buyer(household), Lines: lines, Confirm: true, IdempotencyKey: fmt.Sprint(n)})
		}
	}
	random.Shuffle(len(purchases), func(i, j int) { purchases[i], purchases[j] = purchases[j], purchases[i] })
	return purchases
}

// Nothing is given back, so an item that was rightly called sold out has none left at the end.
func aLimitOfTwoOverACatalogue(t *testing.T, shop *shop) {
	s, random := shop.sale(t, "catalogue"), rand.New(rand.NewPCG(1, 2))
	terms := client.Terms{PerUserLimit: noLimit, Limits: []client.Limit{{PerUser: 2}}}
	for n := range 2000 {
		item := client.Item{ID: fmt.Sprint("sku-", n), Stock: 1 + random.Int64N(8)}
		terms.Items, terms.Limits[0].Items = append(terms.Items, item), append(terms.Limits[0].Items, item.ID)
	}
	s.open(terms)
	batches := slices.Collect(slices.Chunk(catalogueCarts(random, terms.Items, 1500), 75))
	answers := atOnce(len(batches), func(i int) []client.Result {
		results, err := s.via(i).batch(batches[i])
		if err != nil {
			t.Error(err)
		}
		return results
	})
	require.False(t, t.Failed())

	has, sold := map[string]int64{}, map[string]int64{}
	won := logged[*pb.StockReserved](s)
	for _, e := range won {
		has[e.GetUserId()] += e.GetQuantity()
		require.LessOrEqual(t, has[e.GetUserId()], int64(2), "%s has a third unit", e.GetUserId())
		for _, l := range e.GetLines() {
			sold[l.GetItem()] += l.GetQuantity()
		}
	}
	left := map[string]int64{}
	for _, item := range terms.Items {
		left[item.ID] = item.Stock - sold[item.ID]
	}
	codes := map[string]int{}
	for i, results := range answers {
		for n, result := range results {
			asked := batches[i][n]
			switch codes[result.Code]++; result.Code {
			case "":
				require.ElementsMatch(t, asked.Lines, result.Reservation.Lines, "a cart is whole")
			case "sold_out":
				require.Contains(t, asked.Lines, line(result.Item, 1))
				require.Zero(t, left[result.Item], "%s was called sold out", result.Item)
			default:
				require.Equal(t, "limit_reached", result.Code)
				require.Greater(t, has[asked.UserID]+int64(len(asked.Lines)), int64(2), "%s was refused within the limit", asked.UserID)
			}
		}
	}
	require.Len(t, won, codes[""], "a refused cart takes nothing")
	require.Len(t, codes, 3, "the crowd must meet both refusals")
	s.requireSound()
}
