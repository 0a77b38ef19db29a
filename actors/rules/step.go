package rules

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// longestHold is how many times hold_seconds a hold may last, with extensions.
const longestHold = 3

// ErrNoReservation answers a step on an id that was never issued.
var ErrNoReservation = pb.Refuse(pb.Refusal_not_found, "there is no reservation with this id")

// DecideStep reads, confirms, cancels, refunds or extends a reservation.
func (s *Segment) DecideStep(step *pb.Step, now time.Time) Decision {
	ordinal, found := s.find(step.GetReservationId())
	if !found {
		return Decision{Outcome: &pb.Outcome{Refusal: ErrNoReservation}}
	}
	if s.due(ordinal, now) {
		return Decision{Event: s.expiry(ordinal)}
	}
	r := s.reservation(ordinal)
	switch step.GetAction() {
	case pb.Step_read:
		return done(r)
	case pb.Step_confirm:
		return decideConfirm(r, step)
	case pb.Step_cancel:
		return decideCancel(r, step)
	case pb.Step_refund:
		return decideRefund(r, step)
	case pb.Step_extend:
		return decideExtend(r, step, r.GetCreatedAtUs()+longestHold*s.holdMicros())
	default:
		return refuse(pb.Refusal_busy, "the node that has this reservation does not know this step yet")
	}
}

func decideConfirm(r *pb.Reservation, step *pb.Step) Decision {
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
			ReservedAt:    timestamp(r.GetCreatedAtUs()),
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
	case pb.Reservation_confirmed:
		return wrongStatus(r, step)
	default:
		return done(r)
	}
}

func decideRefund(r *pb.Reservation, step *pb.Step) Decision {
	switch r.GetStatus() {
	case pb.Reservation_confirmed:
		r.Status = pb.Reservation_refunded
		return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: released(r, pb.ReservationReleased_refunded, step.GetSource())}
	case pb.Reservation_refunded:
		return done(r)
	default:
		return wrongStatus(r, step)
	}
}

func decideExtend(r *pb.Reservation, step *pb.Step, latest int64) Decision {
	switch {
	case r.GetStatus() == pb.Reservation_expired:
		return holdExpired(r)
	case r.GetStatus() != pb.Reservation_held:
		return wrongStatus(r, step)
	case step.GetExpiresAtUs() > latest:
		return refuse(pb.Refusal_invalid_request, "expires_at may be at most %s, %d times hold_seconds after the hold began",
			events.FormatTime(time.UnixMicro(latest)), longestHold)
	case step.GetExpiresAtUs() <= r.GetExpiresAtUs():
		return done(r)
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
