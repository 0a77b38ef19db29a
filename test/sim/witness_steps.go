package sim

import (
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// stepWitness is one copy of a step.
type stepWitness struct {
	*arrival
	step   *pb.Step
	stored *booking
	// logged counts the reservation's events at the arrival, and repeat is set if the step's refund was among them.
	logged int
	repeat bool
	// truth is the charge that the step is about, if any. chargeKnown is set if the log had that at the arrival.
	truth       *charge
	chargeKnown bool
}

func (l *ledger) witnessStep(step *pb.Step) func(*pb.Reply) {
	stored := l.bookings[step.GetReservationId()]
	if stored == nil { // The log has lost it.
		return func(reply *pb.Reply) {
			if outcomes := reply.GetOutcomes(); len(outcomes) > 0 && outcomes[0].GetRefusal().GetCode() != pb.Refusal_not_found {
				l.w.violate("told but not stored: %v", outcomes[0])
			}
		}
	}
	s := &stepWitness{arrival: l.noteArrival(stored.segment, stored.user), step: step, stored: stored, logged: len(stored.history)}
	s.repeat = step.GetAction() == pb.Step_refund && s.refundIsStored()
	s.truth = l.w.namedCharge(step)
	s.chargeKnown = stored.logged(s.truth) != nil
	if step.GetRetake() {
		l.w.retakes[stored.id] = append(l.w.retakes[stored.id], s.arrival)
	}
	return func(reply *pb.Reply) {
		for _, outcome := range reply.GetOutcomes() {
			s.check(outcome)
		}
	}
}

func (s *stepWitness) check(outcome *pb.Outcome) {
	told, refusal := outcome.GetReservation(), outcome.GetRefusal()
	if told == nil {
		told = refusal.GetReservation()
	}
	switch code := refusal.GetCode(); {
	case refusal.Transient() && (s.step.GetRetake() || s.step.GetAction() == pb.Step_change): // Only these wait for stock.
	case s.repeat && refusal != nil:
		s.l.w.violate("once: %v is in the log, and its repeat is told %v", s.step, refusal)
	case code == pb.Refusal_idempotency_key_reused:
		if s.stored.refunds[s.step.GetIdempotencyKey()] == nil || s.refundIsStored() {
			s.violate(refusal, s.step)
		}
	case code == pb.Refusal_invalid_request:
		if !slices.ContainsFunc(s.stored.history[s.logged-1:], s.invalid) {
			s.violate(refusal, s.step)
		}
	case refusal == nil:
		if as := s.l.checkTold(told, s.stored, s.logged); !s.done(as) {
			s.l.w.violate("told but not stored: %v is done, and the log has %+v", s.step, s.stored)
		}
	case !s.refused(refusal, s.l.checkTold(told, s.stored, s.logged)):
		s.violate(refusal, s.step)
	}
}

// named is what a change asks a reservation to be, or what a refund asks of it. It is not complete if the step leaves
// out what a reservation of several lines cannot supply.
func (s *stepWitness) named(has units) (named units, complete bool) {
	item, single := has.only()
	switch id, quantity := s.step.GetItem(), s.step.GetQuantity(); {
	case len(s.step.GetLines()) > 0 || id != "" && quantity > 0:
		return unitsOf(id, quantity, s.step.GetLines()), true
	case id != "":
		return unitsOf(id, has.sum(), nil), single
	case s.step.GetAction() == pb.Step_refund && (quantity == 0 || quantity == has.sum()):
		return has, true
	default:
		named[max(0, item)] = quantity
		return named, single
	}
}

func (s *stepWitness) refundIsStored() bool {
	stored := s.stored.refunds[s.step.GetIdempotencyKey()]
	return stored != nil && slices.Contains(commandsOf(stored), refundName(s.step))
}

func (s *stepWitness) invalid(as standing) bool {
	named, complete := s.named(as.has)
	switch s.step.GetAction() {
	case pb.Step_extend:
		return true // It may be past the limit.
	case pb.Step_change:
		return !complete || s.lacksItem(named)
	case pb.Step_refund:
		return !complete || s.lacksItem(named) || named != as.has && s.step.GetIdempotencyKey() == ""
	case pb.Step_refunded:
		return s.refundIsUnclear(as)
	default:
		return false
	}
}

// done reports whether a step that is told so has had its effect.
func (s *stepWitness) done(as standing) bool {
	switch s.step.GetAction() {
	case pb.Step_confirm, pb.Step_paid, pb.Step_refunded:
		return s.paymentDone(as)
	case pb.Step_cancel, pb.Step_failed:
		return as.status != pb.Reservation_held && as.status != pb.Reservation_waiting
	case pb.Step_change:
		named, complete := s.named(as.has)
		return as.status == pb.Reservation_held && complete && named == as.has
	case pb.Step_refund:
		keyCounts := s.step.GetIdempotencyKey() != "" && namedUnits(s.step) != ""
		return s.refundIsStored() && as.refunded > 0 || !keyCounts && as.status == pb.Reservation_refunded && !s.tooLateToKeepOffSale(as)
	default:
		return true
	}
}

func (s *stepWitness) tooLateToKeepOffSale(as standing) bool {
	return s.step.GetNoRestock() && as.status == pb.Reservation_refunded && !s.stored.keptOffSale
}

// refused reports whether the log bears out the refusal of a step.
func (s *stepWitness) refused(refusal *pb.Refusal, as standing) bool {
	action := s.step.GetAction()
	switch {
	case refusal.GetCode() == pb.Refusal_paused && (action == pb.Step_paid || action == pb.Step_confirm):
		retakes := s.step.GetRetake() && (as.status == pb.Reservation_expired || as.status == pb.Reservation_cancelled)
		return (as.status == pb.Reservation_waiting || retakes) && s.mayMeetRecovery()
	case action == pb.Step_paid || action == pb.Step_refunded:
		return s.noticeRefused(refusal.GetCode())
	case action == pb.Step_failed:
		return false
	case refusal.GetCode() == pb.Refusal_wrong_status && s.failsPrecondition(as):
		return true
	case action == pb.Step_confirm && s.confirmationRefused(refusal.GetCode(), as):
		return true
	}
	named, _ := s.named(as.has)
	switch refusal.GetCode() {
	case pb.Refusal_hold_expired:
		return as.status == pb.Reservation_expired && (!s.step.GetRetake() || s.stored.final)
	case pb.Refusal_wrong_status:
		if action == pb.Step_refund {
			return !isOrder(as.status) || s.tooLateToKeepOffSale(as)
		}
		return as.status != pb.Reservation_held && (action != pb.Step_cancel || as.status == pb.Reservation_confirmed)
	case pb.Refusal_exceeds_order:
		return action == pb.Step_refund && (as.status == pb.Reservation_refunded || as.has.minus(named).negative())
	default:
		return action == pb.Step_change && as.status == pb.Reservation_held && s.bearsOut(refusal, named.minus(as.has))
	}
}

// checkFailedRetake holds the reason against each retake that has arrived, since the event does not say which it answers.
func (l *ledger) checkFailedRetake(e events.Event) {
	if l.w.result.Violation != nil {
		return
	}
	switch p := e.Payload.(type) {
	case *pb.RetakeRuledOut:
		if b := l.bookings[p.GetReservationId()]; p.GetReason() != pb.RetakeRuledOut_refunded && !l.retakeMayFail(b, p.GetReason()) {
			l.w.violate("false %s: a retake of %v fails, with %d remaining: %v", p.GetReason(), b.has, l.remaining(), p)
		}
	case *pb.ChargeRecorded: // After a failed payment, only the charge's refusal is logged.
		b, c := l.bookings[p.GetReservationId()], p.GetCharge()
		failed := b.paymentFailed && c.GetCode() == pb.Refusal_wrong_status.String() && p.GetPrevious().GetCode() == "" &&
			l.w.provider.find(b.id, c.GetReference()).alwaysRetakes
		if failed && !l.retakeMayFail(b, pb.RetakeRuledOut_limit_reached) && !l.retakeMayFail(b, pb.RetakeRuledOut_sold_out) {
			l.w.violate("false wrong_status: a retake of %v fails, with %d remaining: %v", b.has, l.remaining(), p)
		}
	}
}

func (l *ledger) retakeMayFail(b *booking, reason pb.RetakeRuledOut_Reason) bool {
	return slices.ContainsFunc(l.w.retakes[b.id], func(a *arrival) bool {
		switch {
		case a.losses != l.w.store.losses:
			return true // It may be true of the history that was lost.
		case reason == pb.RetakeRuledOut_limit_reached:
			return a.overLimit(b.has)
		default:
			return a.forOutsiders().gains().minus(b.has).negative()
		}
	})
}
