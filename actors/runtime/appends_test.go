package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/events/standing"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

// notingStore is the embedded store, and notes the events of each append of each Submit.
type notingStore struct {
	events.Store
	mutex sync.Mutex
	calls [][]int
}

func (s *notingStore) Submit(appends []events.Append) {
	var sizes []int
	for _, a := range appends {
		sizes = append(sizes, len(a.Events))
	}
	s.mutex.Lock()
	s.calls = append(s.calls, sizes)
	s.mutex.Unlock()
	s.Store.Submit(appends)
}

func (s *notingStore) takeCalls() (calls [][]int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}

// shop has sales of one segment each, which are loaded and idle.
type shop struct {
	*Registry
	t     *testing.T
	store *notingStore
}

func openShop(t *testing.T, sales ...string) shop {
	log, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	s := shop{t: t, store: &notingStore{Store: log}}
	logger := slog.New(slog.DiscardHandler)
	watcher, err := standing.Watch(t.Context(), log, logger)
	require.NoError(t, err)
	s.Registry = NewRegistry(Config{
		Store: s.store, Standing: watcher, Logger: logger, Owns: func(events.Stream) bool { return true },
		Send: func(actor events.Stream, request *pb.Request, answer func(*pb.Reply)) {
			s.Deliver(actor, request, answer)
		},
		Inform: func(context.Context, events.EpochState) {},
	})
	t.Cleanup(func() {
		s.Shutdown()
		require.NoError(t, log.Close())
	})
	for _, sale := range sales {
		create := &pb.Request_Create{Create: &pb.Terms{Stock: 1 << 20, Segments: 1, HoldSeconds: 3600}}
		require.Nil(t, (<-s.send(events.SaleStream(sale), &pb.Request{Kind: create})).GetRefusal())
		s.requireSold(s.buy(sale))
	}
	s.awaitIdle()
	s.store.takeCalls()
	return s
}

func (s shop) awaitIdle() {
	rig.Await(s.t, "the actors to be idle", func() (err error) {
		s.each(func(r *mailbox) {
			r.queue.mutex.Lock()
			defer r.queue.mutex.Unlock()
			if r.queue.running {
				err = fmt.Errorf("%s runs", r.stream)
			}
		})
		return err
	})
}

func (s shop) send(actor events.Stream, request *pb.Request) <-chan *pb.Reply {
	replies := make(chan *pb.Reply, 1)
	s.Deliver(actor, request, func(reply *pb.Reply) { replies <- reply })
	return replies
}

func purchaseOf(quantity int64) *pb.Request {
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: &pb.Purchases{Purchases: []*pb.Purchase{{UserId: "ann", Quantity: quantity}}}}}
}

func (s shop) buy(sale string) <-chan *pb.Reply {
	return s.send(events.SegmentStream(sale, 0), purchaseOf(1))
}

func (s shop) requireSold(replies <-chan *pb.Reply) {
	select {
	case reply := <-replies:
		assert.True(s.t, len(reply.GetOutcomes()) == 1 && reply.GetOutcomes()[0].GetRefusal() == nil, "%v", reply)
	case <-time.After(5 * time.Second):
		s.t.Error("a purchase got no answer")
	}
}

func TestRequestsThatAreDeliveredTogetherShareOneSubmission(t *testing.T) {
	s := openShop(t, "a", "b")
	var replies []<-chan *pb.Reply
	s.Together(func() {
		replies = append(replies, s.buy("a"), s.buy("b"), s.buy("a"), s.buy("a"))
		assert.Empty(t, s.store.takeCalls())
	})
	for _, reply := range replies {
		s.requireSold(reply)
	}
	require.Equal(t, [][]int{{3, 1}}, s.store.takeCalls())
}

func TestASlowSenderKeepsNoOtherSendersAppendWaiting(t *testing.T) {
	s := openShop(t, "a")
	s.Together(func() {
		var reply <-chan *pb.Reply
		s.Together(func() { reply = s.buy("a") })
		s.requireSold(reply)
	})
}

func TestASenderThatPanicsOpensTheGate(t *testing.T) {
	s := openShop(t, "a")
	var reply <-chan *pb.Reply
	require.Panics(t, func() {
		s.Together(func() {
			reply = s.buy("a")
			panic("a planted bug")
		})
	})
	s.requireSold(reply)
	s.requireSold(s.buy("a"))
}

func TestARequestThatArrivesWhileTheGateOpensIsReleasedToo(t *testing.T) {
	s := openShop(t, "a")
	s.log.gate.senders++ // Together, taken apart so that a request can come between its two releases.
	s.log.release(false)
	reply := s.buy("a")
	s.log.release(true)
	s.requireSold(reply)
}

func TestNoAppendIsLeftAtTheGate(t *testing.T) {
	sales := []string{"a", "b", "c"}
	s := openShop(t, sales...)
	// Each round ends with all its answers, so no later sender can make up for a release that was lost.
	for round := 0; round < 100 && !t.Failed(); round++ {
		var buyers sync.WaitGroup
		for buyer := range 6 {
			buyers.Go(func() {
				var reply <-chan *pb.Reply
				deliver := func() { reply = s.buy(sales[(round+buyer)%len(sales)]) }
				if buyer%2 == 0 {
					s.Together(deliver)
				} else {
					deliver()
				}
				s.requireSold(reply)
			})
		}
		buyers.Wait()
	}
}

func TestAPanicInABorrowedTurnFailsThatActorAndNotItsSender(t *testing.T) {
	s := openShop(t, "a", "b")
	var behindAnAppend, elsewhere <-chan *pb.Reply
	s.Together(func() {
		behindAnAppend, elsewhere = s.buy("a"), s.buy("b")
		// A late request is answered within its own turn.
		late, answered := purchaseOf(1), false
		late.DeadlineUs = 1
		s.Deliver(events.SegmentStream("a", 0), late, func(*pb.Reply) {
			answered = true
			panic("a planted bug")
		})
		require.True(t, answered, "the turn ran on its sender")
	})
	require.Equal(t, pb.Refusal_outcome_unknown, (<-behindAnAppend).GetRefusal().GetCode())
	s.requireSold(elsewhere)
	s.requireSold(s.buy("a"))
	_, depth := s.Census()
	require.Zero(t, depth[domain.LanePurchases])
}
