package projections

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func selects(q *pb.OrderQuery, r *pb.Reservation) bool {
	is := func(filter, value string) bool { return filter == "" || filter == value }
	hasItem := q.GetItem() == "" || slices.ContainsFunc(r.GetLines(), func(l *pb.Line) bool { return l.GetItem() == q.GetItem() })
	return hasItem && is(q.GetId(), r.GetId()) && is(q.GetSaleId(), r.GetSaleId()) && is(q.GetUserId(), r.GetUserId()) &&
		(is(q.GetReference(), r.GetReference()) || q.GetReference() == r.GetPaymentReference()) && (q.GetStatus() == 0 || q.GetStatus() == r.GetStatus())
}

func TestOrdersAreFoundByIDReferenceAndItem(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.open("plain", 60)
		v := s.start()
		s.settle(v)
		require.NotEmpty(t, allOrders(t, v, &pb.OrderQuery{Reference: "nul\x00here", Limit: 3}))
		require.Empty(t, allOrders(t, v, &pb.OrderQuery{Item: sizes[0], Limit: 3}), "a log of format 1 has no items")
		s.openItems("items", 60)
		s.buy("items", &pb.Purchase{UserId: "ada", Item: sizes[0], Quantity: 1, Reference: "order-1"})
		s.flush()
		s.settle(v)
		all := allOrders(t, v, &pb.OrderQuery{Limit: maxPageSize})
		expect := func(q *pb.OrderQuery) int {
			want := idsOf(slices.DeleteFunc(slices.Clone(all), func(r *pb.Reservation) bool { return !selects(q, r) }))
			q.Limit = int32(1 + len(want)/3)
			require.Equal(t, want, idsOf(allOrders(t, v, q)), "%v", q)
			slices.Reverse(want)
			q.NewestFirst, q.Cursor = true, ""
			require.Equal(t, want, idsOf(allOrders(t, v, q)), "%v", q)
			return len(want)
		}
		ada := s.told[s.ids[len(s.ids)-1]]
		for filters := range 1 << 6 {
			pick := func(bit int, value string) string { return []string{"", value}[filters>>bit&1] }
			require.Positive(t, expect(&pb.OrderQuery{
				Id: pick(0, ada.GetId()), Reference: pick(1, "order-1"), Item: pick(2, sizes[0]), SaleId: pick(3, "items"),
				UserId: pick(4, "ada"), Status: ada.GetStatus() * pb.Reservation_Status(filters>>5),
			}))
		}
		for _, text := range append([]string{"%", "order-_", "nul\x00here", "nul\uFFFDhere", "注文\t\n\\N", "\xff", "$.a", `"`}, sizes...) {
			expect(&pb.OrderQuery{Reference: text})
			expect(&pb.OrderQuery{Item: text})
			expect(&pb.OrderQuery{Id: text})
		}
		expect(&pb.OrderQuery{Id: ada.GetId()[:len(ada.GetId())-8] + "00000000"})
		expect(&pb.OrderQuery{Id: ada.GetId(), SaleId: "plain"})
		expect(&pb.OrderQuery{Id: ada.GetId(), Reference: "other"})
	})
}

// name creates a sale that is sold out from the start.
func (s *shop) name(sale, name string) {
	s.append(events.SaleStream(sale), events.New(&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Name: name, Segments: 1}}, s.now))
}

func allSales(t testing.TB, v *Views, text string, newestFirst bool) (ids []string) {
	t.Helper()
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := v.SearchSales(t.Context(), text, newestFirst, cursor, 2)
		require.NoError(t, err)
		for _, sale := range page.GetSales() {
			ids = append(ids, sale.GetId())
		}
		cursor = page.GetNextCursor()
	}
	return ids
}

func TestSalesAreFoundByAnyPartOfTheirIDOrName(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		for _, sale := range [][2]string{{"A_1", "Été 100%"}, {"ab1", "STRASSE\x00x"}, {"c", `back\u0000slash`}, {"d", "ΟΔΟΣ été"}, {"e", ""}} {
			s.name(sale[0], sale[1])
		}
		v := s.start()
		for range 2 { // The second start leaves these sales in the database.
			for text, want := range map[string][]string{
				"": {"A_1", "ab1", "c", "d", "e"}, "  a_  ": {"A_1"}, "%": {"A_1"}, "ÉTÉ": {"A_1", "d"}, "e\u0301te\u0301": {"A_1", "d"},
				"straße\x00": {"ab1"}, `\u0000`: {"c"}, "οδος": {"d"}, "A": {"A_1", "ab1", "c"}, "name": nil, "\xff": nil,
			} {
				require.Equal(t, want, allSales(t, v, text, false), text)
				slices.Reverse(want)
				require.Equal(t, want, allSales(t, v, text, true), text)
			}
			s.settle(v)
			require.NoError(t, v.Close())
			v = s.start()
		}
		page, err := v.SearchSales(t.Context(), "a", true, "", 1)
		require.NoError(t, err)
		_, err = v.SearchSales(t.Context(), "a", false, page.GetNextCursor(), 1)
		requireRefusal(t, pb.Refusal_cursor_invalid, err)
	})
}
