package domain

import pb "flashsale/proto/flashsale/v1"

// EventTypes has a row for each type of event: the format that may write it, its stream, and its effect.
// docs/adding-an-event.md says what else a new one needs.
var EventTypes = []*EventType{
	row(1, OfSale, func(e *pb.SaleCreated) Effect {
		return Effect{Units: e.GetTerms().GetStock(), Each: Change{Total: +1}, Terms: e.GetTerms()}
	}),
	row(1, OfSale, func(e *pb.SaleTermsChanged) Effect {
		return Effect{Terms: e.GetTerms()}
	}),
	row(1, OfSale, func(e *pb.StockAdjusted) Effect {
		return Effect{Units: e.GetDelta(), Each: Change{Total: +1, Pool: +1}}
	}),
	row(1, OfSale, func(e *pb.StockGranted) Effect {
		return Effect{Units: e.GetQuantity(), Each: Change{Pool: -1}}
	}),
	row(1, OfSale, func(e *pb.StockReclaimed) Effect {
		return Effect{Units: e.GetQuantity(), Each: Change{Pool: +1}}
	}),
	row(1, OfSegment, func(e *pb.TermsAdopted) Effect {
		return Effect{Terms: e.GetTerms()}
	}),
	row(1, OfSegment, func(e *pb.StockReceived) Effect {
		return Effect{Units: e.GetQuantity(), Each: Change{Free: +1}}
	}),
	row(1, OfSegment, func(e *pb.StockReturned) Effect {
		return Effect{Units: e.GetQuantity(), Each: Change{Free: -1}}
	}),
	row(1, OfSegment, func(e *pb.StockReserved) Effect {
		t, ends := Transition{NoStatus, pb.Reservation_held}, micros(e.GetExpiresAt())
		if e.GetConfirmed() {
			t.To, ends = pb.Reservation_confirmed, 0
		}
		effect := step(e.GetReservationId(), t, e.GetQuantity())
		effect.Timer.Is, effect.Order.UserID, effect.Order.Reference = ends, e.GetUserId(), &e.Reference
		return effect
	}),
	row(1, OfSegment, func(e *pb.ReservationConfirmed) Effect {
		effect := step(e.GetReservationId(), Transition{pb.Reservation_held, pb.Reservation_confirmed}, e.GetQuantity())
		effect.Timer.Was, effect.Order.Reference = micros(e.GetExpiresAt()), &e.Reference
		return effect
	}),
	row(1, OfSegment, func(e *pb.ReservationExtended) Effect {
		effect := step(e.GetReservationId(), Transition{pb.Reservation_held, pb.Reservation_held}, e.GetQuantity())
		effect.Timer = Timer{Was: micros(e.GetPreviousExpiresAt()), Is: micros(e.GetExpiresAt())}
		return effect
	}),
	row(1, OfSegment, func(e *pb.ReservationReleased) Effect {
		effect := step(e.GetReservationId(), Release(e.GetReason()), e.GetQuantity())
		effect.Timer.Was = micros(e.GetExpiresAt())
		return effect
	}),
	row(1, OfLog, func(*pb.LogFormatRaised) Effect { return Effect{} }),
}
