package domain

import pb "flashsale/proto/flashsale/v1"

// EventTypes has a row for each type of event: the format that may write it, its stream, and its effect.
// docs/maintainers/adding-an-event.md says what else a new one needs.
var EventTypes = []*EventType{
	row(1, OfSale, func(e *pb.SaleCreated) Effect {
		effect := listed(e.GetTerms().GetItems())
		if effect.Terms = e.GetTerms(); effect.Terms.GetMoreItems() == 0 {
			effect.Units = effect.Terms.GetStock()
		}
		return effect
	}),
	row(1, OfSale, func(e *pb.SaleTermsChanged) Effect { return Effect{Terms: e.GetTerms()} }),
	row(1, OfSale, func(e *pb.StockAdjusted) Effect {
		effect := Effect{Units: e.GetDelta(), Lines: e.GetLines(), Each: Change{Total: +1, Pool: +1}}
		if e.GetItem() != "" {
			effect.Lines = []*pb.Line{{Item: e.GetItem(), Quantity: e.GetDelta()}}
		}
		return effect
	}),
	row(1, OfSale, func(e *pb.StockGranted) Effect { return move(e, Change{Pool: -1}) }),
	row(1, OfSale, func(e *pb.StockReclaimed) Effect { return move(e, Change{Pool: +1}) }),
	row(1, OfSegment, func(e *pb.TermsAdopted) Effect { return Effect{Terms: e.GetTerms()} }),
	row(1, OfSegment, func(e *pb.StockReceived) Effect { return move(e, Change{Free: +1}) }),
	row(1, OfSegment, func(e *pb.StockReturned) Effect { return move(e, Change{Free: -1}) }),
	row(1, OfSegment, reserved),
	row(1, OfSegment, func(e *pb.ReservationConfirmed) Effect {
		effect := step(e, pb.Reservation_held, pb.Reservation_confirmed)
		effect.Timer.Was, effect.Order.Reference = micros(e.GetExpiresAt()), &e.Reference
		return effect
	}),
	row(1, OfSegment, func(e *pb.ReservationExtended) Effect {
		effect := note(e.GetReservationId(), pb.Reservation_held)
		effect.Timer = Timer{Was: micros(e.GetPreviousExpiresAt()), Is: micros(e.GetExpiresAt())}
		return effect
	}),
	row(1, OfSegment, func(e *pb.ReservationReleased) Effect {
		t := Release(e.GetReason())
		effect := step(e, t.From, t.To)
		effect.Timer.Was = micros(e.GetExpiresAt())
		return effect
	}),
	row(2, OfSegment, func(e *pb.ReservationChanged) Effect {
		effect := note(e.GetReservationId(), pb.Reservation_held)
		effect.Units, effect.Lines = e.GetQuantity()-e.GetPreviousQuantity(), minus(e.GetLines(), e.GetPreviousLines())
		effect.Each = Change{Free: -1, Held: +1, Limit: +1}
		effect.Order.Quantity, effect.Order.Lines = e.GetQuantity(), e.GetLines()
		return effect
	}),
	row(2, OfSegment, func(e *pb.UnitsRefunded) Effect {
		effect := step(e, pb.Reservation_confirmed, pb.Reservation_refunded)
		if !e.GetRestock() {
			effect.Each = Change{Limit: -1}
		}
		if order := &effect.Order; e.GetKeptQuantity() > 0 {
			order.To, order.RefundedInPart = pb.Reservation_confirmed, e.GetRefundedTotal()
			order.Quantity, order.Lines = e.GetKeptQuantity(), e.GetKeptLines()
		}
		return effect
	}),
	row(2, OfSegment, func(e *pb.ReservationRetaken) Effect {
		from := pb.Reservation_expired
		if e.GetWasCancelled() {
			from = pb.Reservation_cancelled
		}
		effect := step(e, from, pb.Reservation_confirmed)
		effect.Order.Reference = &e.Reference
		return effect
	}),
	row(2, OfSegment, func(e *pb.RetakeRuledOut) Effect { return note(e.GetReservationId(), pb.Reservation_expired) }),
	row(2, OfSegment, func(e *pb.LineJoined) Effect {
		effect := step(e, NoStatus, pb.Reservation_waiting)
		order := &effect.Order
		order.UserID, order.Reference, order.Metadata = e.GetUserId(), &e.Reference, e.GetMetadata()
		order.Quantity, order.Lines, order.Weight = effect.Units, effect.Lines, e.GetWeight()
		return effect
	}),
	row(2, OfSegment, func(e *pb.LineLeft) Effect {
		if e.GetReason() == pb.LineLeft_unserved {
			return step(e, pb.Reservation_waiting, pb.Reservation_unserved)
		}
		return step(e, pb.Reservation_waiting, pb.Reservation_cancelled)
	}),
	row(2, OfSale, func(e *pb.SaleDrawn) Effect { return Effect{Terms: e.GetTerms()} }),
	row(2, OfSale, func(e *pb.LineStockGranted) Effect { return move(e, Change{Pool: -1}) }),
	row(2, OfSegment, func(e *pb.LineStockReceived) Effect { return move(e, Change{Free: +1}) }),
	row(2, OfSale, func(*pb.RefusalsCounted) Effect { return Effect{} }),
	row(2, OfSale, func(*pb.SalePurged) Effect { return Effect{Purges: true} }),

	// MoneyOf has its effect, which is the same in every status.
	row(3, OfSegment, func(*pb.ChargeRecorded) Effect { return Effect{} }),
	row(3, OfSale, func(e *pb.ItemsListed) Effect { return listed(e.GetItems()) }),
	// Listing has its effect.
	row(3, OfSale, func(*pb.ItemsChanged) Effect { return Effect{} }),
	row(3, OfActor, func(*pb.StreamFenced) Effect { return Effect{} }),
	row(1, OfLog, func(*pb.LogFormatRaised) Effect { return Effect{} }),
}
