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
	free   int64
	// received and returned are the running totals of moves from and to the pool.
	received, returned int64
	book               book
	// expiries has every hold's end. Its top is always current; ends that no longer apply leave when they get there.
	expiries deadlines[uint32]
}

// NewSegment is a segment before its first event, given the terms that its sale was created with.
func NewSegment(sale string, number int, opening *pb.Terms) *Segment {
	return &Segment{sale: sale, number: uint8(number), terms: opening, free: opening.OpeningShare(number), book: newBook()}
}

// Free counts the units that this segment could sell now.
func (s *Segment) Free() int64 { return s.free }

// Returned counts all the units that it has ever given the pool.
func (s *Segment) Returned() int64 { return s.returned }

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
	effect, applied := domain.EffectOf(e.Payload), true
	switch payload := e.Payload.(type) {
	case *pb.StockReserved:
		applied = s.reserve(payload, &effect, e.Time)
	case *pb.TermsAdopted:
		s.terms = payload.GetTerms()
	case *pb.StockReceived:
		s.free += payload.GetReceivedTotal() - s.received
		s.received = payload.GetReceivedTotal()
	case *pb.StockReturned:
		s.free -= payload.GetReturnedTotal() - s.returned
		s.returned = payload.GetReturnedTotal()
	default:
		applied = s.advance(&effect)
	}
	if !applied {
		return misplaced(e)
	}
	return nil
}

func misplaced(e events.Event) error {
	return fmt.Errorf("%w: event %s, a %s, does not follow from those before it", events.ErrUnreadable, e.ID, e.Type())
}

func (s *Segment) reserve(e *pb.StockReserved, effect *domain.Effect, at time.Time) bool {
	id, ok := ParseReservationID(e.GetReservationId())
	longest := max(len(e.GetUserId()), len(e.GetIdempotencyKey()), len(e.GetReference()))
	if !ok || id.Ordinal != s.book.count || longest > maxTextBytes {
		return false
	}
	reserved := entry{
		nonce:     id.Nonce,
		createdAt: at.UnixMicro(),
		quantity:  uint32(e.GetQuantity()),
		status:    uint8(effect.Order.To),
		expiresAt: effect.Timer.Is,
	}
	if reserved.is(pb.Reservation_held) {
		s.expiries.push(reserved.expiresAt, id.Ordinal)
	}
	s.book.add(reserved, e.GetUserId(), e.GetIdempotencyKey(), e.GetReference())
	s.free -= e.GetQuantity()
	return true
}

// advance applies any event about a reservation that exists.
func (s *Segment) advance(effect *domain.Effect) bool {
	order := &effect.Order
	ordinal, found := s.find(order.ID)
	if !found || !s.book.at(ordinal).is(order.From) || !order.Allowed() || order.Reference != nil && len(*order.Reference) > maxTextBytes {
		return false
	}
	e := s.book.at(ordinal)
	e.status = uint8(order.To)
	s.book.at(e.first).units += uint32(effect.Of(effect.Each.Limit))
	s.free += effect.Of(effect.Each.Free)
	if order.Reference != nil {
		s.book.setReference(ordinal, *order.Reference)
	}
	if effect.Timer.Is != 0 {
		e.expiresAt = effect.Timer.Is
		s.expiries.push(e.expiresAt, ordinal)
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
	e := s.book.at(ordinal)
	return &pb.Reservation{
		Id:          s.idOf(ordinal).String(),
		SaleId:      s.sale,
		UserId:      string(s.book.read(e.user())),
		Quantity:    int64(e.quantity),
		Status:      pb.Reservation_Status(e.status),
		Reference:   s.book.reference(ordinal),
		CreatedAtUs: e.createdAt,
		ExpiresAtUs: e.expiresAt,
	}
}
