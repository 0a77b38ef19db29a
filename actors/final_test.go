package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestAStepThatWaitsBehindAWriteIsNeverToldThatNothingWasTaken(t *testing.T) {
	store := openStore(t)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 2, Segments: 1, HoldSeconds: 3600})
	id := buy(t, e, "ann").GetReservation().GetId()

	begun, free := make(chan struct{}, 1), make(chan struct{})
	store.setGate(func() error {
		select {
		case begun <- struct{}{}:
		default:
		}
		<-free
		return nil
	})
	go buy(t, e, "bob")
	<-begun
	_, err := e.Step(&pb.Step{ReservationId: id, Action: pb.Step_cancel})
	require.Equal(t, pb.Refusal_outcome_unknown, codeOf(err))
	_, err = e.Step(&pb.Step{ReservationId: id, Action: pb.Step_confirm})
	require.Equal(t, pb.Refusal_outcome_unknown, codeOf(err))

	close(free)
	await(t, "the first step to take effect", func() bool {
		r, _ := e.Step(&pb.Step{ReservationId: id})
		return r.GetStatus() == pb.Reservation_cancelled
	})
}

func TestALateCopyOfAPatchUndoesNothing(t *testing.T) {
	e := start(t, Config{Store: openStore(t)})
	create(t, e, &pb.Terms{Stock: 1, Segments: 2, Paused: true})
	deliver := func(paused bool, id string, deadline time.Time) *pb.Reply {
		patch := &pb.TermsPatch{Paused: &paused, CommandId: &id}
		return e.ask(events.SaleStream("s"), &pb.Request{Kind: &pb.Request_Patch{Patch: patch}, DeadlineUs: deadline.UnixMicro()})
	}
	inTime := time.Now().Add(time.Hour)
	require.False(t, deliver(false, "resume", inTime).GetSale().GetTerms().GetPaused())
	require.True(t, deliver(true, "pause", inTime).GetSale().GetTerms().GetPaused())
	require.True(t, deliver(false, "resume", inTime).GetSale().GetTerms().GetPaused(), "a copy of one that was made")
	require.Equal(t, pb.Refusal_busy, deliver(false, "other", time.Now()).GetRefusal().GetCode(), "one that was given up")
	require.Equal(t, pb.Refusal_paused, buy(t, e, "ann").GetRefusal().GetCode())
}

func TestAnAppendThatTheStoreRejectsFailsItsCommandOnce(t *testing.T) {
	store := openStore(t)
	var logged strings.Builder
	e := start(t, Config{Store: store, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	create(t, e, &pb.Terms{Stock: 1, Segments: 1, HoldSeconds: 3600})
	var appends atomic.Int64
	store.setGate(func() error {
		if appends.Add(1) == 1 {
			return fmt.Errorf("%w: invalid byte sequence", events.ErrBadAppend)
		}
		return nil
	})
	require.Equal(t, pb.Refusal_busy, buy(t, e, "ann").GetRefusal().GetCode())
	require.Nil(t, buy(t, e, "bob").GetRefusal(), "the only unit was not taken")
	require.EqualValues(t, 2, appends.Load())
	require.Contains(t, logged.String(), "invalid byte sequence")
	require.NoError(t, e.Health())
}

func TestReadingAnIdleSaleActivatesNoSegment(t *testing.T) {
	store := openStore(t)
	first := start(t, Config{Store: store})
	create(t, first, &pb.Terms{Stock: 1, Segments: 8})
	_, err := first.ChangeTerms("s", &pb.TermsPatch{Name: new("Lamps")})
	require.NoError(t, err)

	e := start(t, Config{Store: store})
	for range 2 { // The second read is behind whatever the first one set off.
		_, err = e.Sale("s")
		require.NoError(t, err)
	}
	actors, _ := count(e)
	require.Equal(t, 1, actors)
}

// damagedStore has lost the events of one stream.
type damagedStore struct {
	events.Store
	lost events.Stream
}

func (s damagedStore) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	if stream != s.lost {
		return s.Store.ReadStream(ctx, stream, from)
	}
	return func(yield func([]events.Recorded, error) bool) {
		yield(nil, fmt.Errorf("%w: %s", events.ErrEventsLost, stream))
	}
}

func TestAStreamThatHasLostEventsFailsItsSaleAndNoOther(t *testing.T) {
	terms := &pb.Terms{Stock: 2, Segments: 2, HoldSeconds: 3600}
	home := rules.HomeSegment("ann", 2)
	for _, lost := range []events.Stream{events.SaleStream("s"), events.SegmentStream("s", home), events.SegmentStream("s", 1-home)} {
		store := openStore(t)
		create(t, start(t, Config{Store: store}), terms)
		e := start(t, Config{Store: damagedStore{store, lost}})

		outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: "ann", Quantity: 2}})
		if err == nil {
			err = outcomes[0].GetRefusal()
		}
		require.Equal(t, pb.Refusal_log_damaged, codeOf(err))
		require.ErrorContains(t, err, lost.String())
		_, err = e.ChangeTerms("s", &pb.TermsPatch{Paused: new(true)})
		require.Equal(t, pb.Refusal_log_damaged, codeOf(err))
		_, _, err = e.CreateSale("s", &pb.Terms{Stock: 9, Segments: 1})
		require.Equal(t, pb.Refusal_sale_exists, codeOf(err))

		_, _, err = e.CreateSale("other", terms)
		require.NoError(t, err)
		require.Empty(t, e.Failed())
	}
}

func TestHoldsThatAreKeptCanBePaidAndExpireAfterwards(t *testing.T) {
	store := openStore(t)
	first, err := Start(t.Context(), Config{Store: store})
	require.NoError(t, err)
	create(t, first, &pb.Terms{Stock: 2, Segments: 1, HoldSeconds: 1})
	paid, unpaid := buy(t, first, "ann").GetReservation(), buy(t, first, "bob").GetReservation()
	require.NoError(t, first.Close())

	until := time.UnixMicro(unpaid.GetExpiresAtUs()).Add(3 * time.Second)
	e := start(t, Config{Store: store, KeepHoldsUntil: until})
	await(t, "both holds to be extended", func() bool {
		r, _ := e.Step(&pb.Step{ReservationId: unpaid.GetId()})
		return r.GetExpiresAtUs() == until.UnixMicro()
	})
	require.Equal(t, pb.Refusal_sold_out, buy(t, e, "cat").GetRefusal().GetCode())
	_, err = e.Step(&pb.Step{ReservationId: paid.GetId(), Action: pb.Step_confirm})
	require.NoError(t, err)
	await(t, "the unpaid hold to expire", func() bool { return buy(t, e, "cat").GetRefusal() == nil })
	require.False(t, time.Now().Before(until))
}

// forgetfulStore is a shared log that no longer has the last event of one stream.
type forgetfulStore struct {
	*gatedStore
	lost atomic.Pointer[events.Stream]
	// refusedGrants counts the grants to entries that needed the lost event.
	refusedGrants atomic.Int64
}

func (s *forgetfulStore) Submit(appends []events.Append) {
	lost := s.lost.Load()
	for _, a := range appends {
		if !slices.ContainsFunc(a.Guard.Needs, func(need events.Ref) bool { return lost != nil && need.Stream == *lost }) {
			s.gatedStore.Submit([]events.Append{a})
			continue
		}
		if a.Events[0].Type() == "LineStockGranted" {
			s.refusedGrants.Add(1)
		}
		a.Done(events.ErrConflict)
	}
}

func TestAPurgeDoesNotRestOnAReleaseThatTheLogHasLost(t *testing.T) {
	store := &forgetfulStore{gatedStore: openStore(t)}
	store.shared = true
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 4, Segments: 2, HoldSeconds: 3600})
	held := buy(t, e, "ann").GetReservation()
	_, err := e.ChangeTerms("s", &pb.TermsPatch{End: new(true), EndsAt: &pb.TermsPatch_Time{Time: timestamppb.Now()}})
	require.NoError(t, err)
	_, err = e.Step(&pb.Step{ReservationId: held.GetId(), Action: pb.Step_cancel})
	require.NoError(t, err)

	store.lost.Store(new(events.SegmentStream("s", rules.HomeSegment("ann", 2))))
	require.Error(t, e.Purge("s"))
	require.NotContains(t, eventsIn(t, store), "SalePurged")
	store.lost.Store(nil)
	require.NoError(t, e.Purge("s"))
}

func TestAWithdrawalExposesASaleThatAnotherNodeHasMovedOn(t *testing.T) {
	store := openStore(t)
	store.shared = true
	stale, other := start(t, Config{Store: store}), start(t, Config{Store: store})
	create(t, stale, &pb.Terms{Stock: 4, Segments: 1, HoldSeconds: 3600})
	_, err := other.ChangeTerms("s", &pb.TermsPatch{WaitingList: new(true)})
	require.NoError(t, err)

	for range 5 {
		if _, _, err = stale.Adjust("s", &pb.Adjustment{Delta: -1, IdempotencyKey: "k"}); err == nil {
			break
		}
	}
	require.NoError(t, err)
}

// Each case has a node whose append is stalled on its way, and another that then answers for the same segment.
func TestARefusalIsFinalWhileAFormerOwnersAppendIsOnItsWay(t *testing.T) {
	for name, earlierBuyers := range map[string][]int{
		"in an empty stream":                         {},
		"after the former owner's last sale":         {0},
		"by a node that has owned the stream before": {1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := openStore(t)
			direct.shared = true
			stalling := &gatedStore{Store: direct.Store, shared: true}
			engines := []*Engine{start(t, Config{Store: stalling}), start(t, Config{Store: direct})}
			end := time.Now().Add(2 * time.Second)
			create(t, engines[0], &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600, EndsAt: timestamppb.New(end)})
			for _, engine := range earlierBuyers {
				require.Nil(t, buy(t, engines[engine], "early").GetRefusal())
			}

			healed := make(chan struct{})
			stalling.setGate(func() error { <-healed; return nil })
			require.True(t, buy(t, engines[0], "ann").GetRefusal().Transient())
			await(t, "the sale to end", func() bool { return time.Now().After(end) })
			require.Equal(t, pb.Refusal_ended, buy(t, engines[1], "ann").GetRefusal().GetCode())

			close(healed)
			var retried *pb.Outcome
			await(t, "the stalled append to settle", func() bool {
				retried = buy(t, engines[0], "ann")
				return !retried.GetRefusal().Transient()
			})
			require.Equal(t, pb.Refusal_ended, retried.GetRefusal().GetCode())
		})
	}
}

func TestAPurgeShutsOutAPurchaseThatIsStillOnItsWay(t *testing.T) {
	direct := openStore(t)
	direct.shared = true
	stalling := &gatedStore{Store: direct.Store, shared: true}
	dying, e := start(t, Config{Store: stalling}), start(t, Config{Store: direct, Followers: new(heldBack)})
	create(t, dying, &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600, EndsAt: timestamppb.New(time.Now().Add(2 * time.Second))})
	healed := make(chan struct{})
	stalling.setGate(func() error { <-healed; return nil })
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, dying, "ann").GetRefusal().GetCode())
	await(t, "the purge", func() bool { return e.Purge("s") == nil })

	close(healed)
	require.NoError(t, dying.Close()) // It waits for its append.
	require.NotContains(t, eventsIn(t, direct), "StockReserved", "purged in use")
}

// An entry whose leaving the log has lost would be passed over.
func TestAGrantToEntriesRestsOnWhatEverySegmentSaidOfItsWaitingList(t *testing.T) {
	store := &forgetfulStore{gatedStore: openStore(t)}
	store.shared = true
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Segments: 2, HoldSeconds: 3600, WaitingList: true})
	var entries []string
	for _, user := range []string{"ann", "bob"} {
		outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: user, Quantity: 1, Wait: true}})
		require.NoError(t, err)
		require.Equal(t, pb.Reservation_waiting, outcomes[0].GetReservation().GetStatus())
		entries = append(entries, outcomes[0].GetReservation().GetId())
	}
	_, err := e.ChangeTerms("s", &pb.TermsPatch{Paused: new(true)})
	require.NoError(t, err)
	_, _, err = e.Adjust("s", &pb.Adjustment{Delta: 1})
	require.NoError(t, err)
	_, err = e.Step(&pb.Step{ReservationId: entries[0], Action: pb.Step_cancel})
	require.NoError(t, err)

	store.lost.Store(new(events.SegmentStream("s", rules.HomeSegment("ann", 2))))
	served := func() bool { return slices.Contains(eventsIn(t, store), "LineStockGranted") }
	await(t, "a grant to be refused or logged", func() bool {
		_, _ = e.ChangeTerms("s", &pb.TermsPatch{Paused: new(false)})
		return store.refusedGrants.Load() > 0 || served()
	})
	require.False(t, served(), "out of turn")
	store.lost.Store(nil)
	await(t, "the next entry to be served", served)
}

func TestAfterALoadOnlyACommandOnASharedLogWritesAFence(t *testing.T) {
	for shared, fences := range map[bool]int{false: 0, true: 1} {
		store := openStore(t)
		store.shared = shared
		first := start(t, Config{Store: store})
		create(t, first, &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600, PerUserLimit: 1})
		held := buy(t, first, "ann").GetReservation()
		before := eventsIn(t, store)
		require.NotContains(t, before, "StreamFenced", "the first event of a stream is its own fence")

		e := start(t, Config{Store: store})
		_, stepErr := e.Step(&pb.Step{ReservationId: held.GetId()})
		_, listErr := e.Reservations("s", &pb.BuyerQuery{UserId: "ann", Limit: 1})
		_, saleErr := e.Sale("s")
		require.NoError(t, errors.Join(stepErr, listErr, saleErr))
		require.Equal(t, before, eventsIn(t, store))

		for range 3 {
			outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: "ann", Quantity: 1}})
			require.NoError(t, err)
			require.Equal(t, pb.Refusal_limit_reached, outcomes[0].GetRefusal().GetCode())
		}
		require.Equal(t, append(before, slices.Repeat([]string{"StreamFenced"}, fences)...), eventsIn(t, store))
	}
}

// poisonedStore makes whoever reads one stream panic: a sale's has an empty page, and a segment's an empty event.
type poisonedStore struct {
	events.Store
	poisoned     atomic.Pointer[events.Stream]
	submitPanics atomic.Bool
}

func (s *poisonedStore) Submit(appends []events.Append) {
	if s.submitPanics.Swap(false) {
		panic("a bug in the store")
	}
	s.Store.Submit(appends)
}

func (s *poisonedStore) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	if poisoned := s.poisoned.Load(); poisoned == nil || stream != *poisoned {
		return s.Store.ReadStream(ctx, stream, from)
	}
	return func(yield func([]events.Recorded, error) bool) {
		yield(make([]events.Recorded, stream.Kind-events.KindSale), nil)
	}
}

func TestAPanicInAReplayOrAnAppendFailsOnlyThatActor(t *testing.T) {
	store := &poisonedStore{Store: openStore(t)}
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 4, Segments: 2, HoldSeconds: 3600})
	require.NotEqual(t, rules.HomeSegment("ann", 2), rules.HomeSegment("bob", 2))

	store.poisoned.Store(new(events.SegmentStream("s", rules.HomeSegment("ann", 2))))
	require.Equal(t, pb.Refusal_busy, buy(t, e, "ann").GetRefusal().GetCode())
	require.Nil(t, buy(t, e, "bob").GetRefusal())

	store.poisoned.Store(new(events.SaleStream("other")))
	looked := make(chan *pb.Outcome)
	e.Submit("other", []*pb.Purchase{{UserId: "ann", Quantity: 1}}, func(_ []int, outcomes []*pb.Outcome) { looked <- outcomes[0] })
	require.Equal(t, pb.Refusal_busy, (<-looked).GetRefusal().GetCode(), "the lookup of a sale")

	store.poisoned.Store(nil)
	store.submitPanics.Store(true)
	await(t, "the actor to load and sell", func() bool { return buy(t, e, "ann").GetRefusal() == nil })
	require.Empty(t, e.Failed())
}
