package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/gateway/client"
	"flashsale/internal/wait"
)

var lineEntries = flag.Int64("entries", million, "the entries of the line, from 20,000 up")

// shortLine is how many entries still wait after the draw that the long line is compared with.
const shortLine = 10_000

func BenchmarkLine(b *testing.B) {
	require.GreaterOrEqual(b, *lineEntries, int64(dropUnits+shortLine), "-entries")
	raceEntering(b, *lineEntries/4)
	b.Run("drop", func(b *testing.B) { timeDrop(b, *lineEntries) })
	b.Run("memory", func(b *testing.B) { weighEntries(b, *lineEntries) })
}

func raceEntering(b *testing.B, count int64) {
	asking := func(name string, terms client.Terms, status string) entrant {
		return entrant{name, func(b *testing.B) figures {
			s := embedded(b)
			s.create(b, "s0", terms)
			began := time.Now()
			s.inBatches(b, "s0", count, status, entrantMembers(status == "waiting"))
			return figures{answerRate: float64(count) / time.Since(began).Seconds()}
		}}
	}
	buying := asking("purchases", client.Terms{Items: dropStock(plenty)}, "held")
	drawing := asking("entering a draw", dropTerms(), "waiting")
	queueing := asking("joining a waiting list", client.Terms{Items: dropStock(0), WaitingList: true}, "waiting")
	r := race(b, buying, drawing, queueing)
	r.ratio(answerRate, drawing.name, buying.name, "0.9 or more")
	r.ratio(answerRate, queueing.name, buying.name, "0.9 or more")
}

func timeDrop(b *testing.B, entries int64) {
	short := fillDrop(b, embedded(b), dropUnits+shortLine)
	short.schedule(b, 0)
	short.awaitWinners(b)
	short.rank(b)

	long := fillDrop(b, embedded(b), entries)
	long.create(b, "other", client.Terms{Stock: plenty})
	alone := long.meanwhile(b, func() { time.Sleep(3 * time.Second) })
	fmt.Printf("\nanother sale, beforehand: %s\n", alone)
	long.awaitOrders(b)
	startsAt := long.schedule(b, time.Second)
	time.Sleep(time.Until(startsAt))
	var drawing time.Duration
	other := long.meanwhile(b, func() { long.awaitWinners(b); drawing = time.Since(startsAt) })
	fmt.Printf("%d entries: every winner holds %.2f s after starts_at (target: 3 or less)\n", entries, drawing.Seconds())
	fmt.Printf("another sale, during the draw: %s\n", other.against(alone))
	other = long.meanwhile(b, func() { long.awaitRanks(b) })
	fmt.Printf("another sale, until ahead is known %.2f s after starts_at: %s\n", time.Since(startsAt).Seconds(), other.against(alone))
	long.rank(b)

	compareLines(b, "serving a freed unit", long, short, (*drop).serveNext)
	compareLines(b, "reading ahead", long, short, (*drop).readAhead)

	long.nodes[0].Kill()
	began := time.Now()
	long.nodes[0].Restart(b)
	long.serveNext(b)
	fmt.Printf("a freed unit is served %.2f s after kill -9 (target: 3 or less)\n", time.Since(began).Seconds())

	long.awaitOrders(b)
	began = time.Now()
	other = long.meanwhile(b, func() {
		_, err := long.api.End(b.Context(), "s0")
		require.NoError(b, err)
		long.awaitStock(b, func(stock client.Stock) bool { return stock.Waiting == 0 })
	})
	fmt.Printf("another sale, in the %.1f s that the line takes to end: %s\n", time.Since(began).Seconds(), other.against(alone))
	long.audit(b)
}

// compareLines takes a time on each line in turn.
func compareLines(b *testing.B, work string, long, short *drop, timed func(*drop, *testing.B) time.Duration) {
	const samples = 201
	var onLong, onShort []float64
	for range samples {
		onLong, onShort = append(onLong, timed(long, b).Seconds()*1000), append(onShort, timed(short, b).Seconds()*1000)
	}
	slices.Sort(onLong)
	slices.Sort(onShort)
	fmt.Printf("%s: median %.2f ms, longest %.1f ms; with %d entries, median %.2f ms; ratio %.2f (target: 2 or less)\n",
		work, onLong[samples/2], onLong[samples-1], shortLine, onShort[samples/2], onLong[samples/2]/onShort[samples/2])
}

// selling is how a sale did for a while.
type selling struct {
	perSecond float64
	longest   time.Duration
}

func (s selling) String() string {
	return fmt.Sprintf("%.0f sold/s, longest wait %.0f ms", s.perSecond, s.longest.Seconds()*1000)
}

func (s selling) against(alone selling) string {
	return fmt.Sprintf("%s; ratio %.2f (target: 0.5 or more)", s, s.perSecond/alone.perSecond)
}

// meanwhile buys from the sale "other" for as long as work lasts.
func (s *stack) meanwhile(b *testing.B, work func()) selling {
	const connections = 8
	var (
		buyers   errgroup.Group
		stopping atomic.Bool
		mutex    sync.Mutex
		sold     int
		longest  time.Duration
	)
	defer stopping.Store(true)
	began := time.Now()
	for range connections {
		buyers.Go(func() error {
			for more := true; more; more = !stopping.Load() {
				sent := time.Now()
				if _, _, err := s.api.Reserve(b.Context(), "other", client.Purchase{UserID: fmt.Sprint(rand.Uint64())}); err != nil {
					return err
				}
				mutex.Lock()
				sold, longest = sold+1, max(longest, time.Since(sent))
				mutex.Unlock()
			}
			return nil
		})
	}
	work()
	stopping.Store(true)
	require.NoError(b, buyers.Wait())
	return selling{float64(sold) / time.Since(began).Seconds(), longest}
}

func weighEntries(b *testing.B, entries int64) {
	const warmUp = 50_000
	s := inProcess(b)
	s.create(b, "other", client.Terms{Items: dropStock(plenty)})
	s.inBatches(b, "other", warmUp, "held", entrantMembers(false))
	weigh := func() float64 {
		s.awaitOrders(b)
		s.api.Close()
		return liveBytes() / float64(entries)
	}
	empty := weigh()
	d := fillDrop(b, s, entries)
	entered := weigh()
	d.schedule(b, 0)
	d.awaitWinners(b)
	d.rank(b)
	d.line = nil
	fmt.Printf("\nlive bytes for an entry: %.0f before the draw, %.0f after it (target: 300 or less)\n", entered-empty, weigh()-empty)
}

// BenchmarkQuantities has a waiting list in one segment, in which no two entries want the same number of units.
func BenchmarkQuantities(b *testing.B) {
	cpu := func(entries int64) (joining, ending float64) {
		s := embedded(b)
		s.create(b, "s0", client.Terms{WaitingList: true, Segments: 1, PerUserLimit: new(int64(0))})
		spent := func(work func()) float64 {
			before := s.cpuTime(b)
			work()
			s.awaitOrders(b)
			return (s.cpuTime(b) - before).Seconds()
		}
		joining = spent(func() {
			s.inBatches(b, "s0", entries, "waiting", func(body []byte, n int64) []byte {
				return fmt.Appendf(body, `"user_id":"%016x","wait":true,"quantity":%d`, scattered(n), 1+n*7919%entries)
			})
		})
		ending = spent(func() {
			_, err := s.api.End(b.Context(), "s0")
			require.NoError(b, err)
			require.True(b, wait.Until(b.Context(), 100*time.Millisecond, func() bool { return s.waitingIn(b, crowd{}) == 0 }))
		})
		s.nodes[0].Kill()
		return joining, ending
	}
	entries := min(*lineEntries, 300_000)
	shortJoining, shortEnding := cpu(entries / 10)
	joining, ending := cpu(entries)
	fmt.Printf("\n%d entries: %.2f s of CPU to join and %.2f s to end, which is %.1f and %.1f times that of a tenth (target: 13 or less)\n",
		entries, joining, ending, joining/shortJoining, ending/shortEnding)
	b.SkipNow() // Otherwise testing would repeat it.
}
