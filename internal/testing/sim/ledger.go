package sim

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// ledger is what the durable log says. It shares no code with the rules, and checks each event as it lands.
type ledger struct {
	w *world
	// terms has every version, the first at index 0.
	terms []*pb.Terms
	// adopted is each segment's version.
	adopted []int64

	total, held, sold int64
	// taken counts every unit that was ever reserved or withdrawn.
	taken int64
	pool  int64
	free  []int64
	// outbound and inbound are the units on their way to and from each segment.
	outbound, inbound []int64

	bookings    map[string]*booking
	buyers      map[string]*buyer
	byReference map[string]*booking
	adjustments map[string]*pb.StockAdjusted
	patches     map[string]bool
}

type booking struct {
	id, user  string
	quantity  int64
	status    pb.Reservation_Status
	expiresAt time.Time
}

type buyer struct {
	units int64
	// taken counts the units that they ever reserved.
	taken int64
}

func newLedger(w *world) *ledger {
	return &ledger{
		w: w, bookings: map[string]*booking{}, buyers: map[string]*buyer{},
		byReference: map[string]*booking{}, adjustments: map[string]*pb.StockAdjusted{}, patches: map[string]bool{},
	}
}

func (l *ledger) remaining() int64 { return l.total - l.held - l.sold }

func (l *ledger) moving() (units int64) {
	for segment := range l.outbound {
		units += l.outbound[segment] + l.inbound[segment]
	}
	return units
}

func (l *ledger) buyer(user string) *buyer {
	if l.buyers[user] == nil {
		l.buyers[user] = new(buyer)
	}
	return l.buyers[user]
}

func (l *ledger) enter(e *events.Recorded) {
	segment := e.Stream.Segment
	switch p := e.Payload.(type) {
	case *pb.SaleCreated:
		l.create(p.GetTerms())
	case *pb.SaleTermsChanged:
		if l.patches[p.GetCommandId()] {
			l.w.violate("once: patch %s is applied twice", p.GetCommandId())
		}
		l.terms, l.patches[p.GetCommandId()] = append(l.terms, p.GetTerms()), true
	case *pb.TermsAdopted:
		if version := p.GetTerms().GetVersion(); version <= l.adopted[segment] || version > int64(len(l.terms)) {
			l.w.violate("%s adopts version %d of the terms, out of order", e.Stream, version)
			return
		}
		l.adopted[segment] = p.GetTerms().GetVersion()
	case *pb.StockAdjusted:
		l.adjust(p)
	case *pb.StockGranted:
		move(&l.pool, &l.outbound[p.GetSegment()], p.GetQuantity())
	case *pb.StockReceived:
		move(&l.outbound[segment], &l.free[segment], p.GetQuantity())
	case *pb.StockReturned:
		move(&l.free[segment], &l.inbound[segment], p.GetQuantity())
	case *pb.StockReclaimed:
		move(&l.inbound[p.GetSegment()], &l.pool, p.GetQuantity())
	case *pb.StockReserved:
		l.reserve(e, p)
	case *pb.ReservationConfirmed:
		l.advance(e, p.GetReservationId(), pb.Reservation_held, pb.Reservation_confirmed)
	case *pb.ReservationExtended:
		l.advance(e, p.GetReservationId(), pb.Reservation_held, pb.Reservation_held).expiresAt = p.GetExpiresAt().AsTime()
	case *pb.ReservationReleased:
		l.release(e, p)
	}
	l.checkStock()
}

func move(from, to *int64, units int64) {
	*from -= units
	*to += units
}

func (l *ledger) checkStock() {
	if l.remaining() < 0 {
		l.w.violate("oversell: %d held and %d sold of %d", l.held, l.sold, l.total)
	}
	lowest := l.pool
	for segment := range l.free {
		lowest = min(lowest, l.free[segment], l.outbound[segment], l.inbound[segment])
	}
	if lowest < 0 {
		l.w.violate("stock from nowhere: pool %d, free %v, outbound %v, inbound %v", l.pool, l.free, l.outbound, l.inbound)
	}
}

func (l *ledger) create(terms *pb.Terms) {
	if l.terms != nil {
		l.w.violate("the sale is created twice")
	}
	l.terms, l.total = []*pb.Terms{terms}, terms.GetStock()
	for segment := range int(terms.GetSegments()) {
		l.free, l.adopted = append(l.free, terms.OpeningShare(segment)), append(l.adopted, 1)
		l.outbound, l.inbound = append(l.outbound, 0), append(l.inbound, 0)
	}
}

func (l *ledger) adjust(p *pb.StockAdjusted) {
	if l.adjustments[p.GetIdempotencyKey()] != nil {
		l.w.violate("once: key %s adjusts twice", p.GetIdempotencyKey())
	}
	l.adjustments[p.GetIdempotencyKey()] = p
	l.total += p.GetDelta()
	l.pool += p.GetDelta()
	l.taken += max(0, -p.GetDelta())
}

func (l *ledger) reserve(e *events.Recorded, p *pb.StockReserved) {
	b := &booking{id: p.GetReservationId(), user: p.GetUserId(), quantity: p.GetQuantity(), status: pb.Reservation_confirmed}
	if p.GetConfirmed() {
		move(&l.free[e.Stream.Segment], &l.sold, b.quantity)
	} else {
		b.status, b.expiresAt = pb.Reservation_held, p.GetExpiresAt().AsTime()
		move(&l.free[e.Stream.Segment], &l.held, b.quantity)
	}
	who := l.buyer(b.user)
	if l.bookings[b.id] != nil || l.byReference[p.GetReference()] != nil {
		l.w.violate("once: purchase %s is reserved twice", p.GetReference())
	}
	l.bookings[b.id], l.byReference[p.GetReference()] = b, b
	who.units += b.quantity
	who.taken += b.quantity
	l.taken += b.quantity

	terms := l.terms[l.adopted[e.Stream.Segment]-1]
	if limit := terms.GetPerUserLimit(); limit > 0 && who.units > limit {
		l.w.violate("limit: %s has %d of at most %d", b.user, who.units, limit)
	}
	if terms.GetPaused() {
		l.w.violate("%s sells while paused", e.Stream)
	}
}

func (l *ledger) release(e *events.Recorded, p *pb.ReservationReleased) {
	from, to, units := pb.Reservation_held, pb.Reservation_cancelled, &l.held
	switch p.GetReason() {
	case pb.ReservationReleased_expired:
		to = pb.Reservation_expired
	case pb.ReservationReleased_refunded:
		from, to, units = pb.Reservation_confirmed, pb.Reservation_refunded, &l.sold
	}
	b := l.advance(e, p.GetReservationId(), from, to)
	move(units, &l.free[e.Stream.Segment], b.quantity)
	l.buyer(b.user).units -= b.quantity
}

func (l *ledger) advance(e *events.Recorded, id string, from, to pb.Reservation_Status) *booking {
	b := l.bookings[id]
	if b == nil || b.status != from {
		l.w.violate("once: %s becomes %s, but is %+v", id, to, b)
		return new(booking)
	}
	if due := !e.Time.Before(b.expiresAt); from == pb.Reservation_held && due != (to == pb.Reservation_expired) {
		l.w.violate("%s becomes %s at %s, and its hold ends at %s", id, to, e.Time, b.expiresAt)
	}
	if b.status = to; to == pb.Reservation_confirmed {
		move(&l.held, &l.sold, b.quantity)
	}
	return b
}
