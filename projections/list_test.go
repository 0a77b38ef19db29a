package projections

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestTheViewsTakeAListThatARestartInterrupts(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		const items = 600
		require.NoError(t, events.RaiseFormat(t.Context(), s.store))
		owner, terms, patch := rules.NewSale("a"), &pb.Terms{Stock: 2 * items, Segments: 2, HoldSeconds: 60}, new(pb.TermsPatch)
		for n := range items {
			terms.Items = append(terms.Items, &pb.Item{Id: fmt.Sprint(n), Stock: 2})
			patch.Items = append(patch.Items, &pb.TermsPatch_ItemPatch{Id: fmt.Sprint(n + items/2), Name: new("named")})
		}
		v := s.start()
		// logInTwo has the views start again from their tables after the first event, and checks them then.
		logInTwo := func(decided events.Payload, check func()) {
			for i, payload := range owner.ToLog(decided) {
				if s.recordOfSale("a", owner, payload); i == 0 {
					s.settle(v)
					check()
					require.NoError(t, v.Close())
					v = s.start()
					s.settle(v)
					check()
				}
			}
			s.settle(v)
		}
		requireListed := func(sales int) {
			page, err := v.SearchSales(t.Context(), "", false, "", 10)
			require.NoError(t, err)
			require.Len(t, page.GetSales(), sales)
			if s.config.URL != "" {
				require.Len(t, s.query(`SELECT sale_id FROM stock`), sales)
				require.Len(t, s.query(`SELECT DISTINCT sale_id FROM stock_items`), sales)
			}
		}
		requireShown := func() {
			stock, err := v.Stock(t.Context(), "a")
			require.NoError(t, err)
			require.True(t, proto.Equal(owner.Terms(), stock.GetSale().GetTerms()))
			require.EqualValues(t, 2*items, stock.GetTotal())
			require.Empty(t, s.audit(v, "a").GetFindings())
			requireListed(1)
		}

		created, _ := owner.DecideCreate(terms, s.now)
		logInTwo(created, func() {
			_, err := v.Stock(t.Context(), "a")
			requireRefusal(t, pb.Refusal_not_found, err)
			require.Nil(t, v.StockInMemory("a"))
			requireListed(0)
		})
		requireShown()
		changed, _ := owner.DecidePatch(patch, s.now)
		logInTwo(changed, requireShown)
		require.Len(t, owner.Terms().GetItems(), items+items/2)
		requireShown()
	})
}
