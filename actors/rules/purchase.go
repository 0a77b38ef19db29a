package rules

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Decision is a segment's verdict on a purchase or a step.
//
//	Event  Outcome
//	set    set      log the event, then answer
//	nil    set      answer
//	set    nil      a hold that is due bears on the answer: log its release, and decide again
//	nil    nil      the segment is short of stock
type Decision struct {
	Event   events.Payload
	Outcome *pb.Outcome
}

func refuse(code pb.Refusal_Code, format string, args ...any) Decision {
	return Decision{Outcome: &pb.Outcome{Refusal: pb.Refuse(code, format, args...)}}
}

// DecidePurchase looks at the key, the terms, the buyer's limit and the stock, in that order.
// The nonce must be random.
func (s *Segment) DecidePurchase(p *pb.Purchase, now time.Time, nonce uint64) Decision {
	if p.GetIdempotencyKey() != "" {
		if ordinal, found := s.book.findKey(p.GetUserId(), p.GetIdempotencyKey()); found {
			return s.decideRepeat(ordinal, p, now)
		}
	}
	switch s.terms.StateAt(now) {
	case pb.Stock_ended:
		return refuse(pb.Refusal_ended, "the sale ended at %s", events.FormatTime(s.terms.GetEndsAt().AsTime()))
	case pb.Stock_paused:
		return refuse(pb.Refusal_paused, "the sale is paused")
	case pb.Stock_scheduled:
		return refuse(pb.Refusal_not_started, "the sale starts at %s", events.FormatTime(s.terms.GetStartsAt().AsTime()))
	}

	limit := s.terms.GetPerUserLimit()
	var units int64
	if limit > 0 {
		units = s.book.unitsOf(p.GetUserId())
	}
	overLimit := limit > 0 && units+p.GetQuantity() > limit
	if !overLimit && p.GetQuantity() <= s.free {
		return s.decideReserve(p, now, nonce)
	}
	if expiry := s.DecideExpiry(now); expiry != nil {
		return Decision{Event: expiry}
	}
	if overLimit {
		return refuse(pb.Refusal_limit_reached, "quantity %d is over the per_user_limit of %d: this buyer already has %d",
			p.GetQuantity(), limit, units)
	}
	return Decision{}
}

// HasKey reports whether the buyer has made a reservation under the purchase's key.
func (s *Segment) HasKey(p *pb.Purchase) bool {
	_, found := s.book.findKey(p.GetUserId(), p.GetIdempotencyKey())
	return found
}

func (s *Segment) decideRepeat(ordinal uint32, p *pb.Purchase, now time.Time) Decision {
	e := s.book.at(ordinal)
	var differs string
	switch {
	case int64(e.quantity) != p.GetQuantity():
		differs = "quantity"
	case (e.expiresAt == 0) != p.GetConfirm():
		differs = "confirm"
	case string(s.book.read(e.purchaseReference())) != p.GetReference():
		differs = "reference"
	case s.due(ordinal, now):
		return Decision{Event: s.expiry(ordinal)}
	default:
		return Decision{Outcome: &pb.Outcome{Reservation: s.reservation(ordinal), Replayed: true}}
	}
	return refuse(pb.Refusal_idempotency_key_reused, "this buyer has used the idempotency key with another %s", differs)
}

func (s *Segment) decideReserve(p *pb.Purchase, now time.Time, nonce uint64) Decision {
	id := ReservationID{Sale: s.sale, Segment: s.number, Ordinal: s.book.count, Nonce: nonce}.String()
	event := &pb.StockReserved{
		ReservationId:  id,
		UserId:         p.GetUserId(),
		Quantity:       p.GetQuantity(),
		Source:         pb.Source_http,
		Confirmed:      p.GetConfirm(),
		Reference:      p.GetReference(),
		IdempotencyKey: p.GetIdempotencyKey(),
	}
	reservation := &pb.Reservation{
		Id:          id,
		SaleId:      s.sale,
		UserId:      p.GetUserId(),
		Quantity:    p.GetQuantity(),
		Status:      pb.Reservation_confirmed,
		Reference:   p.GetReference(),
		CreatedAtUs: now.UnixMicro(),
	}
	if !p.GetConfirm() {
		reservation.Status, reservation.ExpiresAtUs = pb.Reservation_held, now.UnixMicro()+s.holdMicros()
		event.ExpiresAt = timestamp(reservation.ExpiresAtUs)
	}
	return Decision{Event: event, Outcome: &pb.Outcome{Reservation: reservation}}
}

func (s *Segment) holdMicros() int64 {
	return s.terms.GetHoldSeconds() * time.Second.Microseconds()
}

func timestamp(micros int64) *timestamppb.Timestamp {
	return timestamppb.New(time.UnixMicro(micros))
}
