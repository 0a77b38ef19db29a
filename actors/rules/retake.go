package rules

import (
	"cmp"
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// decideRetake sells an expired hold's units to its buyer after all, whatever the sale's window says.
func (s *Segment) decideRetake(ordinal uint32, r *pb.Reservation, step *pb.Step, now time.Time) Decision {
	if s.book.at(ordinal).has(retakeRuledOut) {
		return expiredBecause(r, "a retake has been refused or its payment refunded, which is final")
	}
	if obstacle, found := s.obstacle(r.GetUserId(), s.book.cart(ordinal), now); obstacle.Outcome != nil {
		return failRetake(r, step, pb.RetakeRuledOut_limit_reached, obstacle.Outcome.GetRefusal())
	} else if found {
		return obstacle
	}
	r.Status, r.Reference = pb.Reservation_confirmed, cmp.Or(step.GetReference(), r.GetReference())
	return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: &pb.ReservationRetaken{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Source: step.GetSource(),
		Reference: r.GetReference(), ReservedAt: timestamp(s.heldSince(ordinal)),
	}}
}

// failRetake logs the refusal. The shop now returns the money, so a repeat must not succeed.
func failRetake(r *pb.Reservation, step *pb.Step, reason pb.RetakeRuledOut_Reason, cause *pb.Refusal) Decision {
	decision := expiredBecause(r, "it cannot be retaken: "+cause.GetDetail())
	decision.Event = ruledOut(r, step, reason)
	return decision
}

func (s *Segment) decideRuleOut(ordinal uint32, r *pb.Reservation, step *pb.Step) Decision {
	decision := done(r)
	if r.GetStatus() == pb.Reservation_expired && !s.book.at(ordinal).has(retakeRuledOut) {
		decision.Event = ruledOut(r, step, pb.RetakeRuledOut_refunded)
	}
	return decision
}

func ruledOut(r *pb.Reservation, step *pb.Step, reason pb.RetakeRuledOut_Reason) *pb.RetakeRuledOut {
	return &pb.RetakeRuledOut{ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Source: step.GetSource(), Reason: reason}
}

func expiredBecause(r *pb.Reservation, cause string) Decision {
	decision := holdExpired(r)
	decision.Outcome.Refusal.Detail += ", and " + cause
	return decision
}
