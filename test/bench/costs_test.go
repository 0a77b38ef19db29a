package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/wait"
	"flashsale/test/rig"
)

var segmentSize = flag.Int64("size", million, "the reservations in the costs of Targets; a purge has a fifth of them")

const (
	untilLoaded figure = "loaded after, ms"
	untilPurged figure = "purged after, ms"
)

// compareCosts runs the rows that have no crowd. None may be worse than the release.
func compareCosts(b *testing.B) {
	filled := fullSegments(b.TempDir())
	for _, cost := range []struct {
		name    string
		figure  figure
		rounds  int
		measure func(*testing.B, rig.Program) float64
	}{
		{"costs/start-up", untilReady, *rounds, filled.timeStart},
		{"costs/load-segment", untilLoaded, *rounds, filled.timeLoad},
		{"costs/purge", untilPurged, *rounds, timePurge},
		{"costs/memory", liveHeap, 1, weighReservation}, // The machine's moods do not change it.
	} {
		of := func(name string, p func(*testing.B) rig.Program) entrant {
			return entrant{name, func(b *testing.B) figures { return figures{cost.figure: cost.measure(b, p(b))} }}
		}
		b.Run(cost.name, func(b *testing.B) {
			compare(b, cost.rounds, figures{cost.figure: 1}, of(currentName, current), of(releaseName, release))
		})
	}
}

// fullSegments is a folder with a data folder for each program, filled at its first use: 500 finished sales, and s0
// with all its holds in one segment.
type fullSegments string

func (f fullSegments) node(b *testing.B, p rig.Program) (*rig.Node, *client.Client) {
	data := filepath.Join(string(f), strings.ReplaceAll(string(p), "/", "_"))
	if _, err := os.Stat(data); err != nil {
		s := newStack(b, p.Serve(b, "--data", data))
		s.finishSales(b, 500)
		s.create(b, "s0", client.Terms{Stock: plenty, Segments: 1})
		s.inBatches(b, "s0", *segmentSize, "held", func(body []byte, n int64) []byte {
			return fmt.Appendf(body, `"user_id":"%016x","idempotency_key":"%036[1]x"`, scattered(n))
		})
		s.awaitOrders(b)
		s.nodes[0].Signal(syscall.SIGTERM)
		require.Zero(b, s.nodes[0].Wait())
	}
	node := p.Node(b, "--data", data)
	api := client.New(node.URL, "")
	b.Cleanup(api.Close)
	return node, api
}

// timeStart is the median of several starts, since one is over in moments.
func (f fullSegments) timeStart(b *testing.B, p rig.Program) float64 {
	node, api := f.node(b, p)
	starts := make([]time.Duration, 5)
	for i := range starts {
		began := time.Now()
		node.Launch(b)
		awaitClosely(b, node, func() bool { return api.Ready(b.Context()) == nil })
		starts[i] = time.Since(began)
		rig.Await(b, "the stock view", func() error {
			stock, err := api.Stock(b.Context(), "s0")
			if err == nil && stock.Held != *segmentSize {
				err = fmt.Errorf("it has %d holds", stock.Held)
			}
			return err
		})
		node.Kill()
	}
	return medianMillis(starts)
}

// timeLoad runs from the start of a node until it replays the segment's last purchase.
func (f fullSegments) timeLoad(b *testing.B, p rig.Program) float64 {
	node, api := f.node(b, p)
	last := client.Purchase{UserID: entrantID(*segmentSize - 1), IdempotencyKey: fmt.Sprintf("%036x", scattered(*segmentSize-1))}
	began := time.Now()
	node.Launch(b)
	awaitClosely(b, node, func() bool { return api.Ready(b.Context()) == nil })
	awaitClosely(b, node, func() bool {
		_, replayed, err := api.Reserve(b.Context(), "s0", last)
		require.True(b, replayed || client.Transient(err), "the purchase was not replayed: %v", err)
		return replayed
	})
	return time.Since(began).Seconds() * 1000
}

// timePurge runs until the sale has left both the log and the order table.
func timePurge(b *testing.B, p rig.Program) float64 {
	s := embeddedStores.serve(b, p)
	s.finishOneSale(b, *segmentSize/5)
	s.awaitOrders(b)
	require.Equal(b, *segmentSize/5, s.taken(b, crowd{}).Sold)
	require.NoError(b, s.api.Purge(b.Context(), "s0")) // This waits out the first second after the end.
	began := time.Now()
	rig.Await(b, "the purge", func() error {
		removed := strings.Contains(s.nodes[0].Output(), removedMessage) // The release's metrics may not show the purge yet.
		if pending := s.metrics(b); !removed || pending("flashsale_purges_pending")+pending("flashsale_views_purges_pending") > 0 {
			return fmt.Errorf("it is pending after %s", time.Since(began))
		}
		return nil
	})
	took := time.Since(began)
	left, err := s.api.Events(b.Context(), client.EventQuery{SaleID: "s0"})
	require.NoError(b, err)
	require.Equal(b, 1, len(left), "only its SalePurged may stay")
	return took.Seconds() * 1000
}

func weighReservation(b *testing.B, p rig.Program) float64 {
	return embeddedStores.serve(b, p).weighHolds(b, *segmentSize, 0)
}

// weighHolds is the live heap for a hold. Only the second half counts, so that buffers and caches are full before.
func (s *stack) weighHolds(b *testing.B, holds int64, items int) float64 {
	s.create(b, "s0", termsWith(items))
	half := holds / 2
	var live [2]float64
	for i := range live {
		s.sellInBatches(b, half, items)
		s.awaitOrders(b)
		s.api.Close()
		live[i] = s.heapAfterCollection(b)
	}
	require.Equal(b, 2*half, s.taken(b, crowd{}).Held)
	return (live[1] - live[0]) / float64(half)
}

// heapAfterCollection reads the metrics until the garbage of that has caused two collections: a sync.Pool outlasts one.
func (s *stack) heapAfterCollection(b *testing.B) float64 {
	const collections = "go_gc_duration_seconds_count"
	for before := s.metrics(b)(collections); ; {
		if now := s.metrics(b); now(collections) >= before+2 {
			// The heap's goal follows from what was found live. Its size would count garbage that is yet to be swept.
			return now("go_memstats_next_gc_bytes") / (1 + now("go_gc_gogc_percent")/100)
		}
	}
}

// metrics reads them once, and returns a way to look up those without labels.
func (s *stack) metrics(b *testing.B) func(name string) float64 {
	text, err := s.api.Metrics(b.Context())
	require.NoError(b, err)
	return func(name string) float64 {
		_, rest, _ := strings.Cut(text, "\n"+name+" ")
		line, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(line, 64)
		require.NoError(b, err, name)
		return value
	}
}

// awaitClosely polls often enough to time what it waits for.
func awaitClosely(b *testing.B, node *rig.Node, done func() bool) {
	deadline := time.Now().Add(2 * time.Minute)
	require.True(b, wait.Until(b.Context(), time.Millisecond, func() bool {
		require.False(b, node.Exited(), "the node exited")
		require.True(b, time.Now().Before(deadline), "the node takes too long")
		return done()
	}))
}
