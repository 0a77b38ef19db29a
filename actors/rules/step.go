package rules

import (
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
	if !found {
		return Decision{Outcome: &pb.Outcome{Refusal: ErrNoReservation}}
	}
	if overdue := s.overdue(ordinal, now); overdue != nil {
		return Decision{Event: overdue}
	}
	r := s.reservation(ordinal)
	switch step.GetAction() {
	case pb.Step_read:
		return done(r)
	case pb.Step_confirm:
		if step.GetRetake() && r.GetStatus() == pb.Reservation_expired {
			return s.decideRetake(ordinal, r, step, now)
		}
		return decideConfirm(r, step, s.heldSince(ordinal))
	case pb.Step_cancel:
		return decideCancel(r, step)
	case pb.Step_refund:
		return s.decideRefund(ordinal, r, step)
	case pb.Step_extend:
		return decideExtend(r, step, s.heldSince(ordinal), s.terms.LongestHoldSeconds())
	case pb.Step_change:
		return s.decideChange(ordinal, r, step, now)
	case pb.Step_rule_out_retake:
		return s.decideRuleOut(ordinal, r, step)
	default:
		return refuse(pb.Refusal_busy, "the node that has this reservation does not know this step yet")
	}
}

// DecideStepSoldOut answers a step that is short, once a complete recall has found too little of one of its items.
func (s *Segment) DecideStepSoldOut(step *pb.Step, found domain.Units) Decision {
	ordinal, _ := s.find(step.GetReservationId())
	r, refusal := s.reservation(ordinal), soldOut(s.items, found)
	if step.GetRetake() {
		return failRetake(r, step, pb.RetakeRuledOut_sold_out, refusal)
	}
	return refusedAs(r, refusal)
}

func decideConfirm(r *pb.Reservation, step *pb.Step, heldSince int64) Decision {
	switch r.GetStatus() {
	case pb.Reservation_held:
		r.Status = pb.Reservation_confirmed
		if step.GetReference() != "" {
			r.Reference = step.GetReference()
		}
		return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: &pb.ReservationConfirmed{
			ReservationId: r.GetId(),
			UserId:        r.GetUserId(),
			Quantity:      r.GetQuantity(),
			Source:        step.GetSource(),
			Reference:     r.GetReference(),
			ExpiresAt:     timestamp(r.GetExpiresAtUs()),
			ReservedAt:    timestamp(heldSince),
			Lines:         r.GetLines(),
		}}
	case pb.Reservation_confirmed, pb.Reservation_refunded:
		// Without both references nothing shows a second charge, and a false alarm would have the only one paid back.
		if step.GetReference() != "" && r.GetReference() != "" && step.GetReference() != r.GetReference() {
			return refuseStep(r, pb.Refusal_reference_mismatch,
				"the reservation was confirmed with another reference, so this may be a second charge")
		}
		return done(r)
	case pb.Reservation_expired:
		return holdExpired(r)
	default:
		return wrongStatus(r, step)
	}
}

func decideCancel(r *pb.Reservation, step *pb.Step) Decision {
	switch r.GetStatus() {
	case pb.Reservation_held:
		r.Status = pb.Reservation_cancelled
		return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: released(r, pb.ReservationReleased_cancelled, step.GetSource())}
	case pb.Reservation_waiting:
		r.Status = pb.Reservation_cancelled
		return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: left(r, pb.LineLeft_cancelled, step.GetSource())}
	case pb.Reservation_confirmed:
		return wrongStatus(r, step)
	default:
		return done(r)
	}
}

func decideExtend(r *pb.Reservation, step *pb.Step, heldSince, longestSeconds int64) Decision {
	latest := time.UnixMicro(heldSince).Add(time.Duration(longestSeconds) * time.Second)
	switch {
	case r.GetStatus() == pb.Reservation_expired:
		return holdExpired(r)
	case r.GetStatus() != pb.Reservation_held:
		return wrongStatus(r, step)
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
	if len(s.expiries) == 0 || !s.due(s.expiries[0].item, now) {
		return nil
	}
	return s.expiry(s.expiries[0].item)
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
	case s.book.at(ordinal).is(pb.Reservation_waiting) && s.terms.StateAt(now) == pb.Stock_ended:
		return left(s.reservation(ordinal), pb.LineLeft_unserved, pb.Source_timer)
	default:
		return nil
	}
}

func (s *Segment) due(ordinal uint32, now time.Time) bool {
	e := s.book.at(ordinal)
	return e.is(pb.Reservation_held) && e.expiresAt <= now.UnixMicro()
}

func (s *Segment) expiry(ordinal uint32) *pb.ReservationReleased {
	return released(s.reservation(ordinal), pb.ReservationReleased_expired, pb.Source_timer)
}

func released(r *pb.Reservation, reason pb.ReservationReleased_Reason, source pb.Source) *pb.ReservationReleased {
	event := &pb.ReservationReleased{
		ReservationId: r.GetId(),
		UserId:        r.GetUserId(),
		Quantity:      r.GetQuantity(),
		Source:        source,
		Reason:        reason,
		Lines:         r.GetLines(),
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

func wrongStatus(r *pb.Reservation, step *pb.Step) Decision {
	return refuseStep(r, pb.Refusal_wrong_status,
		"cannot "+step.GetAction().String()+" a reservation whose status is "+r.GetStatus().String())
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
