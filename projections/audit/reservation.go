package audit

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// reservationID is one without its sale.
type reservationID struct {
	nonce   uint64
	ordinal uint32
	segment uint8
}

func parseID(saleID, text string) (reservationID, bool) {
	id, ok := domain.ParseReservationID(text)
	return reservationID{id.Nonce, id.Ordinal, id.Segment}, ok && id.Sale == saleID
}

func (id reservationID) text(saleID string) string {
	return domain.ReservationID{Sale: saleID, Segment: id.segment, Ordinal: id.ordinal, Nonce: id.nonce}.String()
}

// reservation is what an order row should say, with its texts as digests and its times in microseconds.
type reservation struct {
	user, reference      uint64
	createdAt, expiresAt int64
	quantity             int64
	status               uint8
	id                   reservationID
}

func (r *reservation) state() pb.Reservation_Status { return pb.Reservation_Status(r.status) }

type buyer struct {
	units   int64
	segment int
}

func (s *sale) reserve(e *events.Recorded, g *segment, p *pb.StockReserved) {
	r := reservation{
		user: digest(p.GetUserId()), reference: digest(p.GetReference()), createdAt: e.Time.UnixMicro(), quantity: p.GetQuantity(),
	}
	if p.GetConfirmed() {
		s.setStatus(g, &r, pb.Reservation_confirmed)
	} else {
		s.setStatus(g, &r, pb.Reservation_held)
		r.expiresAt = p.GetExpiresAt().AsTime().UnixMicro()
	}
	if r.quantity <= 0 {
		s.blame(e, CheckConservation, "it reserves %d units", r.quantity)
	}
	// An event's time is cut to the microsecond, and the terms' times are not.
	if state := g.terms.StateAt(e.Time); state != pb.Stock_open && g.terms.StateAt(e.Time.Add(time.Microsecond-1)) != pb.Stock_open {
		s.blame(e, CheckTerms, "the sale was %s", state)
	}
	s.checkBuyer(e, p)

	var wellFormed bool
	if r.id, wellFormed = parseID(s.id, p.GetReservationId()); !wellFormed || int(r.id.segment) != e.Stream.Segment {
		s.blame(e, CheckStream, "%q is not a reservation id of this segment", p.GetReservationId())
	} else if _, taken := s.numbers[r.id]; taken {
		s.blame(e, CheckOnce, "reservation %s already exists", p.GetReservationId())
	} else {
		s.numbers[r.id] = len(s.reservations)
		s.reservations = append(s.reservations, r)
	}
}

func (s *sale) checkBuyer(e *events.Recorded, p *pb.StockReserved) {
	who := fingerprintOf(p.GetUserId(), "")
	b, known := s.buyers[who]
	if known && b.segment != e.Stream.Segment {
		s.blame(e, CheckLimit, "buyer %q also has reservations in segment %d", p.GetUserId(), b.segment)
	}
	b = buyer{b.units + p.GetQuantity(), e.Stream.Segment}
	s.buyers[who] = b
	if limit := s.terms.GetPerUserLimit(); limit > 0 && b.units > limit {
		s.blame(e, CheckLimit, "buyer %q has %d units, and the limit is %d", p.GetUserId(), b.units, limit)
	}
	if p.GetIdempotencyKey() != "" {
		before := len(s.keys)
		if s.keys[fingerprintOf(p.GetUserId(), p.GetIdempotencyKey())] = struct{}{}; len(s.keys) == before {
			s.blame(e, CheckOnce, "buyer %q has an earlier reservation with the same idempotency key", p.GetUserId())
		}
	}
}

// setStatus moves a reservation's units to where that status keeps them.
func (s *sale) setStatus(g *segment, r *reservation, status pb.Reservation_Status) {
	count := func(units int64) {
		switch r.state() {
		case pb.Reservation_held:
			s.held, g.held, g.free = s.held+units, g.held+units, g.free-units
		case pb.Reservation_confirmed:
			s.sold, g.sold, g.free = s.sold+units, g.sold+units, g.free-units
		}
	}
	count(-r.quantity)
	r.status = uint8(status)
	count(r.quantity)
}

// step is what all events about an existing reservation have.
type step interface {
	GetReservationId() string
	GetUserId() string
	GetQuantity() int64
}

// subject finds the reservation of a step, if it has the status that the step needs.
func (s *sale) subject(e *events.Recorded, p step, needs pb.Reservation_Status) *reservation {
	id, wellFormed := parseID(s.id, p.GetReservationId())
	number, found := s.numbers[id]
	if !wellFormed || !found || int(id.segment) != e.Stream.Segment {
		s.blame(e, CheckSteps, "this segment has no reservation %q", p.GetReservationId())
		return nil
	}
	r := &s.reservations[number]
	_, releases := p.(*pb.ReservationReleased)
	switch {
	case r.user != digest(p.GetUserId()) || r.quantity != p.GetQuantity():
		s.blame(e, CheckSteps, "its buyer or quantity is not that of reservation %s", p.GetReservationId())
	case r.state() == needs:
		return r
	case releases && r.state() != pb.Reservation_held && r.state() != pb.Reservation_confirmed:
		s.blame(e, CheckRelease, "reservation %s was already %s", p.GetReservationId(), r.state())
	default:
		s.blame(e, CheckSteps, "reservation %s was %s, not %s", p.GetReservationId(), r.state(), needs)
	}
	return nil
}

// checkExpiry holds a step against the end of its hold, by the clock that decided the step.
func (s *sale) checkExpiry(e *events.Recorded, r *reservation, expires bool) {
	if due := e.Time.UnixMicro() >= r.expiresAt; due != expires {
		s.blame(e, CheckSteps, "it was decided at %s, and hold %s runs until %s",
			formatMicros(e.Time.UnixMicro()), r.id.text(s.id), formatMicros(r.expiresAt))
	}
}

func (s *sale) confirm(e *events.Recorded, g *segment, p *pb.ReservationConfirmed) {
	if r := s.subject(e, p, pb.Reservation_held); r != nil {
		s.checkExpiry(e, r, false)
		s.setStatus(g, r, pb.Reservation_confirmed)
		r.reference = digest(p.GetReference())
	}
}

func (s *sale) extend(e *events.Recorded, p *pb.ReservationExtended) {
	if r := s.subject(e, p, pb.Reservation_held); r != nil {
		s.checkExpiry(e, r, p.GetSource() == pb.Source_timer) // The timer extends while expiry is held back.
		until := p.GetExpiresAt().AsTime().UnixMicro()
		if until <= r.expiresAt {
			s.blame(e, CheckSteps, "it does not lengthen hold %s", p.GetReservationId())
		}
		r.expiresAt = until
	}
}

func (s *sale) release(e *events.Recorded, g *segment, p *pb.ReservationReleased) {
	from, to := pb.Reservation_held, pb.Reservation_cancelled
	switch p.GetReason() {
	case pb.ReservationReleased_cancelled:
	case pb.ReservationReleased_expired:
		to = pb.Reservation_expired
	case pb.ReservationReleased_refunded:
		from, to = pb.Reservation_confirmed, pb.Reservation_refunded
	default:
		s.blame(e, CheckSteps, "it has no known reason")
		return
	}
	r := s.subject(e, p, from)
	if r == nil {
		return
	}
	if from == pb.Reservation_held {
		s.checkExpiry(e, r, to == pb.Reservation_expired)
	}
	s.setStatus(g, r, to)
	who := fingerprintOf(p.GetUserId(), "")
	s.buyers[who] = buyer{s.buyers[who].units - r.quantity, e.Stream.Segment}
}

func formatMicros(micros int64) string {
	if micros == 0 {
		return "null"
	}
	return events.FormatTime(time.UnixMicro(micros))
}
