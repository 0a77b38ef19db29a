package rules

import (
	"cmp"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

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
		return wrongStatus(r, step)
	}
	change := wants.Plus(has, -1)
	if len(change) == 0 {
		return done(r)
	}
	if len(change.Positive()) > 0 {
		if refusal := s.closed(s.book.at(ordinal).has(early), now); refusal != nil {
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
		Quantity: wants.Sum(), Lines: s.items.Lines(wants), PreviousQuantity: r.GetQuantity(), PreviousLines: r.GetLines(),
	}
	r.Quantity, r.Lines = event.GetQuantity(), event.GetLines()
	return Decision{Event: event, Outcome: &pb.Outcome{Reservation: r}}
}

// readChange takes the item or the quantity that a step leaves out from the hold.
func (s *Segment) readChange(has domain.Cart, step *pb.Step) (domain.Cart, *pb.Refusal) {
	if len(step.GetLines()) == 0 && len(has) > 1 && (step.GetItem() == "" || step.GetQuantity() == 0) {
		return nil, pb.Refuse(pb.Refusal_invalid_request, "the hold has %d lines, so give lines, or both item and quantity", len(has))
	}
	return readCart(s.items, cmp.Or(step.GetItem(), s.items.ID(has[0].Item)), cmp.Or(step.GetQuantity(), has[0].Count), step.GetLines())
}
