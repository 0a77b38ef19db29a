package actors

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/esdbdouble"
)

// deafStore follows nothing, so its node never hears that what it remembers is stale, and makes no calls of its own.
type deafStore struct{ *esdb.Store }

func (deafStore) Follow(ctx context.Context, _ events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		<-ctx.Done()
		yield(nil, ctx.Err())
	}
}

func startDeaf(t *testing.T, double *esdbdouble.Double) *Engine {
	store, err := esdb.Open(t.Context(), double.URL())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return start(t, Config{Store: deafStore{store}})
}

// buyerAt is the nth buyer whose home is a segment of a sale that has two.
func buyerAt(segment, nth int) string {
	for i := 0; ; i++ {
		if user := fmt.Sprint("buyer-", i); rules.HomeSegment(user, 2) == segment {
			if nth--; nth < 0 {
				return user
			}
		}
	}
}

func twoSegments(stock int64) *pb.Terms {
	return &pb.Terms{Stock: stock, Segments: 2, HoldSeconds: 3600}
}

func TestAFirstPurchaseOnEventStoreDBTakesFewCalls(t *testing.T) {
	double := esdbdouble.Start(t)
	e := startDeaf(t, double)
	create(t, e, twoSegments(10))

	for segment, rounds := range [][][]string{
		{{"sale-s"}, {"segment-s.0"}, {"sale-s", "$$segment-s.0"}},
		{{"segment-s.1"}, {"sale-s", "$$segment-s.1"}},
	} {
		left, appends := expectReads(t, double, rounds), double.Appends()
		require.Nil(t, buy(t, e, buyerAt(segment, 0)).GetRefusal())
		require.Empty(t, left())
		require.Equal(t, 1, double.Appends()-appends)
	}
	expectReads(t, double, nil)
	require.Nil(t, buy(t, e, buyerAt(1, 1)).GetRefusal())
}

// expectReads allows only these reads of a sale's streams, and answers none of a round until all of it have arrived.
func expectReads(t *testing.T, double *esdbdouble.Double, rounds [][]string) (left func() [][]string) {
	var mutex sync.Mutex
	var arrived []string
	complete := make(chan struct{})
	double.OnRead(func(stream string) {
		if stream == "$all" || stream == "flashsale-checkpoint.agenda" { // A new connection, or the scheduler's start.
			return
		}
		mutex.Lock()
		round := complete
		if arrived = append(arrived, stream); !assert.NotEmpty(t, rounds, "a read of %s", stream) {
			mutex.Unlock()
			return
		}
		if len(arrived) == len(rounds[0]) {
			assert.ElementsMatch(t, rounds[0], arrived)
			close(round)
			rounds, arrived, complete = rounds[1:], nil, make(chan struct{})
		}
		mutex.Unlock()
		select {
		case <-round:
		case <-time.After(5 * time.Second):
			assert.Fail(t, "a read had a round trip to itself", stream)
		}
	})
	return func() [][]string {
		mutex.Lock()
		defer mutex.Unlock()
		return rounds
	}
}

func TestARememberedSaleSellsNothingThatTheLogHasLostOrSold(t *testing.T) {
	const segment = "segment-s.1"
	type site struct {
		*esdbdouble.Double
		other   *Engine
		restore func(testing.TB)
	}
	sell := func(t *testing.T, s site) { require.Nil(t, buy(t, s.other, buyerAt(1, 0)).GetRefusal()) }
	createAnew := func(t *testing.T, s site, stock int64) site {
		s.restore(t)
		s.other = startDeaf(t, s.Double)
		create(t, s.other, twoSegments(stock))
		return s
	}
	for name, c := range map[string]struct {
		change func(*testing.T, site)
		want   pb.Refusal_Code
	}{
		"its segment deleted": {func(t *testing.T, s site) { sell(t, s); s.SoftDelete(segment) }, pb.Refusal_log_damaged},
		"its segment truncated": {func(t *testing.T, s site) {
			sell(t, s)
			s.SetMetadata(segment, esdbdouble.Metadata{TruncateBefore: 1})
		}, pb.Refusal_log_damaged},
		"its own stream deleted": {func(_ *testing.T, s site) { s.SoftDelete("sale-s") }, pb.Refusal_log_damaged},
		"purged": {func(t *testing.T, s site) {
			log := storetest.On(t, s.other.store)
			log.Remove(log.Purge("s", 2))
		}, pb.Refusal_gone},
		"created anew with less": {func(t *testing.T, s site) {
			require.Nil(t, buy(t, createAnew(t, s, 1).other, buyerAt(0, 0)).GetRefusal())
		}, pb.Refusal_sold_out},
		"created anew and sold out": {func(t *testing.T, s site) {
			s = createAnew(t, s, 2)
			require.Nil(t, buy(t, s.other, buyerAt(0, 0)).GetRefusal())
			sell(t, s)
		}, pb.Refusal_sold_out},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			double := esdbdouble.Start(t)
			s := site{double, startDeaf(t, double), double.Backup()}
			stale := startDeaf(t, double)
			create(t, s.other, twoSegments(100))
			_, refusal := stale.catalog.segmentsOf("s")
			require.Nil(t, refusal)
			c.change(t, s)

			await(t, "a lasting answer", func() bool {
				refusal = buy(t, stale, buyerAt(1, 1)).GetRefusal()
				return !refusal.Transient()
			})
			require.Equal(t, c.want, refusal.GetCode(), "%v", refusal)
			logged, err := storetest.Collect(events.ReadAll(t.Context(), stale.store.(deafStore).Store, events.Position{}))
			require.NoError(t, err)
			for _, e := range logged {
				if reserved, ok := e.Payload.(*pb.StockReserved); ok {
					require.NotEqual(t, buyerAt(1, 1), reserved.GetUserId())
				}
			}
		})
	}
}
