package projections

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

// crowd sells one unit to each of some buyers, whose ids begin with the sale's and a dash.
func (s *shop) crowd(sale string, buyers int) {
	for i := range buyers {
		s.buy(sale, &pb.Purchase{UserId: fmt.Sprintf("%s-buyer-%d", sale, i), Quantity: 1, Confirm: true, Reference: "shared"})
	}
	s.flush()
	s.ids = nil
}

// purge logs one, and has the shop forget the sale.
func (s *shop) purge(sale string) events.Position {
	require.NoError(s.t, events.RaiseFormat(s.t.Context(), s.store))
	s.append(events.SaleStream(sale), events.New(&pb.SalePurged{Segments: int32(len(s.sales[sale]))}, s.now))
	delete(s.sales, sale)
	maps.DeleteFunc(s.told, func(_ string, r *pb.Reservation) bool { return r.GetSaleId() == sale })
	s.ids = nil
	last, err := s.store.Last(s.t.Context())
	require.NoError(s.t, err)
	return last
}

func (s *site) expectGone(v *Views, sale string) {
	s.t.Helper()
	_, err := v.Orders(s.t.Context(), &pb.OrderQuery{SaleId: sale})
	requireRefusal(s.t, pb.Refusal_gone, err)
	_, err = v.Stock(s.t.Context(), sale)
	requireRefusal(s.t, pb.Refusal_gone, err)
	require.NotContains(s.t, allSales(s.t, v, "", false), sale)
	for _, q := range []*pb.OrderQuery{{}, {Reference: "shared"}, {Status: pb.Reservation_confirmed}, {UserId: sale + "-buyer-1"}} {
		want := slices.DeleteFunc(slices.Collect(maps.Values(s.told)), func(r *pb.Reservation) bool { return !selects(q, r) })
		q.Limit = 7
		require.ElementsMatch(s.t, idsOf(want), idsOf(allOrders(s.t, v, q)), "%v", q)
	}
}

func (s *site) awaitNumber(want int, query string) {
	s.t.Helper()
	operator := s.sql()
	defer operator.Close()
	rig.Await(s.t, query, func() error {
		var got int
		if err := operator.QueryRowContext(s.t.Context(), query).Scan(&got); err != nil || got == want {
			return err
		}
		return fmt.Errorf("it is %d, not %d", got, want)
	})
}

func (s *site) awaitErased() {
	s.t.Helper()
	s.awaitNumber(0, `SELECT (SELECT count(*) FROM order_purges WHERE stage < 2) + (SELECT count(*) FROM order_purges_next WHERE stage < 2)`)
	s.awaitNumber(len(s.told), `SELECT count(*) FROM orders`)
}

// obstruct makes an operation on a table fail, until lift.
func (s *site) obstruct(operation, sqlite, postgres string) (lift func()) {
	s.exec(fmt.Sprintf(`CREATE TRIGGER obstacle BEFORE %s ON %s BEGIN SELECT RAISE(FAIL, 'obstacle'); END`, operation, sqlite),
		fmt.Sprintf(`CREATE FUNCTION obstacle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'obstacle'; END $$;
			CREATE TRIGGER obstacle BEFORE %s ON %s FOR EACH ROW EXECUTE FUNCTION obstacle()`, operation, postgres))
	return func() { s.exec(`DROP TRIGGER obstacle`, `DROP FUNCTION obstacle CASCADE`) }
}

func TestAPurgedSaleIsGoneAtOnceAndItsRowsGoAfterARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		require.NoError(t, events.RaiseFormat(t.Context(), s.store))
		for sale, buyers := range map[string]int{"a": 10, "secret": 2500, "z": 10} {
			s.create(sale, 3)
			s.crowd(sale, buyers)
		}
		v := s.start()
		s.settle(v)

		lift := s.obstruct("INSERT", "order_purges", "order_purges")
		at := s.purge("secret")
		require.NoError(t, v.memory.Refresh(t.Context()))
		s.expectGone(v, "secret")
		require.False(t, v.Passed(t.Context(), at), "the order table has not")
		require.NoError(t, v.Close())
		lift()

		lift = s.obstruct("DELETE", "orders", "order_rows")
		v = s.start()
		s.settle(v)
		require.True(t, v.Passed(t.Context(), at))
		s.expectGone(v, "secret")
		_, err := v.Audit(t.Context(), "secret")
		requireRefusal(t, pb.Refusal_gone, err)
		s.verify(v)
		require.NoError(t, v.Close())
		lift()

		v = s.start()
		s.awaitErased()
		s.awaitNumber(2, `SELECT count(*) FROM stock`)
		s.open("later", 10)
		s.verify(v)
		s.expectGone(v, "secret")
		require.NotContains(t, s.logs.String(), "rebuilding unasked")
	})
}

func TestNoBuyerOfAPurgedSaleStaysInTheFilesAndTheSpaceIsUsedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	require.NoError(t, events.RaiseFormat(t.Context(), s.store))
	v := s.start()
	s.create("kept", 3)
	s.create("secret", 3)
	for range 10 { // Pages of both sales split side by side.
		s.crowd("secret", 400)
		s.crowd("kept", 10)
		s.settle(v)
	}
	files := func() (all []byte) { // Another process reads them, since closing them here would end SQLite's locks.
		file := filepath.Join(s.config.Folder, "views.db")
		all, err := exec.CommandContext(t.Context(), "cat", file, file+"-wal").Output()
		require.NoError(t, err)
		return all
	}
	require.True(t, bytes.Contains(files(), []byte("secret-buyer")))

	// A rebuild that cannot swap keeps its copy about.
	s.exec(`CREATE TABLE order_sales_old (n integer)`)
	require.NoError(t, v.Rebuild(t.Context(), "orders"))
	awaitStatus(t, v, "orders", saying("order_sales_old"))
	at := s.purge("secret")
	rig.Await(t, "both copies", func() error {
		if !v.Passed(t.Context(), at) {
			return errors.New("one has not passed the purge")
		}
		return nil
	})
	s.awaitErased()
	require.False(t, bytes.Contains(files(), []byte("secret-buyer")))
	s.awaitNumber(12*len(s.told), `SELECT sum(length(entries)) FROM order_buyers WHERE slot >= 0`)

	s.exec(`DROP TABLE order_sales_old`)
	s.verify(v)
	s.awaitErased()
	require.False(t, bytes.Contains(files(), []byte("secret-buyer")))
	require.True(t, bytes.Contains(files(), []byte("kept-buyer")))

	var pages int
	require.NoError(t, s.sql().QueryRowContext(t.Context(), `PRAGMA page_count`).Scan(&pages))
	s.create("next", 3)
	s.crowd("next", 4000)
	s.settle(v)
	s.awaitNumber(pages, `PRAGMA page_count`)
}

// thinnedLog hides from followers what a purge has removed.
type thinnedLog struct {
	events.Store
	removed func(*events.Recorded) bool
}

func (l thinnedLog) Follow(ctx context.Context, after events.Position) events.Pages {
	return without(l.Store.Follow(ctx, after), func(e events.Recorded) bool {
		_, purges := events.PurgeOf(&e)
		return !purges && l.removed(&e)
	})
}

func TestTheViewsTakeWhateverIsLeftOfAPurgedSale(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.open("first", 10)
		s.ids = nil
		d := s.openDrop(sizes)
		entrants := d.join(20)
		d.now = d.owner.Terms().GetStartsAt().AsTime()
		d.draw()
		d.serve(5)
		d.cancel(entrants[:5])
		s.open("middle", 10)
		s.purge(dropID)
		s.append(events.SegmentStream(dropID, 0), events.New(&pb.StockReserved{ReservationId: entrants[0], UserId: "late", Quantity: 1}, s.now))
		s.purge(dropID)
		s.open("last", 10)
		var cursor string
		for i, removed := range []func(*events.Recorded) bool{
			func(*events.Recorded) bool { return false },
			func(e *events.Recorded) bool { return e.Revision%3 == 1 },
			func(e *events.Recorded) bool { return e.Stream.Kind == events.KindSale },
			func(*events.Recorded) bool { return true },
		} {
			s.config.Store = thinnedLog{s.store, func(e *events.Recorded) bool { return e.Stream.Sale == dropID && removed(e) }}
			v := s.start()
			if i > 0 {
				require.NoError(t, errors.Join(v.Rebuild(t.Context(), "orders"), v.Rebuild(t.Context(), "stock")))
			}
			s.verify(v)
			s.expectGone(v, dropID)
			waiting, _, _ := v.memory.Entries()
			require.Zero(t, waiting)

			all := allOrders(t, v, &pb.OrderQuery{Limit: maxPageSize})
			before := 1 + slices.IndexFunc(all, func(r *pb.Reservation) bool { return r.GetSaleId() == "middle" })
			if i == 0 {
				page, err := v.Orders(t.Context(), &pb.OrderQuery{Limit: int32(before)})
				require.NoError(t, err)
				cursor = page.GetNextCursor()
			}
			require.Equal(t, idsOf(all[before:]), idsOf(allOrders(t, v, &pb.OrderQuery{Cursor: cursor, Limit: 5})), "a cursor outlives the new numbers")
			require.NoError(t, v.Close())
		}
		for _, word := range []string{"level=WARN", "level=ERROR"} {
			require.NotContains(t, s.logs.String(), word)
		}
	})
}

// ending creates a sale without stock that has an end.
func (s *shop) ending(sale string, at time.Time) {
	s.append(events.SaleStream(sale), events.New(&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Name: "\x00", Segments: 1, EndsAt: timestamppb.New(at)}}, s.now))
}

func TestEndedBeforeListsJustTheUnpurgedSalesThatHaveEndedByThen(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		then := s.now.Truncate(time.Second).Add(time.Second / 2)
		for sale, after := range map[string]time.Duration{
			"a": -time.Hour, "b": -time.Hour, "c": -time.Hour, "just": -time.Millisecond, "purged": -time.Minute, "extended": -time.Minute,
			"at": 0, "after": time.Millisecond, "future": 2 * time.Hour,
		} {
			s.ending(sale, then.Add(after))
		}
		s.name("endless", "")
		s.purge("purged")
		v := s.start()
		s.settle(v)
		require.NoError(t, v.Close())

		s.obstruct("INSERT", "stock", "stock_rows")
		v = s.start()
		s.append(events.SaleStream("extended"), events.New(&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 2, Segments: 1}}, s.now))
		var ended []string
		for cursor, more := "", true; more; more = cursor != "" {
			sales, next, err := v.EndedBefore(t.Context(), then, cursor, 2)
			require.NoError(t, err)
			for _, sale := range sales {
				ended = append(ended, sale.ID)
			}
			cursor = next
		}
		require.Equal(t, "a b c just", strings.Join(ended, " "))
	})
}
