package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events/codec"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func aListOfTwoAppends(s *sale) { s.sellLongList(1000, 1000) }

// The sale takes over 4 MiB, which is more than gRPC takes by default.
func theLongestList(t *testing.T, shop *shop) {
	s := shop.sale(t, "longest")
	s.sellLongList(domain.MaxItems, 300)
	s.requireSound()
}

func (s *sale) sellLongList(items, metadataBytes int) {
	terms, patch := client.Terms{Segments: 4, Currency: "EUR", Price: new(int64(100))}, client.Patch{}
	for n := range items {
		id, text := fmt.Sprintf("%0*d", domain.MaxItemIDBytes, n), strings.Repeat("x", metadataBytes)
		terms.Items = append(terms.Items, client.Item{ID: id, Stock: 1, Metadata: map[string]string{"about": text}})
		if n >= items*2/3 {
			patch.Items = append(patch.Items, client.ItemPatch{ID: id, Price: new(int64(250))})
		}
	}
	s.via(0).open(terms)
	last := terms.Items[items-1].ID
	require.EqualValues(s, 100, *s.via(1).holdCart(buyer(0), line(last, 1)).Subtotal)
	require.Len(s, s.via(1).change(patch).Items, items)
	require.Len(s, s.via(2).change(client.Patch{Name: new("renamed")}).Items, items)
	for n := 1; n < 8; n++ {
		cart := s.via(n).holdCart(buyer(n), line(terms.Items[items-1-n].ID, 1))
		require.EqualValues(s, 250, *cart.Subtotal)
	}
	s.requireShort(s.tryCart(buyer(8), line(last, 1)), last, 0)

	for _, e := range s.events() {
		if created, first := e.Payload.(*pb.SaleCreated); first {
			require.Len(s, created.GetTerms().GetItems(), 256)
		} else {
			require.Less(s, len(codec.AppendLine(nil, e)), 64<<10, e.Type())
		}
	}
}
