package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"flashsale/events/codec"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// The sale takes over 4 MiB, which is more than an append holds, and than gRPC takes by default.
func theLongestList(s *sale) {
	terms, patch := client.Terms{Segments: 4, Currency: "EUR", Price: new(int64(100))}, client.Patch{}
	for n := range domain.MaxItems {
		id, text := fmt.Sprintf("%0*d", domain.MaxItemIDBytes, n), strings.Repeat("x", 300)
		terms.Items = append(terms.Items, client.Item{ID: id, Stock: 1, Metadata: map[string]string{"about": text}})
		if n >= domain.MaxItems-3000 {
			patch.Items = append(patch.Items, client.ItemPatch{ID: id, Price: new(int64(250))})
		}
	}
	s.via(0).open(terms)
	last := terms.Items[domain.MaxItems-1].ID
	require.EqualValues(s, 100, *s.via(1).holdCart(buyer(0), line(last, 1)).Subtotal)
	require.Len(s, s.via(1).change(patch).Items, domain.MaxItems)
	require.Len(s, s.via(2).change(client.Patch{Name: new("renamed")}).Items, domain.MaxItems)
	for n := 1; n < 8; n++ {
		cart := s.via(n).holdCart(buyer(n), line(terms.Items[domain.MaxItems-1-n].ID, 1))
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
