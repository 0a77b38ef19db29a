package sim

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// booking is a reservation in the ledger.
type booking struct {
	standing
	id, user, reference string
	segment             int
	metadata            map[string]string
	expiresAt           time.Time
	// history has how it stood after each of its events.
	history []standing
	// refunds is by key.
	refunds map[string]*pb.UnitsRefunded
	// final is set once it can no longer be retaken.
	final bool
	// early is set if it was bought before the start, and entry if it has waited.
	early bool
	entry *entry
	// prices has the unit prices of its items, and sold its goods when it became an order.
	prices units
	sold   standing
	// beforeChanges has the hold's goods before each change.
	beforeChanges []standing
	// charges is by number.
	charges []*pb.Charge
	// paymentFailed is set if it was cancelled for that, and keptOffSale if its last units were refunded without a restock.
	changedByBuyer, paymentFailed, keptOffSale bool
}

// standing is what the steps change of a reservation, and what an answer tells of it.
type standing struct {
	status   pb.Reservation_Status
	has      units
	refunded int64
	// cost is the price of has, item by item.
	cost    units
	payment payment
}

type buyer struct {
	has units
	// taken counts the units that they ever reserved.
	taken units
	// unpaid counts their reservations that ever ended unpaid, and retaken those of them that were sold after all.
	unpaid, retaken int
}

func (l *ledger) buyer(user string) *buyer {
	if l.buyers[user] == nil {
		l.buyers[user] = new(buyer)
	}
	return l.buyers[user]
}

// book enters an event about a reservation.
func (l *ledger) book(e *events.Recorded) {
	var b *booking
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		if p.GetSource() == pb.Source_line {
			b = l.serve(e, p)
		} else {
			b = l.reserve(e, p)
		}
	case *pb.LineJoined:
		b = l.join(e, p)
	case *pb.LineLeft:
		b = l.leave(e, p)
		if k := l.w.provider.checkouts[b.id]; p.GetSource() == pb.Source_kafka && (k == nil || !k.failed) {
			l.checkEndedByNotice(b)
		}
	case *pb.ReservationConfirmed:
		b = l.advance(e, p.GetReservationId(), pb.Reservation_held, pb.Reservation_confirmed)
		move(&l.held, &l.sold, l.whole(b, l.read(p)))
		l.sell(b, p)
	case *pb.ReservationExtended:
		if b = l.bookings[p.GetReservationId()]; b != nil && p.GetSource() == pb.Source_timer {
			l.checkKeptHold(e, b, p.GetExpiresAt().AsTime())
		} else {
			b = l.advance(e, p.GetReservationId(), pb.Reservation_held, pb.Reservation_held)
		}
		b.expiresAt = p.GetExpiresAt().AsTime()
	case *pb.ReservationReleased:
		b = l.release(e, p)
	case *pb.ReservationChanged:
		b = l.change(e, p)
	case *pb.UnitsRefunded:
		b = l.refund(e, p)
	case *pb.ReservationRetaken:
		b = l.retake(e, p)
	case *pb.ChargeRecorded:
		b = l.record(p)
	case *pb.RetakeRuledOut:
		if b = l.advance(e, p.GetReservationId(), pb.Reservation_expired, pb.Reservation_expired); b.final {
			l.w.violate("once: a retake of %s is ruled out twice", b.id)
		}
		if b.final = true; p.GetReason() == pb.RetakeRuledOut_refunded {
			l.checkEndedByNotice(b)
		}
	default:
		l.w.violate("the ledger does not know %s", e.Type())
		return
	}
	l.checkPrices(e.Payload, b)
	if b.status == pb.Reservation_confirmed && b.sold.status != b.status { // It was bought outright.
		b.sold = b.standing
	}
	b.history = append(b.history, b.standing)
}

// whole is promise 9: an event about all of a reservation has every line of it.
func (l *ledger) whole(b *booking, inEvent units) units {
	if inEvent != b.has {
		l.w.violate("not whole: an event has %v of %s, which has %v", inEvent, b.id, b.has)
	}
	return b.has
}

// countTowardsLimits is promise 5, for a change of what a buyer has or waits for.
func (l *ledger) countTowardsLimits(b *booking, change units) {
	who := l.buyer(b.user)
	if terms := l.termsOf(b); overLimit(terms, who.has, change) {
		l.w.violate("limit: %s has %v and takes %v, under %v", b.user, who.has, change, terms)
	}
	who.has, who.taken = who.has.plus(change), who.taken.plus(change.gains())
}

// take moves a change of what a buyer outside the line has, which may also give units back, from the free stock.
func (l *ledger) take(e *events.Recorded, b *booking, into *units, change units) {
	l.countTowardsLimits(b, change)
	if terms := l.termsOf(b); change.gains().sum() > 0 && undrawn(terms) && started(terms, false, e.Time) && !stopped(terms, e.Time) && !inRecovery(e) {
		l.w.violate("out of turn: %s takes units between the start and the draw", b.id)
	}
	move(&l.segments[b.segment].free, into, change.gains())
	move(into, l.freed(b.segment), change.gains().minus(change))
	l.taken = l.taken.plus(change.gains())
}

func (l *ledger) termsOf(b *booking) *pb.Terms { return l.terms[l.adopted[b.segment]-1] }

func (l *ledger) hold(e *events.Recorded, b *booking, into *units, change units) {
	l.take(e, b, into, change)
	if terms := l.termsOf(b); change.gains().sum() > 0 && (stopped(terms, e.Time) || !started(terms, b.early, e.Time) || outsideWindow(terms, change, e.Time)) && !inRecovery(e) {
		l.w.violate("segment %d sells at %s, while closed: %v", b.segment, e.Time, terms)
	}
}

// opening is an event that makes a reservation.
type opening interface {
	counted
	GetReservationId() string
	GetUserId() string
	GetReference() string
	GetMetadata() map[string]string
}

func (l *ledger) open(e *events.Recorded, p opening) *booking {
	b := &booking{id: p.GetReservationId(), user: p.GetUserId(), reference: p.GetReference(), segment: e.Stream.Segment, metadata: p.GetMetadata()}
	if l.bookings[b.id] != nil || l.byReference[p.GetReference()] != nil {
		l.w.violate("once: purchase %s is reserved twice", p.GetReference())
	}
	l.bookings[b.id], l.byReference[p.GetReference()] = b, b
	b.has, b.refunds = l.read(p), map[string]*pb.UnitsRefunded{}
	l.fixPrices(b, units{})
	l.checkUnpaid(e, b)
	l.segments[b.segment].reservations++
	return b
}

func (l *ledger) reserve(e *events.Recorded, p *pb.StockReserved) *booking {
	b := l.open(e, p)
	b.status, b.early = pb.Reservation_confirmed, p.GetEarly()
	into := &l.sold
	if !p.GetConfirmed() {
		b.status, b.expiresAt, into = pb.Reservation_held, p.GetExpiresAt().AsTime(), &l.held
	}
	l.hold(e, b, into, b.has)
	if c := p.GetCharge(); c != nil {
		if !p.GetConfirmed() || c.GetNumber() != 0 || c.GetStatus() != pb.Charge_accepted || c.GetReference() != paymentOf(b.reference) {
			l.w.violate("money: the purchase %s names the charge %v", b.reference, c)
			return b
		}
		b.putCharge(c)
	}
	return b
}

func (l *ledger) retake(e *events.Recorded, p *pb.ReservationRetaken) *booking {
	from := pb.Reservation_expired
	if p.GetWasCancelled() {
		from = pb.Reservation_cancelled
	}
	b := l.advance(e, p.GetReservationId(), from, pb.Reservation_confirmed)
	if b.final {
		l.w.violate("not final: %s is retaken after that was ruled out", b.id)
	}
	if p.GetWasCancelled() && (!b.paymentFailed || p.GetSource() != pb.Source_kafka) {
		l.w.violate("not final: %s is retaken after it was cancelled", b.id)
	}
	l.take(e, b, &l.sold, l.whole(b, l.read(p)))
	l.sell(b, p)
	return b
}

func (l *ledger) change(e *events.Recorded, p *pb.ReservationChanged) *booking {
	b := l.advance(e, p.GetReservationId(), pb.Reservation_held, pb.Reservation_held)
	had := l.whole(b, unitsOf("", p.GetPreviousQuantity(), p.GetPreviousLines()))
	b.beforeChanges = append(b.beforeChanges, b.standing)
	b.has, b.changedByBuyer = l.read(p), b.changedByBuyer || p.GetByBuyer()
	l.fixPrices(b, had)
	l.hold(e, b, &l.held, b.has.minus(had))
	return b
}

func (l *ledger) release(e *events.Recorded, p *pb.ReservationReleased) *booking {
	from, to, source := pb.Reservation_held, pb.Reservation_cancelled, &l.held
	switch p.GetReason() {
	case pb.ReservationReleased_expired:
		if to = pb.Reservation_expired; e.Time.Before(l.w.conditions.keepHoldsUntil) {
			l.w.violate("%s expires while holds are kept", p.GetReservationId())
		}
	case pb.ReservationReleased_refunded:
		from, to, source = pb.Reservation_confirmed, pb.Reservation_refunded, &l.sold
	}
	b := l.advance(e, p.GetReservationId(), from, to)
	move(source, l.freed(b.segment), l.whole(b, l.read(p)))
	l.buyer(b.user).has = l.buyer(b.user).has.minus(b.has)
	if b.paymentFailed = p.GetPaymentFailed(); p.GetSource() == pb.Source_kafka && !b.paymentFailed {
		l.checkEndedByNotice(b)
	}
	if to == pb.Reservation_refunded {
		b.refunded += b.has.sum()
		if key := p.GetIdempotencyKey(); key != "" && b.refunds != nil {
			b.refunds[key] = &pb.UnitsRefunded{ReservationId: b.id, Quantity: p.GetQuantity(), Lines: p.GetLines(), Restock: true, IdempotencyKey: key}
		}
	}
	return b
}

func (l *ledger) refund(e *events.Recorded, p *pb.UnitsRefunded) *booking {
	b := l.advance(e, p.GetReservationId(), pb.Reservation_confirmed, pb.Reservation_confirmed)
	refunded, kept, key := l.read(p), unitsOf("", p.GetKeptQuantity(), p.GetKeptLines()), p.GetIdempotencyKey()
	l.whole(b, refunded.plus(kept))
	if b.refunded += refunded.sum(); kept.negative() || b.refunded != p.GetRefundedTotal() {
		l.w.violate("once: %v does not follow from %+v", p, b)
	}
	if b.refunds[key] != nil || key == "" && kept.sum() > 0 {
		l.w.violate("once: key %q can refund %s twice", key, b.id)
	}
	if key != "" && b.refunds != nil {
		b.refunds[key] = p
	}
	if p.GetRestock() {
		move(&l.sold, l.freed(b.segment), refunded)
	}
	l.buyer(b.user).has = l.buyer(b.user).has.minus(refunded)
	if kept.sum() == 0 {
		b.status, b.keptOffSale = pb.Reservation_refunded, !p.GetRestock()
	} else {
		b.has = kept
	}
	return b
}

func (l *ledger) advance(e *events.Recorded, id string, from, to pb.Reservation_Status) *booking {
	b := l.bookings[id]
	if b == nil || b.status != from {
		l.w.violate("once: %s becomes %s, but is %+v", id, to, b)
		return new(booking)
	}
	if due := !e.Time.Before(b.expiresAt); from == pb.Reservation_held && due != (to == pb.Reservation_expired) && !inRecovery(e) {
		l.w.violate("%s becomes %s at %s, and its hold ends at %s", id, to, e.Time, b.expiresAt)
	}
	l.buyer(b.user).countUnpaid(from, to)
	b.status = to
	return b
}
