package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/bench/rival"
	"flashsale/test/rig/pgrig"
)

func ours(name string, kind stores, c crowd, segments int) entrant {
	return entrant{name, func(b *testing.B) figures {
		return kind.serve(b, current(b)).sell(b, c, client.Terms{Stock: plenty, Segments: segments})
	}}
}

// The hot sale on each store, beside the ceiling and Redis behind either front.
func BenchmarkHotSale(b *testing.B) {
	var c crowd
	inRedis := func(b *testing.B) rival.Design { return luaWith(b, c, client.Terms{Stock: plenty}) }
	lua, looped := theirs("Redis Lua", rival.Front{}, c, inRedis), theirs("Redis Lua, our event loop", rival.Front{EventLoop: true}, c, inRedis)
	alone := ours("flashsale, embedded", embeddedStores, c, 0)
	shared, three := ours("flashsale, Postgres", onPostgres, c, 0), ours("flashsale, three nodes", threeNodes, c, 0)
	r := race(b, ceiling(c), alone, looped, lua, shared, three)
	r.ratio(soldRate, alone.name, lua.name, "1.5 or more")
	r.ratio(soldRate, alone.name, looped.name, "none")
	r.ratio(soldRate, three.name, shared.name, "0.75 or more")
}

// These designs are so far behind that short runs will do.
func BenchmarkLocks(b *testing.B) {
	c := crowd{seconds: 3}
	tryLock := func(name string, segments int) entrant {
		return theirs(name, rival.Front{}, c, func(b *testing.B) rival.Design { return rival.RedisTryLock(b, plenty, segments) })
	}
	shared, rowLock := ours("flashsale, Postgres", onPostgres, c, 0), postgres("Postgres, FOR UPDATE", c, rival.RowLock)
	race(b, shared, postgres("Postgres, one statement", c, rival.OneStatement), rowLock,
		postgres("Postgres, version column", c, rival.VersionColumn), postgres("Postgres, no lock (oversells)", c, rival.NoLock),
		tryLock("Redis try-lock, 10 segments", 10), tryLock("Redis try-lock, 1 segment", 1),
	).ratio(soldRate, shared.name, rowLock.name, "8 or more")
}

func BenchmarkOversellWithoutALock(b *testing.B) {
	const stock = 500
	design := rival.Postgres(b, pgrig.Start(b, pgrig.Durable()).Database(b), stock, rival.NoLock)
	crowd{seconds: 5}.rush(b, rival.Serve(b, design))
	orders, err := design.Orders(b.Context())
	require.NoError(b, err)
	fmt.Printf("\nPostgres with no lock sold %d units of %d\n", orders, stock)
}

func withoutWrites(b *testing.B, name string, c crowd) {
	alone := entrant{name, func(b *testing.B) figures {
		s := embedded(b)
		s.create(b, "s0", client.Terms{Stock: 100})
		crowd{seconds: 1, connections: 50}.rush(b, s.urls()...)
		s.awaitOrders(b)
		before := s.position(b)
		t := c.rush(b, s.urls()...)
		written, err := s.api.Events(b.Context(), client.EventQuery{After: before})
		require.NoError(b, err)
		require.LessOrEqual(b, len(written), c.seconds+2, "the log has grown by more than a count of refusals each second")
		for _, e := range written {
			require.Equal(b, "RefusalsCounted", e.Type())
		}
		require.EqualValues(b, 100, s.audit(b).Reservations)
		if c.readsStock {
			require.Zero(b, t.Refused)
		} else {
			activity, err := s.api.Activity(b.Context(), "s0")
			require.NoError(b, err)
			require.GreaterOrEqual(b, activity.Refused["sold_out"], t.Requests)
		}
		return c.figures(t)
	}}
	nothing := ceiling(c)
	race(b, nothing, alone).ratio(answerRate, alone.name, nothing.name, "0.95 or more")
}

func BenchmarkSoldOut(b *testing.B) {
	withoutWrites(b, "flashsale, sold out", crowd{seconds: lasting(5)})
}

func BenchmarkStockReads(b *testing.B) {
	withoutWrites(b, "flashsale, stock reads", crowd{seconds: lasting(5), readsStock: true})
}

// The run is short, so that the requests around the last units are well over 1% of it.
func BenchmarkSellingOut(b *testing.B) {
	c := crowd{seconds: 2, largest: 5}
	withStock := func(name string, stock int64) entrant {
		return entrant{name, func(b *testing.B) figures {
			s := embedded(b)
			f := s.sell(b, c, client.Terms{Stock: stock, PerUserLimit: new(int64(5))})
			left, err := s.api.Stock(b.Context(), "s0")
			require.NoError(b, err)
			require.Equal(b, stock == plenty, left.Remaining > 0)
			return f
		}}
	}
	steady, last := withStock("steady", plenty), withStock("selling out", 90_000)
	race(b, steady, last).ratio(p99, last.name, steady.name, "2 or less")
}

func BenchmarkSegments(b *testing.B) {
	c := crowd{seconds: lasting(5)}
	race(b, ours("1 segment", embeddedStores, c, 1), ours("10 segments", embeddedStores, c, 10), ours("64 segments", embeddedStores, c, 64))
}
