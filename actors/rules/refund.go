package rules

import (
	"fmt"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// refundKey is an idempotency key, which belongs to its reservation.
type refundKey struct {
	ordinal uint32
	key     string
}

type refund struct {
	units         domain.Cart
	restock, last bool
}

func namesUnits(step *pb.Step) bool {
	return step.GetQuantity() > 0 || len(step.GetLines()) > 0
}

func (s *Segment) decideRefund(ordinal uint32, r *pb.Reservation, step *pb.Step) Decision {
	key, has := step.GetIdempotencyKey(), s.book.cart(ordinal)
	if earlier, repeated := s.refunds[refundKey{ordinal, key}]; repeated {
		if !s.sameRefund(earlier, step) {
			return refuse(pb.Refusal_idempotency_key_reused, "the idempotency key has been used for another refund of this reservation")
		}
		return done(r)
	}
	if status := r.GetStatus(); status != pb.Reservation_confirmed && status != pb.Reservation_refunded {
		return wrongStatus(r, pb.Step_refund)
	}
	if !meetsConditions(r, step) {
		return changedMeanwhile(r)
	}
	units, refusal := s.readRefund(has, step)
	if refusal != nil {
		return refusedAs(r, refusal)
	}
	kept := has.Plus(units, -1)
	// Refunding all is safe to repeat, unless it names its units under a key that is new.
	all := len(kept) == 0 && (key == "" || !namesUnits(step))
	excess := slices.IndexFunc(kept, func(u domain.Units) bool { return u.Count < 0 })
	switch {
	case r.GetStatus() == pb.Reservation_refunded && step.GetNoRestock() && !s.keptOffSale[ordinal]:
		return refuseStep(r, pb.Refusal_wrong_status, "restock is false, but the order has been refunded and its units are back on sale; withdraw them with an adjustment")
	case r.GetStatus() == pb.Reservation_refunded && all:
		return done(r)
	case r.GetStatus() == pb.Reservation_refunded:
		return refuseStep(r, pb.Refusal_exceeds_order, "all of the reservation has been refunded")
	case excess >= 0:
		return s.exceedsOrder(r, has, units, kept[excess].Item)
	case len(kept) > 0 && key == "":
		return refuse(pb.Refusal_invalid_request, "a refund of a part needs an Idempotency-Key, or a retry would refund it twice")
	}
	had := s.goodsOf(ordinal)
	return s.refundUnits(r, step, s.priceNow(units, had), s.priceNow(kept, had), all && !step.GetNoRestock())
}

func (s *Segment) refundUnits(r *pb.Reservation, step *pb.Step, units, kept goods, plain bool) Decision {
	r.RefundedQuantity += units.cart.Sum()
	decision := done(r)
	if plain {
		event := s.released(r, pb.ReservationReleased_refunded, step.GetSource())
		decision.Event, event.IdempotencyKey = event, step.GetIdempotencyKey()
	} else {
		var refunded, rest pb.Reservation
		s.show(&refunded, units)
		if len(kept.cart) > 0 {
			s.show(&rest, kept)
		}
		decision.Event = &pb.UnitsRefunded{
			ReservationId: r.GetId(), UserId: r.GetUserId(), Source: step.GetSource(), Quantity: refunded.GetQuantity(), Lines: refunded.GetLines(),
			Restock: !step.GetNoRestock(), IdempotencyKey: step.GetIdempotencyKey(),
			KeptQuantity: rest.GetQuantity(), KeptLines: rest.GetLines(), RefundedTotal: r.GetRefundedQuantity(),
			Currency: s.currency(), Subtotal: refunded.Subtotal, KeptSubtotal: rest.Subtotal,
		}
	}
	if len(kept.cart) == 0 {
		r.Status = pb.Reservation_refunded
	} else {
		s.show(r, kept)
	}
	return decision
}

// readRefund is the units that a step names, of those that a reservation has.
func (s *Segment) readRefund(has domain.Cart, step *pb.Step) (domain.Cart, *pb.Refusal) {
	switch quantity := step.GetQuantity(); {
	case len(step.GetLines()) > 0:
		return readCart(s.items, "", 0, step.GetLines())
	case quantity == 0 || quantity == has.Sum():
		return has, nil
	case len(has) == 1:
		return domain.Cart{{Item: has[0].Item, Count: quantity}}, nil
	case quantity > has.Sum():
		return nil, pb.Refuse(pb.Refusal_exceeds_order, "the refund is of %d units, and the buyer has %d", quantity, has.Sum())
	default:
		return nil, pb.Refuse(pb.Refusal_invalid_request, "the reservation has %d lines, so give lines in place of quantity", len(has))
	}
}

func (s *Segment) sameRefund(earlier refund, step *pb.Step) bool {
	// Only lines can name a part that is of several items.
	named := len(step.GetLines()) > 0 || step.GetQuantity() > 0 && len(earlier.units) == 1
	if earlier.restock == step.GetNoRestock() || !named && !earlier.last {
		return false
	}
	units, _ := s.readRefund(earlier.units, step)
	return slices.Equal(units, earlier.units)
}

func (s *Segment) exceedsOrder(r *pb.Reservation, has, units domain.Cart, item int) Decision {
	asked, _ := units.Find(item)
	remains, _ := has.Find(item)
	what := "units"
	if s.items.Named() {
		what = fmt.Sprintf("units of item %q", s.items.ID(item))
	}
	return refuseStep(r, pb.Refusal_exceeds_order, fmt.Sprintf("the refund is of %d %s, and the buyer has %d", asked, what, remains))
}
