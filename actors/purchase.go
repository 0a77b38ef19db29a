package actors

import (
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/resend"
	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Purchase decides independent purchases, and returns their outcomes in order. An error covers them all.
func (e *Engine) Purchase(saleID string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	segments, refusal := e.catalog.segmentsOf(saleID)
	if refusal != nil {
		return nil, refusal
	}
	all := make([]*pb.Outcome, len(purchases))
	var awaited sync.WaitGroup
	awaited.Add(len(purchases))
	e.Together(func() {
		e.scatter(saleID, segments, purchases, func(indexes []int, outcomes []*pb.Outcome) {
			for n, i := range indexes {
				all[i] = outcomes[n]
			}
			awaited.Add(-len(indexes))
		})
	})
	awaited.Wait()
	return all, nil
}

// Submit is Purchase without waiting. It calls done for the purchases of each segment as that answers, with their indexes
// and outcomes, so that no buyer waits for another's segment. done must not block.
func (e *Engine) Submit(saleID string, purchases []*pb.Purchase, done func(indexes []int, outcomes []*pb.Outcome)) {
	if segments := e.catalog.known(saleID); segments > 0 {
		e.scatter(saleID, segments, purchases, done)
		return
	}
	go func() {
		if segments, refusal := e.lookUp(saleID); refusal == nil {
			e.scatter(saleID, segments, purchases, done)
		} else {
			done(upTo(len(purchases)), slices.Repeat([]*pb.Outcome{{Refusal: refusal}}, len(purchases)))
		}
	}()
}

// lookUp is the catalog's segmentsOf, for a goroutine of the engine's own.
func (e *Engine) lookUp(saleID string) (segments int, refusal *pb.Refusal) {
	refusal = errLookupFails
	e.survive(func() { segments, refusal = e.catalog.segmentsOf(saleID) })
	return segments, refusal
}

// Together runs submit, which must not wait, and has the commands that it submits share a commit where they can.
func (e *Engine) Together(submit func()) {
	e.registry.Log().Together(submit)
}

// share is the purchases of one call that have the same home. It holds their request too, which spares allocations.
type share struct {
	engine *Engine
	first  *sending
	home   events.Stream
	done   func([]int, []*pb.Outcome)
	// own is the purchases as they came, and indexes says where.
	own     []*pb.Purchase
	indexes []int

	request pb.Request
	kind    pb.Request_Purchases
	keyed   pb.Purchases
}

// scatter sends one message to each segment that is some purchases' home.
func (e *Engine) scatter(sale string, segments int, purchases []*pb.Purchase, done func([]int, []*pb.Outcome)) {
	first := new(sending)
	first.run(func() {
		byHome(purchases, segments, func(segment int, indexes []int, own []*pb.Purchase) {
			s := &share{engine: e, first: first, home: events.SegmentStream(sale, segment), done: done, own: own, indexes: indexes}
			s.keyed.Purchases, s.kind.Purchases, s.request.Kind = e.withKeys(own), &s.keyed, &s.kind
			e.send(s.home, &s.request, s.take)
		})
	})
}

func (s *share) take(reply *pb.Reply) {
	e, outcomes := s.engine, outcomesOf(reply, len(s.own))
	if !anyMoved(outcomes) {
		s.done(s.indexes, e.conclude(s.home.Sale, s.own, outcomes))
		return
	}
	go func() {
		last := outcomes
		if !e.survive(func() { e.resendMoved(s.home, s.keyed.GetPurchases(), last, s.first.endedAt()) }) {
			last = slices.Repeat([]*pb.Outcome{{Refusal: resend.ErrInDoubt}}, len(s.own))
		}
		s.done(s.indexes, e.conclude(s.home.Sale, s.own, last))
	}()
}

// survive reports whether work has ended without a panic. On the engine's own goroutines one would end the process.
func (e *Engine) survive(work func()) (ended bool) {
	defer func() {
		if cause := recover(); cause != nil {
			e.logger.Error("sending a command panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	work()
	return true
}

func anyMoved(outcomes []*pb.Outcome) bool {
	return slices.ContainsFunc(outcomes, func(o *pb.Outcome) bool { return o.GetRefusal().GetResend() })
}

// conclude counts the refusals, and hides the replays that only a minted key has led to.
func (e *Engine) conclude(saleID string, purchases []*pb.Purchase, outcomes []*pb.Outcome) []*pb.Outcome {
	for i, outcome := range outcomes {
		if outcome.GetReplayed() && purchases[i].GetIdempotencyKey() == "" {
			outcomes[i] = &pb.Outcome{Reservation: outcome.GetReservation()}
		}
	}
	e.countRefusals(saleID, purchases, outcomes)
	return outcomes
}

// withKeys gives every purchase a key, if it may have to be resent to another node.
func (e *Engine) withKeys(purchases []*pb.Purchase) []*pb.Purchase {
	if e.peers == nil {
		return purchases
	}
	keyed := make([]*pb.Purchase, len(purchases))
	for i, p := range purchases {
		if keyed[i] = p; p.GetIdempotencyKey() == "" {
			keyed[i] = proto.CloneOf(p)
			keyed[i].IdempotencyKey = mintKey()
		}
	}
	return keyed
}

// resendMoved repeats the purchases whose segment was on the move, and replaces their outcomes.
func (e *Engine) resendMoved(home events.Stream, purchases []*pb.Purchase, outcomes []*pb.Outcome, sent time.Time) {
	attempts := slices.Repeat([]resend.Attempts{resend.Begin(purchaseRequest(purchases), sent)}, len(purchases))
	open := upTo(len(purchases))
	var answerAt time.Time
	for {
		now := time.Now()
		againAt := now
		open = slices.DeleteFunc(open, func(i int) bool {
			next := attempts[i].After(outcomes[i].GetRefusal(), sent, now)
			switch {
			case next.Again:
				againAt = next.At // The open ones have all had the same number of attempts.
			case next.InDoubt:
				outcomes[i] = &pb.Outcome{Refusal: resend.ErrInDoubt}
				answerAt = slices.MaxFunc([]time.Time{answerAt, next.At}, time.Time.Compare)
			}
			return !next.Again
		})
		if len(open) == 0 {
			time.Sleep(time.Until(answerAt))
			return
		}
		time.Sleep(time.Until(againAt))
		var reply *pb.Reply
		reply, sent = e.attempt(home, purchaseRequest(pick(purchases, open)))
		for n, i := range open {
			outcomes[i] = outcomeOf(reply, n)
		}
	}
}

// onlyIndex is never changed.
var onlyIndex = []int{0}

// byHome visits each segment that is some purchases' home, with those purchases and their indexes, in order.
func byHome(purchases []*pb.Purchase, segments int, visit func(segment int, indexes []int, own []*pb.Purchase)) {
	if len(purchases) == 1 {
		visit(rules.HomeSegment(purchases[0].GetUserId(), segments), onlyIndex, purchases)
		return
	}
	// A counting sort. ends has where each segment's purchases begin until they have been placed.
	var ends [events.MaxSegments + 1]int32
	homes := make([]uint8, len(purchases))
	for i, p := range purchases {
		home := rules.HomeSegment(p.GetUserId(), segments)
		homes[i] = uint8(home)
		ends[home+1]++
	}
	for home := range segments {
		ends[home+1] += ends[home]
	}
	indexes, sorted := make([]int, len(purchases)), make([]*pb.Purchase, len(purchases))
	for i, home := range homes {
		indexes[ends[home]], sorted[ends[home]] = i, purchases[i]
		ends[home]++
	}
	var start int32
	for home, end := range ends[:segments] {
		if end > start {
			visit(home, indexes[start:end:end], sorted[start:end:end])
		}
		start = end
	}
}

// outcomesOf is a reply's answers to so many purchases.
func outcomesOf(reply *pb.Reply, purchases int) []*pb.Outcome {
	if reply.GetRefusal() == nil && len(reply.GetOutcomes()) == purchases {
		return reply.GetOutcomes()
	}
	outcomes := make([]*pb.Outcome, purchases)
	for i := range outcomes {
		outcomes[i] = outcomeOf(reply, i)
	}
	return outcomes
}

func upTo(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func pick(purchases []*pb.Purchase, indexes []int) []*pb.Purchase {
	picked := make([]*pb.Purchase, len(indexes))
	for n, i := range indexes {
		picked[n] = purchases[i]
	}
	return picked
}

func purchaseRequest(purchases []*pb.Purchase) *pb.Request {
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: &pb.Purchases{Purchases: purchases}}}
}
