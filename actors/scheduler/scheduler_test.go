package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
)

// site is the embedded store under a Scheduler whose actors do nothing. It counts the Scheduler's work.
type site struct {
	events.Store
	t   *testing.T
	log *storetest.Log

	followed, reads, removalSteps atomic.Int64
	// lagging delays each page that is followed.
	lagging atomic.Bool

	woken sync.Map
	mu    sync.Mutex
	pokes map[events.Stream]int
}

// onSite runs a test on a fake clock.
func onSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(t.Context(), t.TempDir())
		require.NoError(t, err)
		test(t, &site{Store: store, t: t, log: storetest.On(t, store), pokes: map[events.Stream]int{}})
	})
}

func (s *site) Follow(ctx context.Context, after events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for page, err := range s.Store.Follow(ctx, after) {
			if s.followed.Add(int64(len(page))); s.lagging.Load() {
				time.Sleep(time.Second)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

func (s *site) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	s.reads.Add(1)
	return s.Store.ReadStream(ctx, stream, from)
}

func (s *site) RemoveSales(ctx context.Context, purges ...events.Purge) ([]events.Purge, error) {
	s.removalSteps.Add(1)
	return s.Store.RemoveSales(ctx, purges...)
}

func (s *site) config() Config {
	return Config{
		Store: s, Logger: slog.New(slog.DiscardHandler), Owns: func(events.Stream) bool { return true },
		Recovering: func() bool { return false }, Purged: func(events.Purge) {}, Notice: func(err error) { assert.NoError(s.t, err) },
		Awake: func(actor events.Stream) bool {
			_, woken := s.woken.Load(actor)
			return woken
		},
		Deliver: func(actor events.Stream, _ *pb.Request, answer func(*pb.Reply)) {
			s.woken.Store(actor, true)
			s.mu.Lock()
			s.pokes[actor]++
			s.mu.Unlock()
			answer(new(pb.Reply))
		},
	}
}

func (s *site) start() (stop func()) {
	stop = follow.Spawn(s.t.Context(), New(s.config()).Run)
	s.t.Cleanup(stop)
	return stop
}

// pokesWithin lets some time pass, and counts the pokes in it.
func (s *site) pokesWithin(span time.Duration) map[events.Stream]int {
	s.mu.Lock()
	clear(s.pokes)
	s.mu.Unlock()
	time.Sleep(span)
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.pokes)
}

func (s *site) append(stream events.Stream, payloads ...events.Payload) {
	s.appendAt(stream, time.Now(), payloads...)
}

func (s *site) appendAt(stream events.Stream, at time.Time, payloads ...events.Payload) {
	var batch []events.Event
	for _, payload := range payloads {
		batch = append(batch, events.New(payload, at))
	}
	head, err := s.Head(s.t.Context(), stream)
	require.NoError(s.t, err)
	require.NoError(s.t, events.Commit(s.t.Context(), s.Store, stream, head.Revision, batch, events.Guard{}))
}

// appendToMany begins a stream for each number, with commits that they share.
func (s *site) appendToMany(count int, each func(n int) (events.Stream, events.Payload)) {
	var appends sync.WaitGroup
	for n := range count {
		stream, payload := each(n)
		appends.Go(func() {
			batch := []events.Event{events.New(payload, time.Now())}
			assert.NoError(s.t, events.Commit(s.t.Context(), s.Store, stream, events.NoStream, batch, events.Guard{}))
		})
	}
	appends.Wait()
}

// changeTerms changes those of the sale s, which has one segment.
func (s *site) changeTerms(terms, change *pb.Terms) *pb.Terms {
	terms = proto.CloneOf(terms)
	proto.Merge(terms, change)
	terms.Version++
	s.append(events.SaleStream("s"), &pb.SaleTermsChanged{Terms: terms})
	s.append(events.SegmentStream("s", 0), &pb.TermsAdopted{Terms: terms})
	return terms
}

func in(span time.Duration) *timestamppb.Timestamp { return timestamppb.New(time.Now().Add(span)) }

func TestAnIdleWaitingListCostsNothingHoweverTheSaleGotIt(t *testing.T) {
	sale, segment := events.SaleStream("s"), events.SegmentStream("s", 0)
	for name, c := range map[string]struct {
		fromTheStart bool
		change       func(*site, *pb.Terms)
	}{
		"from the start": {true, func(*site, *pb.Terms) {}},
		"by a patch":     {false, func(s *site, terms *pb.Terms) { s.changeTerms(terms, &pb.Terms{HasLine: true}) }},
		"by a draw": {false, func(s *site, terms *pb.Terms) {
			terms = s.changeTerms(terms, &pb.Terms{HasLine: true, HasDraw: true, StartsAt: in(0)})
			s.changeTerms(terms, &pb.Terms{Seed: []byte("seed")})
		}},
		"by opening again": {true, func(s *site, terms *pb.Terms) {
			terms = s.changeTerms(terms, &pb.Terms{EndsAt: in(0)})
			time.Sleep(2 * time.Minute) // A checkpoint has the agenda forget the sale.
			s.changeTerms(terms, &pb.Terms{EndsAt: in(time.Hour)})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				stop := s.start()
				terms := &pb.Terms{Version: 1, Stock: 3, Segments: 1, HasLine: c.fromTheStart}
				s.append(sale, &pb.SaleCreated{Terms: terms})
				s.append(segment, &pb.StockReserved{Quantity: 1, Confirmed: true})
				c.change(s, terms)
				s.append(segment, &pb.StockReserved{Quantity: 1, Confirmed: true}, &pb.LineJoined{Quantity: 2})
				time.Sleep(time.Second)
				require.Empty(t, s.pokesWithin(time.Minute))

				stop()
				s.reads.Store(0)
				s.start()
				require.Empty(t, s.pokesWithin(time.Minute), "after a restart")
				require.Zero(t, s.reads.Load(), "streams read after a restart")

				s.append(sale, &pb.StockAdjusted{Delta: 1})
				require.Contains(t, s.pokesWithin(time.Second), sale, "once the entry fits")
			})
		})
	}
}

func TestAStartReadsNoHistoryHoweverManySalesAreInUse(t *testing.T) {
	const sales = 1000
	terms := &pb.Terms{Version: 1, Segments: 1, HasLine: true}
	for item := range 24 {
		terms.Items = append(terms.Items, &pb.Item{Id: fmt.Sprintf("%060d", item), Stock: 5})
	}
	onSite(t, func(t *testing.T, s *site) {
		s.appendToMany(sales, func(n int) (events.Stream, events.Payload) {
			return events.SaleStream(fmt.Sprint("s", n)), &pb.SaleCreated{Terms: terms}
		})
		stop := s.start()
		time.Sleep(time.Second)
		stop()
		require.EqualValues(t, sales, s.followed.Swap(0))

		s.start()
		s.append(events.SegmentStream("s7", 0), &pb.LineJoined{Quantity: 5, Lines: []*pb.Line{{Item: terms.GetItems()[3].GetId(), Quantity: 5}}})
		require.Contains(t, s.pokesWithin(time.Second), events.SaleStream("s7"))
		require.LessOrEqual(t, s.followed.Load(), int64(2), "the check of the position may read the new event too")
	})
}

func TestASleepingSegmentIsLoadedOnceBeforeItsHoldEnds(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		const segments = 100
		s.appendToMany(segments, func(n int) (events.Stream, events.Payload) {
			return events.SegmentStream(fmt.Sprint("s", n), 0), &pb.StockReserved{Quantity: 1, ExpiresAt: in(5 * time.Minute)}
		})
		s.start()
		require.Empty(t, s.pokesWithin(3*time.Minute), "long before the end")
		pokes := s.pokesWithin(90 * time.Second)
		require.Len(t, pokes, segments)
		require.Equal(t, 1, pokes[events.SegmentStream("s7", 0)])
	})
}

func TestManySmallSalesAreRemovedInOneStep(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		const sales = 100
		for n := range sales {
			sale := fmt.Sprint("s", n)
			s.log.Create(sale, 10)
			s.log.Append(events.SegmentStream(sale, n%10), storetest.Purchases(3))
			s.log.Purge(sale, 10)
		}
		s.start()
		time.Sleep(5 * time.Second)
		require.Len(t, s.log.After(events.Position{}), sales)
		require.Less(t, s.removalSteps.Load(), int64(sales/5))
	})
}

func TestNoPurgeCountsAsDoneBeforeTheAgendaHasReadIt(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		scheduler := New(s.config())
		assert.True(t, math.IsNaN(scheduler.PendingPurges()), "the log has not been read")
		stop := follow.Spawn(t.Context(), scheduler.Run)
		defer stop()
		s.log.Purge("early", 1)
		time.Sleep(10 * time.Second)
		require.Zero(t, scheduler.PendingPurges())

		s.lagging.Store(true)
		s.log.Purge("late", 1)
		scheduler.NotePurge()
		time.Sleep(900 * time.Millisecond)
		assert.EqualValues(t, 1, scheduler.PendingPurges())
		time.Sleep(10 * time.Second)
		assert.Zero(t, scheduler.PendingPurges())

		scheduler.NotePurge()
		time.Sleep(time.Second)
		assert.Zero(t, scheduler.PendingPurges(), "a purge that the log has lost does not stay pending")
	})
}
