package rules

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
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
	// Then is a second event, which must be logged in the same append.
	Then events.Payload
	// Wanted is set if the segment is short: all that the command would take, and not only what is missing.
	Wanted *domain.Cart
}

// then adds an event, unless it is nil.
func (d Decision) then(event events.Payload) Decision {
	if d.Event == nil {
		d.Event = event
	} else if event != nil {
		d.Then = event
	}
	return d
}

func refusedWith(refusal *pb.Refusal) Decision {
	return Decision{Outcome: &pb.Outcome{Refusal: refusal}}
}

func refuse(code pb.Refusal_Code, format string, args ...any) Decision {
	return refusedWith(pb.Refuse(code, format, args...))
}

// DecidePurchase looks at the key, the cart, the terms, the buyer's limits and the stock, in that order.
// The nonce must be random.
func (s *Segment) DecidePurchase(p *pb.Purchase, now time.Time, nonce uint64) Decision {
	defer s.countDecided()
	if p.GetIdempotencyKey() != "" {
		if ordinal, found := s.book.findKey(p.GetUserId(), p.GetIdempotencyKey()); found {
			return s.decideRepeat(ordinal, p, now)
		}
	}
	cart, refusal := readCart(s.items, p.GetItem(), p.GetQuantity(), p.GetLines())
	if refusal == nil && p.GetWait() && len(cart) > 1 {
		refusal = invalid("wait is for one item, and lines has %d", len(cart))
	}
	if refusal == nil && s.priced() {
		refusal = s.checkSubtotal(s.priceNow(cart, goods{}))
	}
	if refusal == nil {
		refusal = s.closedTo(p, cart, now)
	}
	entersDraw := refusal.GetCode() == pb.Refusal_not_started && p.GetWait() && domain.DrawOpenAt(s.terms, now)
	switch {
	case refusal != nil && !entersDraw:
		return refusedWith(refusal)
	case s.tooManyHolds(p):
		return refusedWith(errTooManyHolds)
	case entersDraw:
		return s.decideDrawEntry(p, cart, now, nonce)
	}
	if refusal := s.awaitingBeacon(now); refusal != nil {
		if p.GetWait() && s.terms.GetWaitingList() {
			return s.decideDrawEntry(p, cart, now, nonce) // It is too late for the draw, and joins behind the entrants.
		}
		return refusedWith(refusal)
	}
	if obstacle, found := s.obstacle(p.GetUserId(), cart, now); found {
		return obstacle
	}
	return s.decideReserve(p, cart, now, nonce)
}

// Expect makes it quicker to decide some purchases, and changes no decision.
func (s *Segment) Expect(purchases []*pb.Purchase) {
	s.expected = len(purchases)
	s.book.warm(len(purchases), func(i int) (user, key string) {
		return purchases[i].GetUserId(), purchases[i].GetIdempotencyKey()
	})
}

// countDecided lets go of the slabs after the last purchase that was expected.
func (s *Segment) countDecided() {
	if s.expected--; s.expected <= 0 {
		s.answers, s.holdings = nil, nil
	}
}

// DecideSoldOut answers a purchase that is short, once a complete recall has found too little of one of its items.
func (s *Segment) DecideSoldOut(found domain.Units) Decision {
	return refusedWith(s.withRecoveryAdvice(soldOut(s.items, found)))
}

// closed is nil while the terms let a buyer take the units that a change adds.
func (s *Segment) closed(change domain.Cart, isEarly bool, now time.Time) *pb.Refusal {
	if s.recovery.Active {
		return errRecovering
	}
	state, opens := domain.StateAt(s.terms, now), s.terms.GetStartsAt()
	if isEarly && s.terms.GetEarlyStartsAt() != nil {
		state, opens = domain.StateForEarlyBuyers(s.terms, now), s.terms.GetEarlyStartsAt()
	}
	switch state {
	case pb.Stock_ended:
		return pb.Refuse(pb.Refusal_ended, "the sale ended at %s", events.FormatTime(s.terms.GetEndsAt().AsTime()))
	case pb.Stock_paused:
		return pb.Refuse(pb.Refusal_paused, "the sale is paused")
	case pb.Stock_scheduled:
		return pb.Refuse(pb.Refusal_not_started, "the sale starts at %s%s", events.FormatTime(opens.AsTime()), howToEnter(s.terms, now))
	default:
		return s.closedItem(change, now)
	}
}

// obstacle is what keeps a buyer from a change of what they have, if anything does: a hold that is due and may be in
// the way, a limit, or too little free stock.
func (s *Segment) obstacle(user string, change domain.Cart, now time.Time) (obstacle Decision, found bool) {
	refusal := s.overLimit(user, change)
	// Until the draw has been served, all stock is for its entries.
	if _, short := s.free.Short(change); refusal == nil && !short && (s.recovery.Active || !drawIsDue(s.terms, now)) {
		return Decision{}, false
	}
	if expiry := s.DecideExpiry(now); expiry != nil {
		return Decision{Event: expiry}, true
	}
	if refusal != nil {
		return refusedWith(s.withRecoveryAdvice(refusal)), true
	}
	return Decision{Wanted: new(change.Positive())}, true
}

// HasKey reports whether the buyer has made a reservation under the purchase's key.
func (s *Segment) HasKey(p *pb.Purchase) bool {
	_, found := s.book.findKey(p.GetUserId(), p.GetIdempotencyKey())
	return found
}

func (s *Segment) decideRepeat(ordinal uint32, p *pb.Purchase, now time.Time) Decision {
	e := s.book.at(ordinal)
	cart, _ := readCart(s.items, p.GetItem(), p.GetQuantity(), p.GetLines())
	if p.GetItem() == "" && len(p.GetLines()) == 0 {
		cart = domain.Cart{{Count: p.GetQuantity()}} // The sale may have had no other item then.
	}
	var differs string
	switch {
	case p.GetRecovery() && s.recovery.Active && e.is(pb.Reservation_waiting):
		return refuseStep(s.reservation(ordinal), pb.Refusal_wrong_status, stillWaiting)
	case int64(e.quantity) != p.GetQuantity():
		differs = "quantity"
	case !slices.Equal(cart, s.book.bought(e)):
		differs = "item or other lines"
	case !maps.Equal(p.GetMetadata(), s.book.metadata(e)):
		differs = "metadata"
	case e.has(outright) != p.GetConfirm():
		differs = "confirm"
	case string(s.book.read(e.purchaseReference())) != p.GetReference():
		differs = "reference"
	case e.has(inDraw) && !p.GetByBuyer() && max(1, p.GetWeight()) != max(1, s.waiting.weightOf(ordinal)): // A buyer's token may have been renewed.
		differs = "weight"
	case p.GetPaymentReference() != "" && !slices.ContainsFunc(s.book.chargesOf(ordinal), func(c *pb.Charge) bool { return c.GetReference() == p.GetPaymentReference() }):
		differs = "payment_reference"
	default:
		if overdue := s.overdue(ordinal, now); overdue != nil {
			return Decision{Event: overdue}
		}
		return Decision{Outcome: &pb.Outcome{Reservation: s.reservation(ordinal), Replayed: true}}
	}
	return refuse(pb.Refusal_idempotency_key_reused, "this buyer has used the idempotency key with another %s", differs)
}

// answer is an outcome with its reservation, and holding an event with its time, in one allocation each.
type (
	answer struct {
		outcome     pb.Outcome
		reservation pb.Reservation
	}
	holding struct {
		event     pb.StockReserved
		expiresAt timestamppb.Timestamp
	}
)

// newReservation has no status yet.
func (s *Segment) newReservation(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) (*pb.Outcome, *pb.Reservation) {
	both := s.answers.take(s.expected)
	outcome, r := &both.outcome, &both.reservation
	outcome.Reservation = r
	r.Id = domain.ReservationID{Sale: s.sale, Segment: s.number, Ordinal: s.book.count, Nonce: nonce}.String()
	r.SaleId, r.UserId, r.Metadata, r.Reference, r.CreatedAtUs = s.sale, p.GetUserId(), p.GetMetadata(), p.GetReference(), now.UnixMicro()
	s.show(r, s.priceNow(cart, goods{}))
	return outcome, r
}

func (s *Segment) decideReserve(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) Decision {
	outcome, r := s.newReservation(p, cart, now, nonce)
	both := s.holdings.take(s.expected)
	both.event = pb.StockReserved{
		ReservationId:  r.GetId(),
		UserId:         p.GetUserId(),
		Quantity:       r.GetQuantity(),
		Lines:          r.GetLines(),
		Metadata:       p.GetMetadata(),
		Early:          p.GetEarly() && domain.StateAt(s.terms, now) == pb.Stock_scheduled,
		Source:         pb.Source_http,
		Confirmed:      p.GetConfirm(),
		Reference:      p.GetReference(),
		IdempotencyKey: p.GetIdempotencyKey(),
		Currency:       s.currency(),
		Subtotal:       r.Subtotal,
	}
	event := &both.event
	if p.GetConfirm() && p.GetPaymentReference() != "" {
		event.Charge = &pb.Charge{Reference: p.GetPaymentReference(), Status: pb.Charge_accepted, PaidAt: timestamp(now.UnixMicro())}
		domain.ShowCharge(r, event.GetCharge())
	}
	if r.Status = pb.Reservation_confirmed; !p.GetConfirm() {
		r.Status, r.ExpiresAtUs = pb.Reservation_held, now.UnixMicro()+s.holdMicros()
		ends := time.UnixMicro(r.GetExpiresAtUs())
		both.expiresAt.Seconds, both.expiresAt.Nanos, event.ExpiresAt = ends.Unix(), int32(ends.Nanosecond()), &both.expiresAt
	}
	return Decision{Event: event, Outcome: outcome}
}

func (s *Segment) holdMicros() int64 {
	return s.terms.GetHoldSeconds() * time.Second.Microseconds()
}

func timestamp(micros int64) *timestamppb.Timestamp {
	return timestamppb.New(time.UnixMicro(micros))
}
