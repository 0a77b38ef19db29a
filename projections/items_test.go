package projections

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// tradeInBoth lets the views write every few commands, so that a row changes both within a commit and across commits.
func (s *site) tradeInBoth(v *Views) {
	for range 5 {
		s.tradeCarts("sneakers", sizes, 150)
		s.tradeCarts("plain", nil, 150)
		s.settle(v)
	}
}

func (s *site) rebuildBoth(v *Views) {
	require.NoError(s.t, v.Rebuild(s.t.Context(), "orders"))
	require.NoError(s.t, v.Rebuild(s.t.Context(), "stock"))
	s.verify(v)
}

// rows has each row of a query on a line.
func (s *site) rows(query string) (text string) {
	s.t.Helper()
	query = `SELECT coalesce(string_agg(r::text, E'\n'), '') FROM (` + strings.TrimSuffix(strings.TrimSpace(query), ";") + `) AS r`
	db := s.sql()
	defer db.Close()
	require.NoError(s.t, db.QueryRowContext(s.t.Context(), query).Scan(&text))
	return text
}

func TestTheViewsShowCartsAndTheirStepsAsTheEngineTellsThem(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.open("plain", 50)
		v := s.start()
		s.verify(v)
		s.openItems("sneakers", 0)
		s.tradeInBoth(v)
		s.verify(v)

		seen := map[string]bool{}
		for page, err := range events.ReadAll(t.Context(), s.store, events.Position{}) {
			require.NoError(t, err)
			for _, e := range page {
				seen[e.Stream.Sale+" "+string(proto.MessageName(e.Payload).Name())] = true
			}
		}
		for _, name := range []string{"ReservationChanged", "UnitsRefunded", "ReservationRetaken", "RetakeRuledOut"} {
			require.True(t, seen["sneakers "+name] && seen["plain "+name], name)
		}
		for _, r := range allOrders(t, v, &pb.OrderQuery{UserId: "buyer7", Status: pb.Reservation_confirmed, Limit: 2}) {
			require.True(t, proto.Equal(s.told[r.GetId()], r))
		}
		s.rebuildBoth(v)
	})
}

func TestAnItemAddedInMidSaleIsCountedThroughARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		owner := s.openItems("a", 30)
		v := s.start()
		s.verify(v)
		before, err := v.Stock(t.Context(), "a")
		require.NoError(t, err)
		kept := proto.CloneOf(before)

		changed, refusal := owner.DecidePatch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{{Id: "new"}}}, s.now)
		require.Nil(t, refusal)
		s.recordOfSale("a", owner, changed)
		s.tradeCarts("a", sizes, 30)
		s.verify(v)
		require.True(t, proto.Equal(kept, before), "a value that was handed out never changes")
		require.NoError(t, v.Close())

		adjusted, _ := owner.DecideAdjustment(&pb.Adjustment{Item: "new", Delta: 7})
		s.recordOfSale("a", owner, adjusted)
		v = s.start()
		s.verify(v)
		_, stored, err := v.db.FindStock(t.Context(), "a")
		require.NoError(t, err)
		require.True(t, proto.Equal(changed.GetTerms(), stored.GetSale().GetTerms()))
		require.Len(t, stored.GetItems(), len(sizes)+1)
		require.EqualValues(t, 7, domain.Remaining(stored.GetItems()[len(sizes)]))
	})
}

func TestLostAndDamagedColumnsOfItemsAreNamedAndRebuilt(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.openItems("a", 100)
		v := s.start()
		for _, c := range []struct {
			damage []string
			named  string
		}{
			{[]string{`UPDATE orders SET lines = '{"7":1000}'`, `UPDATE order_rows SET lines = '{"7":1000}'`}, "lines are not the log's"},
			{[]string{`UPDATE orders SET lines = '[1]'`, `UPDATE order_rows SET lines = '[1]'`}, "cannot be read"},
			{[]string{`UPDATE orders SET metadata = '{"a":"b"}'`, `UPDATE order_rows SET metadata = '{"a":"b"}'`}, "metadata is not the log's"},
			{[]string{`UPDATE orders SET refunded_in_part = 99`, `UPDATE order_rows SET refunded_in_part = 99`}, "refunded_quantity is"},
			{[]string{`UPDATE stock SET items = NULL`, `UPDATE stock_rows SET items = NULL`}, "its items are not those of its terms"},
		} {
			s.verify(v)
			s.exec(c.damage...)
			require.Contains(t, s.findings(v, "a"), c.named)
			s.rebuildBoth(v)
		}
		for _, damage := range [][]string{
			{`DROP VIEW order_lines; ALTER TABLE orders DROP COLUMN lines`, `ALTER TABLE order_rows DROP COLUMN lines CASCADE`},
			{`DROP TABLE stock; DROP TABLE migrations`, `DROP SCHEMA flashsale_views CASCADE`},
		} {
			s.exec(damage...)
			s.tradeCarts("a", sizes, 30)
			s.verify(v)
		}
		s.exec(`DELETE FROM stock`, `DELETE FROM stock_rows`)
		s.tradeCarts("a", sizes, 30)
		s.verify(v)
	})
}

// manualQuery returns the SQL query that follows the given comment in the manual.
func manualQuery(t *testing.T, comment string) string {
	var manual []byte
	for _, path := range []string{"../docs/sql.md", "../docs/maintainers/views.md"} {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		manual = append(manual, page...)
	}
	match := regexp.MustCompile(`-- ` + regexp.QuoteMeta(comment) + `.*\n([^;]+);`).FindSubmatch(manual)
	require.NotNil(t, match, comment)
	return string(match[1])
}

func TestTheManualsSumsByItemEqualTheStock(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPostgres(t).Database(t))
	s.open("plain", 20)
	s.openItems("sneakers", 0)
	v := s.start()
	s.tradeInBoth(v)
	s.exec(`CREATE VIEW public.mine AS SELECT * FROM order_lines`)

	var want []string
	stock, err := v.Stock(t.Context(), "sneakers")
	require.NoError(t, err)
	items := domain.ItemsOf(stock.GetSale().GetTerms())
	var kept, fromApp domain.Tally
	var refunded int64
	for _, r := range s.told {
		refunded += r.GetRefundedQuantity()
		if cart, _ := items.Cart(r.GetQuantity(), r.GetLines()); r.GetSaleId() == "sneakers" && r.GetStatus() == pb.Reservation_confirmed {
			kept.Add(cart, 1)
			if r.GetMetadata()["channel"] == "app" {
				fromApp.Add(cart, 1)
			}
		}
	}
	for place, item := range stock.GetItems() {
		require.Greater(t, item.GetSold(), kept.Of(place), "some were refunded without restock")
		want = append(want, fmt.Sprintf("(%d,%d,%d,%d)", kept.Of(place), item.GetSold()-kept.Of(place), item.GetSold(), item.GetHeld()))
	}
	check := func() {
		require.Equal(t, strings.Join(want, "\n"), s.rows(`SELECT q.kept, q.unrestocked, q.sold, q.held FROM (`+manualQuery(t, "Sales by item")+
			`) AS q JOIN stock_items AS i ON i.item = q.item AND sale_id = 'sneakers' ORDER BY place`))
		require.Empty(t, s.rows(manualQuery(t, "Items whose orders and stock disagree")))
		require.Equal(t, fmt.Sprintf("(%d)", len(sizes)+1), s.rows(`SELECT count(*) FROM stock_items WHERE sold > 0 AND remaining + held + sold = total`))
		require.Contains(t, s.rows(manualQuery(t, "Units by the shop's metadata")), fmt.Sprintf("(app,%d)", fromApp.Sum()))
		require.Equal(t, fmt.Sprintf("(%d)", refunded), s.rows(`SELECT sum(refunded_quantity) FROM orders`))
		require.Equal(t, s.rows(`SELECT sum(sold) FROM stock`), s.rows(`SELECT sum(sold) FROM public.mine`))
	}
	check()
	s.rebuildBoth(v)
	check()
	require.Empty(t, s.findings(v, "sneakers"))
	s.exec(`UPDATE order_rows SET unrestocked = NULL`)
	require.Contains(t, s.findings(v, "sneakers"), "unrestocked is not the log's")
	require.Len(t, strings.Split(s.rows(manualQuery(t, "Items whose orders and stock disagree")), "\n"), len(sizes)+1)
}
