package projections

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"flashsale/events/follow"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/proxy"
)

// grow changes a sale from name, and leaves it sold out.
func (s *shop) grow(sale string) {
	s.append(events.SaleStream(sale), events.New(&pb.StockAdjusted{Delta: 1}, s.now))
	id := domain.ReservationID{Sale: sale, Ordinal: uint32(s.heads[events.SegmentStream(sale, 0)])}
	s.append(events.SegmentStream(sale, 0), events.New(&pb.StockReserved{ReservationId: id.String(), UserId: "ada", Quantity: 1, Confirmed: true}, s.now))
}

func inMemory(v *Views, sale string) bool {
	stock, _ := v.memory.Peek(sale)
	return stock != nil
}

func requireSold(t *testing.T, v *Views, sale string, want int64) {
	t.Helper()
	require.NoError(t, v.memory.Refresh(t.Context()))
	stock, err := v.Stock(t.Context(), sale)
	require.NoError(t, err)
	require.Equal(t, []int64{want, want}, []int64{stock.GetTotal(), stock.GetSold()})
}

func TestStartUpReadsNoFinishedSale(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.name("sold-out", "")
		s.grow("sold-out")
		s.ending("ended", s.now)
		s.open("a", 10)
		v := s.start()
		s.settle(v)
		require.NoError(t, v.Close())

		// Whoever reads these rows has the view rebuilt.
		s.exec(`UPDATE stock SET segments = '7' WHERE sale_id <> 'a'`)
		v = s.start()
		s.trade("a", 10)
		s.open("b", 0)
		s.settle(v)
		require.True(t, inMemory(v, "a"))
		require.False(t, inMemory(v, "sold-out") || inMemory(v, "ended"))
		require.NotContains(t, s.logs.String(), "damaged")

		requireSold(t, v, "sold-out", 1)
		awaitStatus(t, v, "stock", saying("the stock of sold-out cannot be read"))
		s.settle(v)
		require.Empty(t, s.findings(v, "a"))
		requireSold(t, v, "sold-out", 1)
	})
}

func TestASaleThatLeavesMemoryAndComesBackMissesAndRepeatsNoEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		const sales, rounds = 20, 4
		for i := range sales {
			s.name(fmt.Sprint("s", i), "")
		}
		v := s.start()
		s.settle(v)
		stop := follow.Spawn(t.Context(), func(ctx context.Context) {
			var readers sync.WaitGroup
			readers.Go(func() {
				for wait.For(ctx, time.Millisecond) {
					v.evict(ctx)
				}
			})
			var seen [sales]int64
			for i := 0; wait.For(ctx, time.Millisecond); i = (i + 1) % sales {
				if stock, err := v.Stock(ctx, fmt.Sprint("s", i)); err == nil {
					assert.GreaterOrEqual(t, stock.GetSold(), seen[i])
					seen[i] = stock.GetSold()
				}
			}
			readers.Wait()
		})
		defer stop()
		for range rounds {
			for i := range sales {
				s.grow(fmt.Sprint("s", i))
			}
			s.settle(v)
		}
		stop()
		for i := range sales {
			requireSold(t, v, fmt.Sprint("s", i), rounds)
		}
		s.settle(v)
		v.evict(t.Context())
		v.evict(t.Context())
		require.False(t, inMemory(v, "s0"))
		require.Len(t, allSales(t, v, "", true), sales)
	})
}

func TestALoadJoinsATableThatIsBehindOrAhead(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPostgres(t).Database(t))
	s.name("behind", "")
	s.name("ahead", "")
	writer := s.start()
	s.settle(writer)
	log := s.watchLog()
	reader := s.start()
	s.settle(reader)

	lift := s.obstruct("INSERT", "stock", "stock_rows")
	s.grow("behind")
	s.name("new", "")
	requireSold(t, reader, "behind", 1)
	reader.evict(t.Context())
	reader.evict(t.Context())
	require.True(t, inMemory(reader, "behind"), "the table lacks its events")
	require.Equal(t, []string{"behind", "ahead", "new"}, allSales(t, reader, "", false))
	require.Equal(t, []string{"new", "ahead", "behind"}, allSales(t, reader, "", true))
	lift()

	release := log.hold()
	s.grow("ahead")
	s.grow("ahead")
	s.settle(writer)
	release()
	requireSold(t, reader, "ahead", 2)
}

func TestTheFoldsDropSalesAndFindThemAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	require.NoError(t, events.RaiseFormat(t.Context(), s.store))
	v := s.start()
	s.open("first", 10)
	s.name("purged", "")
	s.purge("purged")
	var creators sync.WaitGroup
	for i := range keptSales {
		creators.Go(func() {
			created := events.New(&pb.SaleCreated{Terms: &pb.Terms{Segments: 1}}, s.now)
			assert.NoError(t, events.Commit(t.Context(), s.store, events.SaleStream(fmt.Sprint("s", i)), events.NoStream, []events.Event{created}, events.Guard{}))
		})
	}
	creators.Wait()
	for _, sale := range []string{"second", "third"} {
		s.settle(v)
		s.open(sale, 0)
	}
	s.settle(v)
	s.trade("first", 10)
	s.grow("purged")
	s.verify(v)
	require.NotContains(t, s.logs.String(), "level=WARN")
}

func TestThroughAnOutageFinishedSalesAreServedAndLagsGoOn(t *testing.T) {
	t.Parallel()
	server := sharedPostgres(t)
	url := server.Database(t)
	viewsLink, logLink := proxy.Start(t, server.Address), proxy.Start(t, server.Address)
	s := newSite(t, strings.Replace(url, server.Address, viewsLink.Address, 1))
	s.store = s.openPostgresLog(url)
	s.config.Store = s.openPostgresLog(strings.Replace(url, server.Address, logLink.Address, 1))
	for _, sale := range []string{"read", "changed", "purged"} {
		s.name(sale, "")
		s.grow(sale)
	}
	s.purge("purged")
	v := s.start()
	s.settle(v)
	require.NoError(t, v.Close())
	metrics := prometheus.NewPedanticRegistry()
	s.config.Metrics = metrics
	v = s.start()
	s.settle(v)
	expectRising := func(names ...string) {
		before, after := gauges(t, metrics), gauges(t, metrics)
		for _, name := range names {
			require.Positive(t, before[name], name)
			require.Greater(t, after[name], before[name], name)
		}
	}

	viewsLink.Cut()
	awaitError(t, "does not answer", v.dbFailure.Err)
	expectRising("lag orders", "lag stock_table")
	s.grow("changed")
	requireSold(t, v, "read", 1)
	requireSold(t, v, "changed", 2)
	for sale, code := range map[string]pb.Refusal_Code{"purged": pb.Refusal_gone, "unknown": pb.Refusal_not_found} {
		_, err := v.Stock(t.Context(), sale)
		requireRefusal(t, code, err)
	}
	viewsLink.Heal()
	s.settle(v)
	rig.Await(t, "health", v.Health)

	logLink.Stall()
	expectRising("lag orders", "lag stock_table", "lag stock")
	logLink.Heal()
}

func TestUnitsAreMeasuredForTheSalesThatChangedLast(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	metrics := prometheus.NewPedanticRegistry()
	s.config.Metrics = metrics
	for i := range measuredSales + 5 {
		s.create(fmt.Sprint("s", i), 1)
	}
	v := s.start()
	s.settle(v)
	s.buy("s0", &pb.Purchase{UserId: "ada", Quantity: 2})
	s.buy("s0", &pb.Purchase{UserId: "bob", Quantity: 3, Confirm: true})
	s.flush()
	s.settle(v)
	units := gauges(t, metrics)
	maps.DeleteFunc(units, func(name string, _ float64) bool { return !strings.HasPrefix(name, "units") })
	require.Len(t, units, 3*measuredSales)
	require.Subset(t, units, map[string]float64{"units s0 held": 2, "units s0 sold": 3, "units s0 remaining": 100_000_001 - 5})
}
