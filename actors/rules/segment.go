package rules

import (
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Segment is the state of one stock segment: its share of the stock, and its buyers' reservations.
type Segment struct {
	sale   string
	number uint8
	terms  *pb.Terms
	items  domain.Items
	limits []limit
	free   domain.Tally
	// gains counts the events that have added to free.
	gains uint64
	// received and returned are the running totals of moves from and to the pool.
	received, returned domain.Tally
	book               book
	// refunds has those that came with a key.
	refunds map[refundKey]refund
	// expiries has every hold's end. Its top is always current; ends that no longer apply leave when they get there.
	expiries deadlines[uint32]
}

// NewSegment is a segment before its first event, given the terms that its sale was created with.
func NewSegment(sale string, number int, opening *pb.Terms) *Segment {
	s := &Segment{sale: sale, number: uint8(number), book: newBook(), refunds: map[refundKey]refund{}}
	s.adopt(opening)
	for item := range s.items.Len() {
		s.free = append(s.free, opening.OpeningShareOf(item, number))
	}
	return s
}

// Free counts the units that this segment could sell now.
func (s *Segment) Free() int64 { return s.free.Sum() }

// FreeOf is Free for the item at one place.
func (s *Segment) FreeOf(item int) int64 { return s.free.Of(item) }

// Gains rises whenever the segment has more free of any item.
func (s *Segment) Gains() uint64 { return s.gains }

// Items are those of the terms that it obeys.
func (s *Segment) Items() domain.Items { return s.items }

// Returned counts all the units that it has ever given the pool.
func (s *Segment) Returned() int64 { return s.returned.Sum() }

// NextExpiry is when its earliest hold ends, if it has any.
func (s *Segment) NextExpiry() (time.Time, bool) {
	if len(s.expiries) == 0 {
		return time.Time{}, false
	}
	return time.UnixMicro(s.expiries[0].at), true
}

// Evolve applies the next event of the segment's stream. It fails for one that no decision could have led to.
func (s *Segment) Evolve(e events.Event) error {
	if domain.EventTypeOf(e.Payload).Writer != domain.OfSegment {
		return misplaced(e)
	}
	effect := domain.EffectOf(e.Payload)
	units, applied := s.items.Cart(effect.Units, effect.Lines)
	if !applied {
		return misplaced(e)
	}
	switch payload := e.Payload.(type) {
	case *pb.StockReserved:
		applied = s.reserve(payload, &effect, units, e.Time)
	case *pb.TermsAdopted:
		s.adopt(payload.GetTerms())
	case *pb.StockReceived:
		s.received.Add(units, +1)
	case *pb.StockReturned:
		s.returned.Add(units, +1)
	default:
		applied = s.advance(e.Payload, &effect, units)
	}
	if !applied {
		return misplaced(e)
	}
	s.free.Add(units, int64(effect.Each.Free))
	if effect.Each.Free > 0 || effect.FreesStock() {
		s.gains++
	}
	return nil
}

func (s *Segment) adopt(terms *pb.Terms) {
	s.terms, s.items = terms, domain.ItemsOf(terms)
	if len(s.limits) == 0 && len(terms.GetLimits()) > 0 {
		s.book.keepHoldings()
	}
	s.limits = limitsOf(terms, s.items)
}

func misplaced(e events.Event) error {
	return fmt.Errorf("%w: event %s, a %s, does not follow from those before it", events.ErrUnreadable, e.ID, e.Type())
}

func (s *Segment) reserve(e *pb.StockReserved, effect *domain.Effect, cart domain.Cart, at time.Time) bool {
	id, ok := ParseReservationID(e.GetReservationId())
	longest, extras := max(len(e.GetUserId()), len(e.GetIdempotencyKey()), len(e.GetReference())), encodeExtras(cart, e.GetMetadata())
	if !ok || id.Ordinal != s.book.count || longest > maxTextBytes || len(cart) == 0 || len(extras) > maxExtrasBytes {
		return false
	}
	reserved := entry{
		nonce:     id.Nonce,
		createdAt: at.UnixMicro(),
		expiresAt: effect.Timer.Is,
		quantity:  uint32(e.GetQuantity()),
		item:      uint8(cart[0].Item),
		status:    uint8(effect.Order.To),
	}
	if e.GetEarly() {
		reserved.flags |= early
	}
	if reserved.is(pb.Reservation_held) {
		s.expiries.push(reserved.expiresAt, id.Ordinal)
	}
	ordinal := s.book.add(reserved, e.GetUserId(), e.GetIdempotencyKey(), e.GetReference(), extras)
	s.book.charge(s.book.at(ordinal).first, cart, +1, len(s.limits) > 0)
	return true
}

// advance applies any event about a reservation that exists.
func (s *Segment) advance(payload events.Payload, effect *domain.Effect, units domain.Cart) bool {
	order := &effect.Order
	ordinal, found := s.find(order.ID)
	contents, known := s.items.Cart(order.Quantity, order.Lines)
	if !found || !known || !s.book.at(ordinal).is(order.From) || !order.Allowed() || order.Reference != nil && len(*order.Reference) > maxTextBytes {
		return false
	}
	e := s.book.at(ordinal)
	e.status = uint8(order.To)
	if order.Quantity > 0 {
		e.flags |= revised
		s.book.revisions[ordinal] = revision{contents, max(order.RefundedInPart, s.book.revisions[ordinal].refundedInPart)}
	}
	if effect.Each.Limit != 0 {
		s.book.charge(e.first, units, int64(effect.Each.Limit), len(s.limits) > 0)
	}
	if order.Reference != nil {
		s.book.setReference(ordinal, *order.Reference)
	}
	if effect.Timer.Is != 0 {
		e.expiresAt = effect.Timer.Is
		s.expiries.push(e.expiresAt, ordinal)
	}
	switch payload := payload.(type) {
	case *pb.RetakeRuledOut:
		e.flags |= retakeRuledOut
	case *pb.UnitsRefunded:
		if key := payload.GetIdempotencyKey(); key != "" {
			s.refunds[refundKey{ordinal, key}] = refund{units, payload.GetRestock(), payload.GetKeptQuantity() == 0}
		}
	}
	s.dropStaleExpiries()
	return true
}

func (s *Segment) dropStaleExpiries() {
	for len(s.expiries) > 0 {
		top := s.expiries[0]
		if e := s.book.at(top.item); e.is(pb.Reservation_held) && e.expiresAt == top.at {
			return
		}
		s.expiries.pop()
	}
}

func (s *Segment) find(reservationID string) (ordinal uint32, found bool) {
	id, ok := ParseReservationID(reservationID)
	return id.Ordinal, ok && id.Ordinal < s.book.count && id == s.idOf(id.Ordinal)
}

func (s *Segment) idOf(ordinal uint32) ReservationID {
	return ReservationID{Sale: s.sale, Segment: s.number, Ordinal: ordinal, Nonce: s.book.at(ordinal).nonce}
}

func (s *Segment) reservation(ordinal uint32) *pb.Reservation {
	e, cart := s.book.at(ordinal), s.book.cart(ordinal)
	status := pb.Reservation_Status(e.status)
	return &pb.Reservation{
		Id:          s.idOf(ordinal).String(),
		SaleId:      s.sale,
		UserId:      string(s.book.read(e.user())),
		Quantity:    cart.Sum(),
		Lines:       s.items.Lines(cart),
		Metadata:    s.book.metadata(e),
		Status:      status,
		Reference:   s.book.reference(ordinal),
		CreatedAtUs: e.createdAt,
		ExpiresAtUs: e.expiresAt,

		RefundedQuantity: domain.RefundedQuantity(status, cart.Sum(), s.book.revisions[ordinal].refundedInPart),
	}
}
