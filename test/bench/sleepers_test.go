package bench

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/wait"
)

var (
	sleepingSales = flag.Int("sleeping", 3000, "the sales of IdleLists and HoldsEndTogether")
	holdsEndIn    = flag.Duration("holds-end-in", 40*time.Second, "when the holds of HoldsEndTogether end, which must leave time to make them")
)

// stopAll ends the nodes in order, so that they save their checkpoints.
func (s *stack) stopAll(b *testing.B) {
	s.awaitOrders(b)
	for _, node := range s.nodes {
		node.Signal(syscall.SIGTERM)
		require.Zero(b, node.Wait())
	}
}

// idleShare is the percentage of a core that the nodes take while nobody calls.
func (s *stack) idleShare(b *testing.B) float64 {
	span := time.Duration(lasting(5)) * time.Second
	wait.For(b.Context(), span/2)
	before := s.cpuTime(b)
	wait.For(b.Context(), span)
	return 100 * (s.cpuTime(b) - before).Seconds() / span.Seconds()
}

// BenchmarkIdleLists has sales that are sold out, with one entry each.
func BenchmarkIdleLists(b *testing.B) {
	var items []client.Item
	for n := range 24 {
		items = append(items, client.Item{ID: itemID(n), Stock: int64(n) * 100})
	}
	for _, c := range []struct {
		name string
		// The sale is created with terms. It gets the patch before before the entry, and after after it.
		terms         client.Terms
		before, after func() client.Patch
	}{
		{name: "from the start", terms: client.Terms{WaitingList: true}},
		{name: "by PATCH", before: func() client.Patch { return client.Patch{WaitingList: new(true)} }},
		{
			name: "by a draw", terms: client.Terms{StartsAt: time.Now().AddDate(0, 0, 1)},
			before: func() client.Patch {
				return client.Patch{DrawOpensAt: &client.Moment{At: time.Now().Add(-time.Minute)}}
			},
			after: func() client.Patch { return client.Patch{StartsAt: &client.Moment{At: time.Now().Add(time.Second)}} },
		},
		{name: "24 items", terms: client.Terms{WaitingList: true, Items: items}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, sales := embedded(b), crowd{sales: *sleepingSales}
			patchAll := func(patch func() client.Patch) {
				if patch != nil {
					forEachSale(b, sales, func(_ int, id string) error {
						_, err := s.api.ChangeTerms(b.Context(), id, patch())
						return err
					})
				}
			}
			s.open(b, sales, c.terms)
			patchAll(c.before)
			entry := client.Purchase{UserID: "entrant", Wait: true}
			if c.terms.Items != nil {
				entry.Item = itemID(0)
			}
			forEachSale(b, sales, func(_ int, id string) error {
				_, _, err := s.api.Reserve(b.Context(), id, entry)
				return err
			})
			patchAll(c.after)
			require.EqualValues(b, sales.sales, s.waitingIn(b, sales))
			awake := s.idleShare(b)
			s.stopAll(b)
			f := s.startWithOverdueHold(b)
			s.nodes[0].Restart(b)
			fmt.Printf("\n%s: %.1f%% of a core, and %.1f%% after a restart (target: under 5); ready after %.0f ms, an overdue hold released after %.0f ms, %.0f MiB\n",
				c.name, awake, s.idleShare(b), f[untilReady], f[untilReleased], f[resident])
			b.SkipNow() // Otherwise testing would repeat it.
		})
	}
}

func (s *stack) waitingIn(b *testing.B, sales crowd) (entries int64) {
	_, err := s.probeStock(b.Context())
	require.NoError(b, err)
	for _, id := range sales.saleIDs() {
		stock, err := s.api.Stock(b.Context(), id)
		require.NoError(b, err)
		entries += stock.Waiting
	}
	return entries
}

// BenchmarkHoldsEndTogether has a hold in each segment of each sale, and restarts the node before they all end.
func BenchmarkHoldsEndTogether(b *testing.B) {
	for name, kind := range map[string]stores{"embedded": embeddedStores, "postgres": onPostgres} {
		b.Run(name, func(b *testing.B) {
			// The flag gives every hold the same end, to the microsecond.
			end := time.Now().Add(*holdsEndIn).Truncate(time.Second)
			s, sales := kind.serve(b, current(b), "--keep-holds-until", end.Format(time.RFC3339)), crowd{sales: *sleepingSales}
			var purchases []client.Purchase
			for _, user := range buyerForEachSegment() {
				purchases = append(purchases, client.Purchase{UserID: user})
			}
			forEachSale(b, sales, func(_ int, id string) error {
				_, _, err := s.api.CreateSale(b.Context(), id, client.Terms{Stock: 10, HoldSeconds: 1})
				if err == nil {
					_, err = s.api.ReserveBatch(b.Context(), id, purchases)
				}
				return err
			})
			wait.For(b.Context(), 2*time.Second)
			s.stopAll(b)
			s.nodes[0].Restart(b)
			holds, notice := sales.sales*len(purchases), time.Until(end)
			require.Positive(b, notice, "raise -holds-end-in")
			wait.For(b.Context(), notice)
			last := s.awaitAppended(b, holds).Sub(end)
			require.Zero(b, s.taken(b, sales).Held)
			fmt.Printf("\n%s: %d holds end %.0f s after a restart; the last release is in the log %.2f s later (target: 1 or less), %d MiB\n",
				name, holds, notice.Seconds(), last.Seconds(), s.nodes[0].PeakResident(b)>>20)
			b.SkipNow() // Otherwise testing would repeat it.
		})
	}
}

// awaitAppended returns when so many of the node's events were first seen to be durable.
func (s *stack) awaitAppended(b *testing.B, count int) time.Time {
	require.True(b, wait.Until(b.Context(), 50*time.Millisecond, func() bool { return s.metrics(b)("flashsale_append_batch_events_sum") >= float64(count) }))
	return time.Now()
}
