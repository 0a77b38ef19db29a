package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/gateway/client"
	"flashsale/internal/wait"
)

var retainedSales = flag.Int("retained", 15_000, "the finished sales of Retain")

const (
	untilReady    figure = "ready after, ms"
	untilReleased figure = "overdue hold released after, ms"
)

// removedMessage is what a node logs when it has carried out a purge.
const removedMessage = "removed the events of a purged sale"

// finishSales sells out and ends so many sales of 100 units.
func (s *stack) finishSales(b *testing.B, sales int64) {
	const units = 100
	var next atomic.Int64
	var shops errgroup.Group
	for range 32 {
		shops.Go(func() (err error) {
			for n := next.Add(1); n <= sales && err == nil; n = next.Add(1) {
				id, purchases := fmt.Sprint("past-", n), make([]client.Purchase, units)
				for i := range purchases {
					purchases[i] = client.Purchase{UserID: entrantID(n*units + int64(i)), Confirm: true}
				}
				if _, _, err = s.api.CreateSale(b.Context(), id, client.Terms{Stock: units, Segments: 1}); err == nil {
					_, err = s.api.ReserveBatch(b.Context(), id, purchases)
				}
				if err == nil {
					_, err = s.api.End(b.Context(), id)
				}
			}
			return err
		})
	}
	require.NoError(b, shops.Wait())
}

// finishOneSale sells so many units of s0 outright, and ends it.
func (s *stack) finishOneSale(b *testing.B, reservations int64) {
	s.create(b, "s0", client.Terms{Stock: reservations})
	s.inBatches(b, "s0", reservations, "confirmed", func(body []byte, n int64) []byte {
		return fmt.Appendf(body, `"user_id":"%016x","idempotency_key":"%036[1]x","confirm":true`, scattered(n))
	})
	_, err := s.api.End(b.Context(), "s0")
	require.NoError(b, err)
}

// startWithOverdueHold kills the node with a hold open, and starts it once that has ended.
func (s *stack) startWithOverdueHold(b *testing.B) figures {
	node, id := s.nodes[0], fmt.Sprint("live-", rand.Uint32())
	node.Restart(b)
	_, _, err := s.api.CreateSale(b.Context(), id, client.Terms{Stock: 1, HoldSeconds: 1})
	require.NoError(b, err)
	hold, _, err := s.api.Reserve(b.Context(), id, client.Purchase{UserID: "sleeper"})
	require.NoError(b, err)
	node.Kill()
	wait.For(b.Context(), time.Until(hold.ExpiresAt.Add(time.Second/2)))

	began := time.Now()
	node.Launch(b)
	// The stock view wakes no actor.
	since := func(done func() bool) float64 {
		awaitClosely(b, node, done)
		return time.Since(began).Seconds() * 1000
	}
	f := figures{untilReady: since(func() bool { return s.api.Ready(b.Context()) == nil })}
	f[untilReleased] = since(func() bool {
		stock, err := s.api.Stock(b.Context(), id)
		return err == nil && stock.Remaining == 1
	})
	wait.For(b.Context(), time.Second) // Whatever a start leaves to the background counts too.
	f[resident] = float64(node.PeakResident(b)) / (1 << 20)
	node.Kill()
	return f
}

func BenchmarkHistory(b *testing.B) {
	after := func(name string, fill func(*stack)) entrant {
		s := embedded(b)
		fill(s)
		s.stopAll(b)
		return entrant{name, s.startWithOverdueHold}
	}
	entrants := []entrant{
		after("2,000 sales", func(s *stack) { s.finishSales(b, 2000) }),
		after("20,000 sales", func(s *stack) { s.finishSales(b, 20_000) }),
		after("one sale of 200,000", func(s *stack) { s.finishOneSale(b, million/5) }),
		after("one sale of 2 million", func(s *stack) { s.finishOneSale(b, 2*million) }),
	}
	r := race(b, entrants...)
	for _, f := range []figure{untilReady, untilReleased, resident} {
		r.ratio(f, entrants[1].name, entrants[0].name, "under 1.3")
		r.ratio(f, entrants[3].name, entrants[2].name, "under 1.3")
	}
}

// BenchmarkPurge has a second node with the same history and no purge, so that the two rates are measured in turn.
func BenchmarkPurge(b *testing.B) {
	purging, quiet := embedded(b), embedded(b)
	for _, s := range []*stack{purging, quiet} {
		s.finishOneSale(b, million)
		s.create(b, "other0", client.Terms{Stock: plenty})
		s.awaitOrders(b)
	}
	// The node that is not measured stands still, and so does its purge.
	rate := func(s, other *stack) float64 {
		other.nodes[0].Signal(syscall.SIGSTOP)
		defer other.nodes[0].Signal(syscall.SIGCONT)
		c := crowd{seconds: 2, salePrefix: "other"}
		return c.figures(c.rush(b, s.urls()...))[soldRate]
	}
	require.NoError(b, purging.api.Purge(b.Context(), "s0"))
	var with, without float64
	turns := 0
	for ; turns < *rounds && (turns == 0 || purging.purgeIsPending(b)); turns++ {
		with, without = with+rate(purging, quiet), without+rate(quiet, purging)
	}
	fmt.Printf("\nanother sale, during a purge of a million over without: %.2f, in %d turns (target: 0.8 or more)\n", with/without, turns)
	quiet.nodes[0].Kill()
	unfinished := purging.purgeIsPending(b)
	purging.nodes[0].Restart(b)
	began := time.Now()
	require.True(b, wait.Until(b.Context(), time.Second, func() bool { return time.Since(began) > time.Second && !purging.purgeIsPending(b) }))
	feed, err := purging.api.Events(b.Context(), client.EventQuery{SaleID: "s0"})
	require.NoError(b, err)
	require.Len(b, feed, 1)
	fmt.Printf("killed while unfinished: %t; finished %.1f s after the restart\n", unfinished, time.Since(began).Seconds())
	output, err := current(b).Command(b, "audit", "--url", purging.nodes[0].URL).CombinedOutput()
	require.NoError(b, err, "%s", output)
}

func (s *stack) purgeIsPending(b *testing.B) bool {
	return s.metrics(b)("flashsale_purges_pending") != 0
}

// BenchmarkRetain turns --retain on over many finished sales, each with ten segments and one order.
func BenchmarkRetain(b *testing.B) {
	s, sales := embedded(b), crowd{sales: *retainedSales}
	forEachSale(b, sales, func(_ int, id string) error {
		_, _, err := s.api.CreateSale(b.Context(), id, client.Terms{Stock: 10})
		if err == nil {
			_, _, err = s.api.Reserve(b.Context(), id, client.Purchase{UserID: "buyer", Confirm: true})
		}
		if err == nil {
			_, err = s.api.End(b.Context(), id)
		}
		return err
	})
	s.stopAll(b)
	node := s.nodes[0]
	node.AddFlags("--retain", "1s")
	node.Restart(b)
	began := time.Now()
	for removed := 0; removed < sales.sales && time.Since(began) < time.Duration(lasting(600))*time.Second; {
		wait.For(b.Context(), 5*time.Second)
		output := node.Output()
		removed = strings.Count(output, removedMessage)
		fmt.Printf("%3.0f s: %d purged, %d removed, at most %d MiB resident\n",
			time.Since(began).Seconds(), strings.Count(output, "purged a sale for --retain"), removed, node.PeakResident(b)>>20)
	}
	b.SkipNow() // Otherwise testing would repeat it.
}
