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
// Applying it again, at any later time, changes nothing. Every outcome ends a hold; only a refund moves a
// reservation on from there, and a refund leaves it in a status that nothing moves it from.
func apply(engine Engine, p payment) error {
	step := func(action pb.Step_Action, reference string) error {
		_, err := engine.Step(&pb.Step{
			ReservationId: p.reservationID, Action: action, Source: pb.Source_kafka, Reference: reference,
		})
		return err
	}
	switch p.outcome {
	case paid:
		return step(pb.Step_confirm, p.reference)
	case failed:
		err := step(pb.Step_cancel, "")
		if refusedAs(err, pb.Reservation_confirmed) {
			return nil // Another attempt to pay succeeded.
		}
		return err
	default:
		if err := p.checkWhole(engine); err != nil {
			return err
		}
		err := step(pb.Step_refund, "")
		if refusedAs(err, pb.Reservation_held) {
			if err = step(pb.Step_cancel, ""); refusedAs(err, pb.Reservation_confirmed) {
				err = step(pb.Step_refund, "") // It was confirmed between the two steps.
			}
		}
		if refusedAs(err, pb.Reservation_cancelled) || refusedAs(err, pb.Reservation_expired) {
			return nil // The units are free already.
		}
		return err
	}
}

// refusedAs reports whether a step was refused because the reservation has this status.
func refusedAs(err error, status pb.Reservation_Status) bool {
	refusal, _ := errors.AsType[*pb.Refusal](err)
	return refusal.GetCode() == pb.Refusal_wrong_status && refusal.GetReservation().GetStatus() == status
}
