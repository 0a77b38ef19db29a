package payments

import (
	"errors"

	pb "flashsale/proto/flashsale/v1"
)

// Engine takes steps on reservations. Its errors are *pb.Refusal.
type Engine interface {
	Step(step *pb.Step) (*pb.Reservation, error)
}

// Apply takes payment news, and returns the reservation as that leaves it. Its errors are *pb.Refusal.
func Apply(engine Engine, news []byte, source pb.Source) (*pb.Reservation, error) {
	p, refusal := parsePayment(news)
	if refusal != nil {
		return nil, refusal
	}
	return applier{engine, source, p}.apply()
}

// applier has one payment, and the way by which it came.
type applier struct {
	engine Engine
	source pb.Source
	payment
}

// apply takes the steps that a payment calls for.
//
// Applying it again, at any later time, changes nothing. Every outcome ends a hold. From there only a retake or a
// refund moves a reservation on: a retake that fails is final, and a refund leaves a status that nothing moves it from.
// The exception is paid for an entry that waits: it is refused, and the buyer keeps their place.
func (a applier) apply() (*pb.Reservation, error) {
	switch a.outcome {
	case paid:
		return a.engine.Step(&pb.Step{
			ReservationId: a.reservationID, Action: pb.Step_confirm, Source: a.source, Reference: a.reference, Retake: a.retake,
		})
	case failed:
		reservation, err := a.step(pb.Step_cancel)
		if refusedAs(err, pb.Reservation_confirmed) {
			return reservationIn(err), nil // Another attempt to pay succeeded.
		}
		return reservation, err
	default:
		if err := a.checkWhole(); err != nil {
			return nil, err
		}
		return a.refund()
	}
}

func (a applier) step(action pb.Step_Action) (*pb.Reservation, error) {
	return a.engine.Step(&pb.Step{ReservationId: a.reservationID, Action: action, Source: a.source})
}

// refund leaves the buyer with nothing, for good. Between any two of its steps the reservation may expire, or be
// served, confirmed or retaken, so each goes by what the one before it found.
func (a applier) refund() (*pb.Reservation, error) {
	reservation, err := a.step(pb.Step_refund)
	if refusedAs(err, pb.Reservation_held) || refusedAs(err, pb.Reservation_waiting) {
		reservation, err = a.step(pb.Step_cancel)
	}
	if refusedAs(err, pb.Reservation_expired) || reservation.GetStatus() == pb.Reservation_expired {
		reservation, err = a.step(pb.Step_rule_out_retake)
	}
	if refusedAs(err, pb.Reservation_confirmed) || reservation.GetStatus() == pb.Reservation_confirmed {
		reservation, err = a.step(pb.Step_refund)
	}
	if refusedAs(err, pb.Reservation_cancelled) || refusedAs(err, pb.Reservation_unserved) {
		return reservationIn(err), nil // It has no units to free.
	}
	return reservation, err
}

// checkWhole refuses the refund of a part, which would otherwise put all of the order's units back on sale. It goes by
// the order as it was bought, since the news of a part may follow that part's own refund.
func (a applier) checkWhole() error {
	if a.quantity <= 0 && a.unitsInLines <= 0 {
		return nil
	}
	reservation, err := a.step(pb.Step_read)
	if err != nil {
		return err
	}
	bought, named := reservation.GetRefundedQuantity(), a.quantity
	if reservation.GetStatus() != pb.Reservation_refunded {
		bought += reservation.GetQuantity()
	}
	if a.unitsInLines > 0 && len(reservation.GetLines()) > 0 { // In a sale without items, lines are the sender's own.
		named = a.unitsInLines
	}
	if named > 0 && named < float64(bought) {
		refusal := pb.Refuse(pb.Refusal_invalid_request, "quantity is %v, but a message refunds all %d units: refund a part with POST /v1/reservations/{id}/refund",
			named, bought)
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

func reservationIn(err error) *pb.Reservation {
	refusal, _ := errors.AsType[*pb.Refusal](err)
	return refusal.GetReservation()
}
