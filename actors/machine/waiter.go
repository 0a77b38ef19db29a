package machine

import (
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// waiter is a purchase or a step that has no outcome yet.
type waiter struct {
	order *order
	index int
	// One of purchase and step is set.
	purchase *pb.Purchase
	step     *pb.Step
	// lateAt is the deadline of its request.
	lateAt int64

	// wanted is what it would have taken when it was last short. The rest is its place in the short queue.
	wanted   domain.Cart
	ticket   uint64
	deadline time.Time
}

func (w *waiter) refuse(refusal *pb.Refusal) {
	w.order.settle(w.index, &pb.Outcome{Refusal: refusal}, events.NoStream)
}

// admit settles a command that has just arrived, or has it wait for stock.
func (s *segment) admit(w waiter, now time.Time) {
	if s.try(&w, now) {
		return
	}
	if item, known := s.knownSoldOut(w.wanted, now); known {
		s.refuseSoldOut(&w, domain.Units{Item: item}, now)
	} else {
		s.join(new(w), now)
	}
}

// try decides a command afresh, and reports whether that settled it.
func (s *segment) try(w *waiter, now time.Time) bool {
	if late(w.lateAt, now) {
		w.refuse(errNotFound)
		return true
	}
	for released := 0; ; released++ {
		var decision rules.Decision
		if w.step != nil {
			decision = s.state.DecideStep(w.step, now)
		} else {
			decision = s.state.DecidePurchase(w.purchase, now, s.host.Random())
		}
		switch {
		case decision.Outcome != nil:
			s.conclude(w, decision, now)
			return true
		case decision.Event == nil:
			w.wanted = *decision.Wanted
			s.heldUp(w)
			return false
		case s.journal.backlogged() && (w.step == nil || released > 0): // A step may always release its own hold.
			w.refuse(errExpiring)
			return true
		}
		s.record(decision.Event, now)
	}
}

// refuseSoldOut has a purchase join the line instead, if it may.
func (s *segment) refuseSoldOut(w *waiter, found domain.Units, now time.Time) {
	if w.step != nil {
		s.conclude(w, s.state.DecideStepSoldOut(w.step, found), now)
	} else if entry, waits := s.state.DecideEntry(w.purchase, now, s.host.Random()); waits {
		s.conclude(w, entry, now)
	} else {
		s.conclude(w, s.state.DecideSoldOut(found), now)
	}
}

func (s *segment) conclude(w *waiter, decision rules.Decision, now time.Time) {
	written := events.NoStream
	if decision.Event != nil {
		s.record(decision.Event, now)
		written = s.journal.decided
	}
	w.order.settle(w.index, decision.Outcome, written)
}
