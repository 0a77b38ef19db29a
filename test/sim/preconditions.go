package sim

import (
	"fmt"
	"slices"
	"strings"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// A precondition is a step's if_status and if_quantity. Its name is part of the step's sender, which the event repeats.

const preconditionPrefix = "if "

// addPrecondition mostly names what the client last saw, which a grant, a change or a refund may since have outdated.
func (w *world) addPrecondition(step *pb.Step, seen *pb.Reservation) {
	if action := step.GetAction(); !w.conditions.preconditions || action != pb.Step_cancel && action != pb.Step_refund {
		return
	}
	if w.chance(0.5) {
		step.IfStatus = seen.GetStatus()
		if step.GetAction() == pb.Step_refund && w.chance(0.9) {
			step.IfStatus = pb.Reservation_confirmed
		}
	}
	if w.chance(0.5) {
		step.IfQuantity = seen.GetQuantity() + w.random.Int64N(3)/2
	}
}

func preconditionName(status pb.Reservation_Status, quantity int64) string {
	return fmt.Sprint(preconditionPrefix, status, " ", quantity)
}

func preconditionOf(step *pb.Step) string {
	return preconditionName(step.GetIfStatus(), step.GetIfQuantity())
}

func (s standing) meets(precondition string) bool {
	status, quantity := s.status, s.has.sum()
	return slices.Contains([]string{
		preconditionName(0, 0), preconditionName(status, 0), preconditionName(0, quantity), preconditionName(status, quantity),
	}, precondition)
}

// checkPrecondition takes an event that the ledger has just entered.
func (l *ledger) checkPrecondition(payload events.Payload) {
	step, ofAStep := payload.(interface {
		GetBy() string
		GetReservationId() string
	})
	if !ofAStep || l.w.result.Violation != nil {
		return
	}
	for name := range strings.SplitSeq(step.GetBy(), betweenNames) {
		if !strings.HasPrefix(name, preconditionPrefix) {
			continue
		}
		l.w.result.Counts["a precondition is met"]++
		history := l.bookings[step.GetReservationId()].history
		if before := history[len(history)-2]; !before.meets(name) {
			l.w.violate("precondition ignored: %v, for a reservation that was %+v", payload, before)
		}
	}
}

// failsPrecondition reports whether a step would have acted on a reservation, had it met the precondition.
func (s *stepWitness) failsPrecondition(as standing) bool {
	wouldAct := as.status == pb.Reservation_held || as.status == pb.Reservation_waiting
	if s.step.GetAction() == pb.Step_refund {
		wouldAct = isOrder(as.status)
	}
	if !wouldAct || as.meets(preconditionOf(s.step)) {
		return false
	}
	s.l.w.result.Counts["a precondition refuses a "+s.step.GetAction().String()]++
	return true
}
