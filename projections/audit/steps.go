package audit

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// step is what all events about an existing reservation have.
type step interface {
	GetReservationId() string
	GetUserId() string
}

// reservationOf is nil unless the step's reservation is of the event's segment.
func (s *sale) reservationOf(e *events.Recorded, p step) *numbered {
	id, wellFormed := parseID(s.id, p.GetReservationId())
	r, found := s.reservations.find(id)
	if !wellFormed || !found || int(id.segment) != e.Stream.Segment {
		s.blame(e, CheckSteps, "this segment has no reservation %q", p.GetReservationId())
		return nil
	}
	return &r
}

// subject finds the reservation of a step, if it has the quantity that the step states and the status that it needs.
func (s *sale) subject(e *events.Recorded, p step, quantity int64, needs pb.Reservation_Status) *numbered {
	r := s.reservationOf(e, p)
	if r == nil {
		return nil
	}
	_, releases := p.(*pb.ReservationReleased)
	_, refunds := p.(*pb.UnitsRefunded)
	active := r.state() == pb.Reservation_held || r.state() == pb.Reservation_confirmed || r.state() == pb.Reservation_waiting
	switch {
	case r.user != digest(p.GetUserId()) || r.quantity != quantity:
		s.blame(e, CheckSteps, "its buyer or quantity is not that of reservation %s", p.GetReservationId())
	case r.state() == needs:
		return r
	case (releases || refunds) && !active:
		s.blame(e, CheckRelease, "reservation %s was already %s", p.GetReservationId(), r.state())
	default:
		s.blame(e, CheckSteps, "reservation %s was %s, not %s", p.GetReservationId(), r.state(), needs)
	}
	return nil
}

// isWhole reports whether the lines of a step, given as their digest, are all those of its reservation.
func (s *sale) isWhole(e *events.Recorded, r *numbered, lines uint32) bool {
	if lines != r.lines {
		s.blame(e, CheckCart, "its lines are not those of reservation %s", r.id.text(s.id))
	}
	return lines == r.lines
}

// inRecovery reports whether an event was decided while the log was being recovered from a backup.
func inRecovery(e *events.Recorded) bool {
	marked, ok := e.Payload.(interface{ GetRecovery() bool })
	return ok && marked.GetRecovery()
}

// checkExpiry holds a step against the end of its hold, by the clock that decided the step.
func (s *sale) checkExpiry(e *events.Recorded, r *numbered, expires bool) {
	if inRecovery(e) && !expires {
		return // A hold outlasts its time in a recovery.
	}
	if due := e.Time.UnixMicro() >= r.expiresAt; due != expires {
		s.blame(e, CheckSteps, "it was decided at %s, and hold %s runs until %s",
			formatMicros(e.Time.UnixMicro()), r.id.text(s.id), formatMicros(r.expiresAt))
	}
}

func (s *sale) confirm(e *events.Recorded, p *pb.ReservationConfirmed) {
	r := s.subject(e, p, p.GetQuantity(), pb.Reservation_held)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())) {
		return
	}
	s.checkExpiry(e, r, false)
	s.post(e, s.cart(e, p.GetQuantity(), p.GetLines()), entry{held: -1, sold: +1})
	s.sell(e, r, p)
	s.reservations.save(r)
}

func (s *sale) extend(e *events.Recorded, p *pb.ReservationExtended) {
	r := s.subject(e, p, p.GetQuantity(), pb.Reservation_held)
	if r == nil {
		return
	}
	// The timer extends while expiry is held back, for as long as that lasts.
	byTimer := p.GetSource() == pb.Source_timer
	s.checkExpiry(e, r, byTimer)
	until := p.GetExpiresAt().AsTime().UnixMicro()
	if until <= r.expiresAt {
		s.blame(e, CheckSteps, "it does not lengthen hold %s", p.GetReservationId())
	}
	if latest := s.heldSince(r) + longestHold(s.adopted[e.Stream.Segment]); until > latest && !byTimer {
		s.blame(e, CheckTerms, "hold %s may run until %s at the latest", p.GetReservationId(), formatMicros(latest))
	}
	r.expiresAt = until
	s.reservations.save(r)
}

func (s *sale) release(e *events.Recorded, p *pb.ReservationReleased) {
	from, to, each := pb.Reservation_held, pb.Reservation_cancelled, entry{held: -1, free: +1}
	switch p.GetReason() {
	case pb.ReservationReleased_cancelled:
	case pb.ReservationReleased_expired:
		if to = pb.Reservation_expired; inRecovery(e) {
			s.blame(e, CheckSteps, "hold %s expires while the log is being recovered", p.GetReservationId())
		}
	case pb.ReservationReleased_refunded:
		from, to, each = pb.Reservation_confirmed, pb.Reservation_refunded, entry{sold: -1, free: +1}
	default:
		s.blame(e, CheckSteps, "it has no known reason")
		return
	}
	r := s.subject(e, p, p.GetQuantity(), from)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())) {
		return
	}
	if from == pb.Reservation_held {
		s.checkExpiry(e, r, to == pb.Reservation_expired)
	} else {
		r.refunded += narrow(r.quantity)
		s.goods.add(-r.subtotal)
		s.checkRefundedByNotice(e, r, p.GetSource())
	}
	s.checkCost(e, r, p)
	if r.paymentFailed = p.GetPaymentFailed(); r.paymentFailed && to != pb.Reservation_cancelled {
		s.blame(e, CheckSteps, "a failed payment can only cancel a hold, and reservation %s is now %s", p.GetReservationId(), to)
	}
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	s.post(e, c, each)
	s.count(e, p.GetUserId(), cart{}.plus(c, -1))
	r.status = uint8(to)
	s.reservations.save(r)
}

func (s *sale) change(e *events.Recorded, p *pb.ReservationChanged) {
	r := s.subject(e, p, p.GetPreviousQuantity(), pb.Reservation_held)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetPreviousLines())) {
		return
	}
	s.checkExpiry(e, r, false)
	if p.GetQuantity() <= 0 {
		s.blame(e, CheckConservation, "it leaves the hold with %d units", p.GetQuantity())
	}
	difference := s.cart(e, p.GetQuantity(), p.GetLines()).plus(s.cart(e, p.GetPreviousQuantity(), p.GetPreviousLines()), -1)
	if difference.takesMore() {
		s.checkOpen(e, difference, r.early)
	}
	s.post(e, difference, entry{free: -1, held: +1})
	s.count(e, p.GetUserId(), difference)
	r.pricing = s.priceChange(e, r, p)
	r.quantity, r.lines = p.GetQuantity(), digestLines(p.GetLines())
	s.reservations.save(r)
}

func (s *sale) refund(e *events.Recorded, p *pb.UnitsRefunded) {
	r := s.subject(e, p, p.GetQuantity()+p.GetKeptQuantity(), pb.Reservation_confirmed)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())+digestLines(p.GetKeptLines())) {
		return
	}
	if p.GetQuantity() <= 0 || p.GetKeptQuantity() < 0 {
		s.blame(e, CheckConservation, "it refunds %d of %d units", p.GetQuantity(), r.quantity)
		return
	}
	if r.refunded += narrow(p.GetQuantity()); int64(r.refunded) != p.GetRefundedTotal() {
		s.blame(e, CheckConservation, "it states a refunded total of %d, but the refunds add up to %d", p.GetRefundedTotal(), r.refunded)
	}
	if p.GetIdempotencyKey() == "" && p.GetKeptQuantity() > 0 && !s.redacted {
		s.blame(e, CheckOnce, "it refunds a part without an idempotency key")
	} else if s.refundKeys.repeats(p.GetReservationId(), p.GetIdempotencyKey()) {
		s.blame(e, CheckOnce, "reservation %s has an earlier refund with the same idempotency key", p.GetReservationId())
	}
	s.priceRefund(e, r, p)
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	switch {
	case p.GetRestock():
		s.post(e, c, entry{sold: -1, free: +1})
	case len(p.GetLines()) == 0:
		r.unrestocked += digestLine("", p.GetQuantity())
	default:
		r.unrestocked += digestLines(p.GetLines())
	}
	s.count(e, p.GetUserId(), cart{}.plus(c, -1))
	if kept := s.cart(e, p.GetKeptQuantity(), p.GetKeptLines()); kept.quantity > 0 {
		r.quantity, r.lines = kept.quantity, digestLines(p.GetKeptLines())
	} else {
		r.status = uint8(pb.Reservation_refunded)
	}
	s.reservations.save(r)
}

// retake needs no open sale.
func (s *sale) retake(e *events.Recorded, p *pb.ReservationRetaken) {
	from := pb.Reservation_expired
	if p.GetWasCancelled() {
		from = pb.Reservation_cancelled
	}
	r := s.subject(e, p, p.GetQuantity(), from)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())) {
		return
	}
	if p.GetWasCancelled() && !r.paymentFailed && !s.redacted {
		s.blame(e, CheckSteps, "reservation %s was cancelled, and not by a failed payment", p.GetReservationId())
	}
	if r.ruledOut {
		s.blame(e, CheckSteps, "a retake of reservation %s had been ruled out", p.GetReservationId())
	}
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	s.post(e, c, entry{free: -1, sold: +1})
	s.count(e, p.GetUserId(), c)
	s.sell(e, r, p)
	s.reservations.save(r)
}

func (s *sale) ruleOut(e *events.Recorded, p *pb.RetakeRuledOut) {
	if r := s.subject(e, p, p.GetQuantity(), pb.Reservation_expired); r != nil {
		r.ruledOut = true
		s.reservations.save(r)
	}
}
