package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
)

func (s *sale) adjustLines(key string, lines []client.AdjustmentLine) (adjusted, error) {
	return retry(func() (a adjusted, err error) {
		a.total, a.replayed, err = s.api.SendAdjustment(s.Context(), s.id, client.Adjustment{Lines: lines}, key)
		return a, err
	})
}

// wholeCatalogueIsAdjusted has more lines than one append takes.
func wholeCatalogueIsAdjusted(s *sale) {
	const items = domain.MaxItems
	ids := make([]string, items)
	for i := range ids {
		ids[i] = fmt.Sprintf("%05d-%s", i, strings.Repeat("x", domain.MaxItemIDBytes-6))
	}
	each := func(delta int64) (lines []client.AdjustmentLine) {
		for _, id := range ids {
			lines = append(lines, client.AdjustmentLine{Item: id, Delta: delta})
		}
		return lines
	}
	requireTotal := func(total int64, key string, lines []client.AdjustmentLine) adjusted {
		s.Helper()
		result, err := s.via(len(key)).adjustLines(key, lines)
		require.NoError(s, err)
		require.Equal(s, total, result.total)
		return result
	}
	s.open(client.Terms{Items: stocked(1, ids...), Segments: 2})
	requireTotal(3*items, "restock", each(2))
	backwards := each(2)
	slices.Reverse(backwards)
	require.True(s, requireTotal(3*items, "restock", backwards).replayed)
	_, err := s.adjustLines("restock", backwards[1:])
	s.requireRefusal(err, 422, "idempotency_key_reused")

	s.holdCart("ann", line(ids[items-1], 1))
	_, err = s.adjustLines("all", each(-3))
	require.Contains(s, s.requireRefusal(err, 409, "insufficient_stock").Detail, ids[items-1])
	s.awaitStock(units{remaining: 3*items - 1, held: 1})

	mixed := each(-3)
	mixed[items-1].Delta = 4
	requireTotal(7, "mixed", mixed)
	s.awaitStock(units{remaining: 6, held: 1})
}
