package actors

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// gatedStore is the real embedded store, with something in front of its appends.
type gatedStore struct {
	events.Store
	shared bool
	gate   atomic.Pointer[func() error]
}

func (s *gatedStore) Shared() bool { return s.shared }

func (s *gatedStore) setGate(gate func() error) { s.gate.Store(&gate) }

func (s *gatedStore) Submit(appends []events.Append) {
	gate := s.gate.Load()
	if gate == nil {
		s.Store.Submit(appends)
		return
	}
	for _, a := range appends {
		go func() {
			if err := (*gate)(); err != nil {
				a.Done(err)
			} else {
				s.Store.Submit([]events.Append{a})
			}
		}()
	}
}

func openStore(t *testing.T) *gatedStore {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return &gatedStore{Store: store}
}

func start(t *testing.T, config Config) *Engine {
	e, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func create(t *testing.T, e *Engine, terms *pb.Terms) {
	_, created, err := e.CreateSale("s", terms)
	require.NoError(t, err)
	require.True(t, created)
}

func buy(t *testing.T, e *Engine, user string) *pb.Outcome {
	outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: user, Quantity: 1, IdempotencyKey: "k"}})
	if !assert.NoError(t, err) {
		return nil
	}
	return outcomes[0]
}

func codeOf(err error) pb.Refusal_Code {
	refusal, _ := errors.AsType[*pb.Refusal](err)
	return refusal.GetCode()
}

func count(e *Engine) (actors int, purchases int64) {
	kinds, depth := e.registry.Census()
	return kinds[events.KindSale] + kinds[events.KindSegment], depth[domain.LanePurchases]
}

func await(t *testing.T, what string, met func() bool) {
	t.Helper()
	rig.Await(t, what, func() error {
		if !met() {
			return errors.New("not yet")
		}
		return nil
	})
}

func TestTwoEnginesOnOneLogSellEachUnitOnce(t *testing.T) {
	store := openStore(t)
	store.shared = true
	engines := []*Engine{start(t, Config{Store: store}), start(t, Config{Store: store})}
	create(t, engines[0], &pb.Terms{Stock: 40, Segments: 3, PerUserLimit: 1, HoldSeconds: 3600})

	var won atomic.Int64
	var buyers sync.WaitGroup
	for i := range 100 {
		buyers.Go(func() {
			outcome := buy(t, engines[i%2], fmt.Sprint(i))
			for outcome.GetRefusal().Transient() {
				outcome = buy(t, engines[i%2], fmt.Sprint(i))
			}
			if outcome.GetRefusal() == nil {
				won.Add(1)
			} else {
				assert.Equal(t, pb.Refusal_sold_out, outcome.GetRefusal().GetCode())
			}
		})
	}
	buyers.Wait()
	require.EqualValues(t, 40, won.Load())
}

func TestIdleActorsLeaveMemoryAndComeBackWhole(t *testing.T) {
	e := start(t, Config{Store: openStore(t), IdleTime: 5 * time.Millisecond})
	create(t, e, &pb.Terms{Stock: 2, Segments: 4, PerUserLimit: 1, HoldSeconds: 3600})
	first := buy(t, e, "a").GetReservation()
	await(t, "every actor to leave", func() bool { actors, _ := count(e); return actors == 0 })

	again := buy(t, e, "a")
	require.True(t, again.GetReplayed())
	require.Equal(t, first.GetId(), again.GetReservation().GetId())
	require.Nil(t, buy(t, e, "b").GetRefusal())
	require.Equal(t, pb.Refusal_sold_out, buy(t, e, "c").GetRefusal().GetCode())
}

func TestUnknownIDsLeaveNothingBehind(t *testing.T) {
	e := start(t, Config{Store: openStore(t)})
	for i := range 200 {
		sale := fmt.Sprint("unknown-", i)
		_, purchaseErr := e.Purchase(sale, []*pb.Purchase{{UserId: "a", Quantity: 1}})
		_, saleErr := e.Sale(sale)
		_, patchErr := e.ChangeTerms(sale, new(pb.TermsPatch))
		_, _, adjustErr := e.Adjust(sale, &pb.Adjustment{Delta: 1})
		_, stepErr := e.Step(&pb.Step{ReservationId: sale + ".00000000000000000000000000"})
		for _, err := range []error{purchaseErr, saleErr, patchErr, adjustErr, stepErr} {
			require.Equal(t, pb.Refusal_not_found, codeOf(err))
		}
	}
	actors, _ := count(e)
	require.Zero(t, actors)
	require.Zero(t, e.catalog.sales.Load().segments.Len())
}

func TestAFullMailboxRefusesPurchasesAndStillTakesConfirmations(t *testing.T) {
	store := openStore(t)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 1, Segments: 1, PerUserLimit: 1, HoldSeconds: 3600})
	held := buy(t, e, "payer").GetReservation()

	open := make(chan struct{})
	store.setGate(func() error { <-open; return nil })
	confirmed := make(chan *pb.Reply, 2)
	confirm := &pb.Request{Kind: &pb.Request_Step{Step: &pb.Step{ReservationId: held.GetId(), Action: pb.Step_confirm}}}
	segment := events.SegmentStream("s", 0)
	e.send(segment, confirm, func(reply *pb.Reply) { confirmed <- reply })
	// Their answers rest on the confirmation, so they wait with it.
	crowd := slices.Repeat([]*pb.Purchase{{UserId: "payer", Quantity: 1, IdempotencyKey: "k"}}, 16384)
	e.send(segment, purchaseRequest(crowd), func(*pb.Reply) {})

	require.EqualError(t, buy(t, e, "late").GetRefusal(), "busy: too many purchases are waiting")
	e.send(segment, confirm, func(reply *pb.Reply) { confirmed <- reply })
	close(open)
	for range 2 {
		require.Equal(t, pb.Reservation_confirmed, outcomeOf(<-confirmed, 0).GetReservation().GetStatus())
	}
	await(t, "room in the mailbox", func() bool { _, purchases := count(e); return purchases == 0 })
	require.Equal(t, pb.Refusal_sold_out, buy(t, e, "late").GetRefusal().GetCode())
}

func TestAFailingLogSellsNothingAndSellingResumes(t *testing.T) {
	store := openStore(t)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 2, Segments: 1, HoldSeconds: 3600})

	store.setGate(func() error { return errors.New("no space left") })
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, e, "a").GetRefusal().GetCode())
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, e, "a").GetRefusal().GetCode(), "the retry's key is taken")
	require.Equal(t, pb.Refusal_busy, buy(t, e, "b").GetRefusal().GetCode())
	require.ErrorContains(t, e.Health(), "no space left")

	store.gate.Store(nil)
	await(t, "the retry to succeed", func() bool { return buy(t, e, "a").GetReplayed() })
	require.NoError(t, e.Health())
	require.False(t, buy(t, e, "b").GetReplayed())
}

func TestAnActorThatPanicsAnswersEverybodyAndIsReplaced(t *testing.T) {
	e := start(t, Config{Store: openStore(t)})
	create(t, e, &pb.Terms{Stock: 2, Segments: 1, HoldSeconds: 3600})
	first := buy(t, e, "a").GetReservation()

	// The gateway lets no such user id through, and the machine panics sooner than log it.
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, e, string(make([]byte, 300))).GetRefusal().GetCode())
	require.Equal(t, first.GetId(), buy(t, e, "a").GetReservation().GetId())
	require.Nil(t, buy(t, e, "b").GetRefusal())
}

func TestClosingWaitsForTheAppendInFlight(t *testing.T) {
	store := openStore(t)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 2, Segments: 1, HoldSeconds: 3600})

	begun, open := make(chan struct{}), make(chan struct{})
	store.setGate(func() error { close(begun); <-open; return nil })
	var parts sync.WaitGroup
	parts.Go(func() { assert.Nil(t, buy(t, e, "a").GetRefusal()) })
	<-begun
	parts.Go(func() { assert.NoError(t, e.Close()) })
	await(t, "the actors to be draining", func() bool { actors, _ := count(e); return actors == 0 })
	close(open)
	parts.Wait()
}

func TestASoldOutSaleSellsAgainFromTheInstantThatAHoldEnds(t *testing.T) {
	e := start(t, Config{Store: openStore(t)})
	create(t, e, &pb.Terms{Stock: 1, Segments: 2, HoldSeconds: 1})
	bySegment := map[int]string{}
	for i := 0; len(bySegment) < 2; i++ {
		bySegment[rules.HomeSegment(fmt.Sprint(i), 2)] = fmt.Sprint(i)
	}
	end := time.UnixMicro(buy(t, e, bySegment[0]).GetReservation().GetExpiresAtUs())
	for {
		due := !time.Now().Before(end)
		refusal := buy(t, e, bySegment[1]).GetRefusal()
		if refusal == nil {
			return
		}
		require.Equal(t, pb.Refusal_sold_out, refusal.GetCode())
		require.False(t, due, "the other segment's hold had ended")
	}
}
