package rules

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// ErrNoReservation answers a step on an id that was never issued.
var ErrNoReservation = pb.Refuse(pb.Refusal_not_found, "there is no reservation with this id")

// DecideStep reads a reservation or moves it on.
func (s *Segment) DecideStep(step *pb.Step, now time.Time) Decision {
	ordinal, found := s.find(step.GetReservationId())
	if !found && s.recovery.Active {
		return refusedWith(errNotInBackup)
	} else if !found {
		return Decision{Outcome: &pb.Outcome{Refusal: ErrNoReservation}}
	}
	if overdue := s.overdue(ordinal, now); overdue != nil {
		return Decision{Event: overdue}
	}
	r := s.reservation(ordinal)
	switch step.GetAction() {
	case pb.Step_read:
		return done(r)
	case pb.Step_confirm, pb.Step_paid, pb.Step_refunded:
		switch p, refusal := s.newPayment(ordinal, r, step, now); {
		case refusal != nil:
			return refusedAs(r, refusal)
		case step.GetAction() == pb.Step_refunded:
			return p.decideRefunded()
		case s.recovery.Active && r.GetStatus() == pb.Reservation_waiting:
			return refuseStep(r, pb.Refusal_paused, stillWaiting) // The charge may be right, so it is not one to return.
		default:
			return p.decidePaid()
		}
	case pb.Step_failed:
		cancelled := s.cancel(r, step.GetSource()) // An order stands, since another attempt to pay has succeeded.
		if hold, isHold := cancelled.(*pb.ReservationReleased); isHold {
			hold.PaymentFailed = true
		}
		return done(r).then(cancelled)
	case pb.Step_cancel:
		if r.GetStatus() == pb.Reservation_confirmed {
			return wrongStatus(r, pb.Step_cancel)
		}
		if open := r.GetStatus() == pb.Reservation_held || r.GetStatus() == pb.Reservation_waiting; open && !meetsConditions(r, step) {
			return changedMeanwhile(r)
		}
		return done(r).then(s.cancel(r, step.GetSource()))
	case pb.Step_refund:
		return s.decideRefund(ordinal, r, step)
	case pb.Step_extend:
		return decideExtend(r, step, s.heldSince(ordinal), domain.LongestHoldSeconds(s.terms))
	case pb.Step_change:
		return s.decideChange(ordinal, r, step, now)
	default:
		return refuse(pb.Refusal_busy, "the node that has this reservation does not know this step yet")
	}
}

// DecideStepSoldOut answers a step that is short, once a complete recall has found too little of one of its items.
func (s *Segment) DecideStepSoldOut(step *pb.Step, found domain.Units, now time.Time) Decision {
	ordinal, _ := s.find(step.GetReservationId())
	r, refusal := s.reservation(ordinal), soldOut(s.items, found)
	if step.GetRetake() {
		// The step has been through both of these, or it would not have asked for stock.
		p, _ := s.newPayment(ordinal, r, step, now)
		_ = p.mergePaid()
		return p.failRetake(pb.RetakeRuledOut_sold_out, s.withRecoveryAdvice(refusal))
	}
	return refusedAs(r, refusal)
}

// cancel ends a hold or an entry, and returns the event. It is nil for any other reservation.
func (s *Segment) cancel(r *pb.Reservation, source pb.Source) events.Payload {
	switch r.GetStatus() {
	case pb.Reservation_held:
		r.Status = pb.Reservation_cancelled
		return s.released(r, pb.ReservationReleased_cancelled, source)
	case pb.Reservation_waiting:
		r.Status = pb.Reservation_cancelled
		return left(r, pb.LineLeft_cancelled, source)
	default:
		return nil
	}
}

func decideExtend(r *pb.Reservation, step *pb.Step, heldSince, longestSeconds int64) Decision {
	latest := time.UnixMicro(heldSince).Add(time.Duration(longestSeconds) * time.Second)
	switch {
	case r.GetStatus() == pb.Reservation_expired:
		return holdExpired(r)
	case r.GetStatus() != pb.Reservation_held:
		return wrongStatus(r, step.GetAction())
	case step.GetExpiresAtUs() <= r.GetExpiresAtUs():
		return done(r)
	case step.GetExpiresAtUs() > latest.UnixMicro():
		return refuse(pb.Refusal_invalid_request, "expires_at may be at most %s: a hold can last %d seconds in all, by max_hold_seconds, "+
			"or else 3 times hold_seconds", events.FormatTime(latest), longestSeconds)
	}
	event := &pb.ReservationExtended{
		ReservationId:     r.GetId(),
		UserId:            r.GetUserId(),
		Quantity:          r.GetQuantity(),
		Source:            step.GetSource(),
		ExpiresAt:         timestamp(step.GetExpiresAtUs()),
		PreviousExpiresAt: timestamp(r.GetExpiresAtUs()),
	}
	r.ExpiresAtUs = step.GetExpiresAtUs()
	return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: event}
}

// DecideExpiry releases the earliest hold that is due. It is nil if none is.
func (s *Segment) DecideExpiry(now time.Time) *pb.ReservationReleased {
	next, found := s.expiries.earliest(&s.book)
	if !found || next.at > now.UnixMicro() || s.recovery.StopsHolds {
		return nil
	}
	return s.expiry(next.item)
}

// PostponeExpiry turns the release of an expired hold into its extension. Any other event stays as it is.
func PostponeExpiry(payload events.Payload, until time.Time) events.Payload {
	expiry, ok := payload.(*pb.ReservationReleased)
	if !ok || expiry.GetReason() != pb.ReservationReleased_expired {
		return payload
	}
	return &pb.ReservationExtended{
		ReservationId:     expiry.GetReservationId(),
		UserId:            expiry.GetUserId(),
		Quantity:          expiry.GetQuantity(),
		Source:            pb.Source_timer,
		ExpiresAt:         timestamp(until.Add(time.Microsecond - 1).UnixMicro()), // Rounded down, it could be due again.
		PreviousExpiresAt: expiry.GetExpiresAt(),
	}
}

// overdue is the event that time has brought about for a reservation, and that is not logged yet. It is nil if none is.
func (s *Segment) overdue(ordinal uint32, now time.Time) events.Payload {
	switch {
	case s.due(ordinal, now):
		return s.expiry(ordinal)
	case s.book.at(ordinal).is(pb.Reservation_waiting) && s.hasEnded(int(s.book.at(ordinal).item), now) && !s.recovery.Active:
		return left(s.reservation(ordinal), pb.LineLeft_unserved, pb.Source_timer)
	default:
		return nil
	}
}

func (s *Segment) due(ordinal uint32, now time.Time) bool {
	e := s.book.at(ordinal)
	return e.is(pb.Reservation_held) && e.expiresAt <= now.UnixMicro() && !s.recovery.StopsHolds
}

func (s *Segment) expiry(ordinal uint32) *pb.ReservationReleased {
	return s.released(s.reservation(ordinal), pb.ReservationReleased_expired, pb.Source_timer)
}

func (s *Segment) released(r *pb.Reservation, reason pb.ReservationReleased_Reason, source pb.Source) *pb.ReservationReleased {
	event := &pb.ReservationReleased{
		ReservationId: r.GetId(),
		UserId:        r.GetUserId(),
		Quantity:      r.GetQuantity(),
		Source:        source,
		Reason:        reason,
		Lines:         r.GetLines(),
		Currency:      s.currency(),
		Subtotal:      r.Subtotal,
	}
	if reason != pb.ReservationReleased_refunded {
		event.ExpiresAt = timestamp(r.GetExpiresAtUs())
	}
	return event
}

func done(r *pb.Reservation) Decision {
	return Decision{Outcome: &pb.Outcome{Reservation: r}}
}

func holdExpired(r *pb.Reservation) Decision {
	return refuseStep(r, pb.Refusal_hold_expired, "the hold expired at "+events.FormatTime(time.UnixMicro(r.GetExpiresAtUs())))
}

func wrongStatus(r *pb.Reservation, action pb.Step_Action) Decision {
	return refuseStep(r, pb.Refusal_wrong_status,
		"cannot "+action.String()+" a reservation whose status is "+r.GetStatus().String())
}

func meetsConditions(r *pb.Reservation, step *pb.Step) bool {
	return cmp.Or(step.GetIfStatus(), r.GetStatus()) == r.GetStatus() && cmp.Or(step.GetIfQuantity(), r.GetQuantity()) == r.GetQuantity()
}

func changedMeanwhile(r *pb.Reservation) Decision {
	return refuseStep(r, pb.Refusal_wrong_status,
		fmt.Sprintf("the reservation is %s with a quantity of %d, which is not what if_status and if_quantity require", r.GetStatus(), r.GetQuantity()))
}

func refuseStep(r *pb.Reservation, code pb.Refusal_Code, detail string) Decision {
	return Decision{Outcome: &pb.Outcome{Refusal: &pb.Refusal{Code: code, Detail: detail, Reservation: r}}}
}

// refusedAs gives a step the refusal that a purchase would get.
func refusedAs(r *pb.Reservation, refusal *pb.Refusal) Decision {
	refusal = proto.CloneOf(refusal)
	refusal.Reservation = r
	return refusedWith(refusal)
}

// decideChange is a purchase's decision on the difference. A refusal leaves the hold as it was.
func (s *Segment) decideChange(ordinal uint32, r *pb.Reservation, step *pb.Step, now time.Time) Decision {
	has := s.book.cart(ordinal)
	wants, refusal := s.readChange(has, step)
	switch {
	case refusal != nil:
		return refusedWith(refusal)
	case r.GetStatus() == pb.Reservation_expired:
		return holdExpired(r)
	case r.GetStatus() != pb.Reservation_held:
		return wrongStatus(r, step.GetAction())
	}
	change := wants.Plus(has, -1)
	if len(change) == 0 {
		return done(r)
	}
	g := s.priceNow(wants, s.goodsOf(ordinal))
	if refusal := s.checkSubtotal(g); refusal != nil {
		return refusedWith(refusal)
	}
	if len(change.Positive()) > 0 {
		if refusal := s.closed(change, s.book.at(ordinal).has(early), now); refusal != nil {
			return refusedAs(r, refusal)
		}
		if obstacle, found := s.obstacle(r.GetUserId(), change, now); obstacle.Outcome != nil {
			return refusedAs(r, obstacle.Outcome.GetRefusal())
		} else if found {
			return obstacle
		}
	}
	event := &pb.ReservationChanged{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Source: step.GetSource(),
		PreviousQuantity: r.GetQuantity(), PreviousLines: r.GetLines(), Currency: s.currency(), ByBuyer: onlyIf(step.GetByBuyer()),
	}
	s.show(r, g)
	event.Quantity, event.Lines, event.Subtotal = r.GetQuantity(), r.GetLines(), r.Subtotal
	return Decision{Event: event, Outcome: &pb.Outcome{Reservation: r}}
}

// readChange takes the item or the quantity that a step leaves out from the hold.
func (s *Segment) readChange(has domain.Cart, step *pb.Step) (domain.Cart, *pb.Refusal) {
	if len(step.GetLines()) == 0 && len(has) > 1 && (step.GetItem() == "" || step.GetQuantity() == 0) {
		return nil, pb.Refuse(pb.Refusal_invalid_request, "the hold has %d lines, so give lines, or both item and quantity", len(has))
	}
	return readCart(s.items, cmp.Or(step.GetItem(), s.items.ID(has[0].Item)), cmp.Or(step.GetQuantity(), has[0].Count), step.GetLines())
}
