package gateway

import (
	"net/http"

	"flashsale/gateway/api"
	"flashsale/gateway/auth"
	"flashsale/gateway/input"
	"flashsale/gateway/payments"
	pb "flashsale/proto/flashsale/v1"
)

// errNoReservation is also what a buyer hears of another's reservation.
var errNoReservation = pb.Refuse(pb.Refusal_not_found, "there is no reservation with this id")

// stepReader makes a step of a request.
type stepReader func(*exchange) (*pb.Step, *pb.Refusal)

func stepOf(action pb.Step_Action) stepReader {
	return func(x *exchange) (*pb.Step, *pb.Refusal) {
		if !input.PlausibleReservationID(x.parameter) {
			return nil, errNoReservation
		}
		step, refusal := input.Step(x.parameter, action, x.body)
		if refusal == nil && action == pb.Step_refund {
			// The refund of a whole order needs no key, and so is not refused for a bad one.
			if key, refusal := x.idempotencyKey(); refusal == nil {
				step.IdempotencyKey = key
			} else if step.GetQuantity() > 0 {
				return nil, refusal
			}
		}
		return step, refusal
	}
}

func readPayment(x *exchange) (*pb.Step, *pb.Refusal) {
	return payments.Parse(x.body, pb.Source_http)
}

// takeStep serves a route with a step on its connection's own goroutine.
func (s *Server) takeStep(x *exchange) error {
	answered := make(chan *pb.Outcome, 1)
	step, err := x.firstStep()
	for step != nil {
		s.engine.SubmitStep(step, func(outcome *pb.Outcome) { answered <- outcome })
		step, err = x.afterStep(<-answered)
	}
	return err
}

// firstStep is a read for a buyer, whose own step waits until that has shown the reservation to be theirs.
func (x *exchange) firstStep() (*pb.Step, error) {
	step, refusal := x.route.step(x)
	if refusal != nil {
		return nil, refusal
	}
	step.By = x.caller.Name()
	if x.caller.Roles != auth.Buyer {
		return step, nil
	}
	x.buyersStep = step
	return &pb.Step{ReservationId: step.GetReservationId(), Source: step.GetSource()}, nil
}

// afterStep answers, or returns the step to take next. It may wait for the rank of an entry.
func (x *exchange) afterStep(outcome *pb.Outcome) (next *pb.Step, err error) {
	reservation, refusal := outcome.GetReservation(), outcome.GetRefusal()
	if next, x.buyersStep = x.buyersStep, nil; next != nil {
		switch {
		case refusal.GetCode() == pb.Refusal_not_found, refusal == nil && reservation.GetUserId() != x.caller.UserID:
			refusal = errNoReservation
		case refusal == nil:
			refusal = checkBuyerSale(x.caller, reservation.GetSaleId())
		}
	}
	switch {
	case x.route.reportsCharge && refusal.GetCode() == pb.Refusal_paused:
		// A recovery has left the charge unrecorded. A 409 would tell the shop that it need not send the notice again.
		return nil, &pb.Refusal{Code: pb.Refusal_busy, Detail: refusal.GetDetail()}
	case refusal != nil:
		return nil, refusal
	case next.GetAction() != pb.Step_read:
		next.ByBuyer = next.GetAction() == pb.Step_change
		return next, nil
	}
	api.WriteReservation(x.json(http.StatusOK), x.visible(x.server.ranked(reservation)))
	return nil, nil
}
