package payments

import (
	"errors"

	pb "flashsale/proto/flashsale/v1"
)

// Engine takes steps on reservations. Its errors are *pb.Refusal.
type Engine interface {
	Step(step *pb.Step) (*pb.Reservation, error)
}

// apply takes the steps that a payment calls for.
//
// Applying it again, at any later time, changes nothing. Every outcome ends a hold. From there only a retake or a
// refund moves a reservation on: a retake that fails is final, and a refund leaves a status that nothing moves it from.
// The exception is paid for an entry that waits: it is refused, and the buyer keeps their place.
func apply(engine Engine, p payment) error {
	switch p.outcome {
	case paid:
		confirm := p.step(pb.Step_confirm)
		confirm.Reference, confirm.Retake = p.reference, p.retake
		_, err := engine.Step(confirm)
		return err
	case failed:
		_, err := engine.Step(p.step(pb.Step_cancel))
		if refusedAs(err, pb.Reservation_confirmed) {
			return nil // Another attempt to pay succeeded.
		}
		return err
	default:
		if err := p.checkWhole(engine); err != nil {
			return err
		}
		return refund(engine, p)
	}
}

func (p payment) step(action pb.Step_Action) *pb.Step {
	return &pb.Step{ReservationId: p.reservationID, Action: action, Source: pb.Source_kafka}
}

// refund leaves the buyer with nothing, for good. Between any two of its steps the reservation may expire, or be
// served, confirmed or retaken, so each goes by what the one before it found.
func refund(engine Engine, p payment) error {
	reservation, err := engine.Step(p.step(pb.Step_refund))
	if refusedAs(err, pb.Reservation_held) || refusedAs(err, pb.Reservation_waiting) {
		reservation, err = engine.Step(p.step(pb.Step_cancel))
	}
	if refusedAs(err, pb.Reservation_expired) || reservation.GetStatus() == pb.Reservation_expired {
		reservation, err = engine.Step(p.step(pb.Step_rule_out_retake))
	}
	if refusedAs(err, pb.Reservation_confirmed) || reservation.GetStatus() == pb.Reservation_confirmed {
		_, err = engine.Step(p.step(pb.Step_refund))
	}
	if refusedAs(err, pb.Reservation_cancelled) || refusedAs(err, pb.Reservation_unserved) {
		return nil // It has no units to free.
	}
	return err
}

// checkWhole refuses the refund of a part, which would otherwise put all of the order's units back on sale. It goes by
// the order as it was bought, since the news of a part may follow that part's refund over HTTP.
func (p payment) checkWhole(engine Engine) error {
	if p.quantity <= 0 && p.unitsInLines <= 0 {
		return nil
	}
	reservation, err := engine.Step(p.step(pb.Step_read))
	if err != nil {
		return err
	}
	bought, named := reservation.GetRefundedQuantity(), p.quantity
	if reservation.GetStatus() != pb.Reservation_refunded {
		bought += reservation.GetQuantity()
	}
	if p.unitsInLines > 0 && len(reservation.GetLines()) > 0 { // In a sale without items, lines are the sender's own.
		named = p.unitsInLines
	}
	if named > 0 && named < float64(bought) {
		refusal := pb.Refuse(pb.Refusal_invalid_request, "quantity is %v, but a message refunds all %d units: refund a part over HTTP", named, bought)
		refusal.Reservation = reservation
		return refusal
	}
	return nil
}

// refusedAs reports whether a step was refused because the reservation has this status.
func refusedAs(err error, status pb.Reservation_Status) bool {
	refusal, _ := errors.AsType[*pb.Refusal](err)
	return refusal.GetCode() == pb.Refusal_wrong_status && refusal.GetReservation().GetStatus() == status
}
