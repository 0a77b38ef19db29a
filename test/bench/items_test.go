package bench

import (
	"fmt"
	"log/slog"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/node"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
)

const liveHeap figure = "live bytes a reservation"

// itemID is also in crowd.lua.
func itemID(n int) string {
	return fmt.Sprint("size-", n)
}

// termsWith has plenty of each of so many items, or of one unnamed item.
func termsWith(items int) client.Terms {
	terms := client.Terms{PerUserLimit: new(int64(3))}
	if items == 0 {
		terms.Stock = plenty
	}
	for n := range items {
		terms.Items = append(terms.Items, client.Item{ID: itemID(n), Stock: plenty / 2 / int64(items)})
	}
	if items > 0 {
		terms.Items[0].Stock += plenty / 2 // The whole crowd may want it.
	}
	return terms
}

// The buyers want the same item, or are spread evenly over all of them. A cart counts as one sale.
func BenchmarkItems(b *testing.B) {
	buying := func(name string, listed int, c crowd) entrant {
		return entrant{name, func(b *testing.B) figures {
			s := embedded(b)
			f := s.sell(b, c, termsWith(listed))
			report, err := s.api.Audit(b.Context(), "s0")
			require.NoError(b, err)
			require.Equal(b, report.Reservations*int64(max(c.lines, 1)), report.Held)
			return f
		}}
	}
	plain := buying("a plain sale", 0, crowd{})
	hot := buying(fmt.Sprint("the same item out of ", domain.MaxItems), domain.MaxItems, crowd{items: 1, lines: 1})
	one := buying(fmt.Sprint("any item out of ", domain.MaxItems), domain.MaxItems, crowd{items: domain.MaxItems, lines: 1})
	carts := buying("carts of three", domain.MaxItems, crowd{items: domain.MaxItems, lines: 3})
	r := race(b, plain, hot, one, carts)
	r.ratio(soldRate, hot.name, plain.name, "0.9 or more")
	r.ratio(soldRate, one.name, plain.name, "0.9 or more")
	r.ratio(soldRate, carts.name, plain.name, "0.8 or more")
}

func BenchmarkCartLineMemory(b *testing.B) {
	holding := func(name string, items int) entrant {
		return entrant{name, func(b *testing.B) figures { return figures{liveHeap: embedded(b).weighHolds(b, *segmentSize, items)} }}
	}
	plain, lined := holding("a plain reservation", 0), holding("a reservation with one line", domain.MaxItems)
	r := race(b, plain, lined)
	if without, with := r.median(plain.name, liveHeap), r.median(lined.name, liveHeap); without != 0 && with != 0 {
		fmt.Printf("%s, with one line less without: %.1f (target: 16 or less)\n", liveHeap, with-without)
	}
}

// inProcess runs the node in this process, where a collection can be forced.
func inProcess(b *testing.B) *stack {
	running, err := node.Start(b.Context(), node.Config{Listen: "127.0.0.1:0", Data: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, running.Close()) })
	return stackAt(b, running.URL())
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // A sync.Pool outlasts one collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
