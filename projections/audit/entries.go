package audit

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// waiter is an entry: a reservation that waits, or did.
type waiter struct {
	rank
	// number is its reservation's, and joined counts the sale's events up to its own.
	number   int
	joined   int64
	quantity int64
	servedAt int64
	item     int32
	outright bool
	// ranked is set once the pool must know of it, and named while a grant is on its way to it.
	ranked, named bool
}

// entryKey is how a grant names an entry.
type entryKey struct {
	segment int
	ordinal int64
}

// waiterAt returns a copy, and its place among the waiters. A change to it must be given to saveWaiter.
func (s *sale) waiterAt(key entryKey) (w waiter, at int, found bool) {
	if at, found = s.waiterPlaces.get(key); found {
		w = s.waiters.Get(at)
	}
	return w, at, found
}

// saveWaiter also brings the ranking up to date with the entry.
func (s *sale) saveWaiter(at int, w *waiter) {
	if s.waiters.Set(at, *w); !w.ranked {
		return
	}
	quantity := int64(absent)
	if r := s.reservations.Get(w.number); r.state() == pb.Reservation_waiting && !w.named {
		quantity = w.quantity
	}
	s.lineOf(int(w.item)).set(&w.rank, quantity)
}

func (s *sale) join(e *events.Recorded, p *pb.LineJoined) {
	r := newReservation(e, p)
	r.status = uint8(pb.Reservation_waiting)
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	s.checkJoin(e, p)
	if len(c.lines) > 1 {
		s.blame(e, CheckCart, "an entry is for one item, and it has %d", len(c.lines))
	}
	if !s.enter(e, p, &r, c) {
		return
	}
	w := waiter{
		rank:   rank{ordinal: r.id.ordinal, segment: r.id.segment, later: !p.GetDraw()},
		number: s.reservations.Len() - 1, joined: s.events, quantity: r.quantity, outright: p.GetConfirmed(),
	}
	if len(c.lines) > 0 {
		w.item = int32(c.lines[0].place)
	}
	if _, taken := s.waiterPlaces.get(r.id.key()); taken {
		s.blame(e, CheckOnce, "an earlier entry has the ordinal of %s", p.GetReservationId())
	}
	at, l := s.waiters.Len(), s.lineOf(int(w.item))
	s.waiterPlaces.set(r.id.key(), at)
	s.waiting, l.waiting = s.waiting+1, l.waiting+1
	if w.later {
		w.queuedAt = p.GetQueuedAt().AsTime().UnixMicro()
		l.unranked.Append(at)
	}
	if s.waiters.Append(w); !w.later {
		s.enterDraw(at, p.GetUserId())
	}
}

// checkJoin holds an entry, and the place that it claims, against its segment's terms and clock.
func (s *sale) checkJoin(e *events.Recorded, p *pb.LineJoined) {
	terms, g := s.adopted[e.Stream.Segment], &s.segmentLines[e.Stream.Segment]
	takesEntries := func(at time.Time) bool {
		opens := terms.GetDrawOpensAt()
		return isOpen(terms, at, true) ||
			terms.StateAt(at) == pb.Stock_scheduled && awaitsDraw(terms) && opens != nil && !at.Before(opens.AsTime())
	}
	switch {
	case !terms.GetWaitingList():
		s.blame(e, CheckTerms, "the sale had no waiting list")
	case !possibly(e, takesEntries):
		s.blame(e, CheckTerms, "the sale was %s, and took no entries", terms.StateAt(e.Time))
	case !possibly(e, func(at time.Time) bool { return p.GetDraw() == (awaitsDraw(terms) && !hasStarted(terms, at)) }):
		s.blame(e, CheckDraw, "its draw is %t, and the draw has just the entries from before starts_at", p.GetDraw())
	}
	g.queuedAt = max(g.queuedAt, e.Time.UnixMicro())
	if stated := p.GetQueuedAt().AsTime().UnixMicro(); stated != g.queuedAt {
		s.blame(e, CheckLine, "its queued_at is %s, and the segment's clock had reached %s", formatMicros(stated), formatMicros(g.queuedAt))
	}
}

func (s *sale) leave(e *events.Recorded, p *pb.LineLeft) {
	to := pb.Reservation_cancelled
	switch terms := s.adopted[e.Stream.Segment]; p.GetReason() {
	case pb.LineLeft_cancelled:
	case pb.LineLeft_unserved:
		if to = pb.Reservation_unserved; !possibly(e, func(at time.Time) bool { return terms.StateAt(at) == pb.Stock_ended }) {
			s.blame(e, CheckTerms, "the sale had not ended")
		}
	default:
		s.blame(e, CheckSteps, "it has no known reason")
		return
	}
	r := s.subject(e, p, p.GetQuantity(), pb.Reservation_waiting)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())) {
		return
	}
	s.count(e, p.GetUserId(), cart{}.plus(s.cart(e, p.GetQuantity(), p.GetLines()), -1))
	if w := s.stopWaiting(e, r, to); !w.later && awaitsDraw(s.terms) {
		s.drawEntries--
	}
}

// serve needs no limit and no key, which the entry has had since it joined.
func (s *sale) serve(e *events.Recorded, p *pb.StockReserved) {
	r := s.subject(e, p, p.GetQuantity(), pb.Reservation_waiting)
	if r == nil || !s.isWhole(e, r, digestLines(p.GetLines())) {
		return
	}
	// The segment's clock may not have reached the start, which the sale's has passed.
	terms := s.adopted[e.Stream.Segment]
	if terms.GetPaused() || !possibly(e, func(at time.Time) bool { return terms.StateAt(at) != pb.Stock_ended }) {
		s.blame(e, CheckTerms, "the sale was %s", terms.StateAt(e.Time))
	}
	if !s.segmentLines[e.Stream.Segment].arrived[int64(r.id.ordinal)] {
		s.blame(e, CheckLine, "entry %s is served, and the segment's latest grant from the line does not name it", p.GetReservationId())
	}
	to, each := pb.Reservation_confirmed, entry{free: -1, sold: +1}
	if !p.GetConfirmed() {
		to, each, r.expiresAt = pb.Reservation_held, entry{free: -1, held: +1}, p.GetExpiresAt().AsTime().UnixMicro()
	}
	s.post(e, s.cart(e, p.GetQuantity(), p.GetLines()), each)
	if w := s.stopWaiting(e, r, to); w.outright != p.GetConfirmed() {
		s.blame(e, CheckSteps, "its confirmed is not that of entry %s", p.GetReservationId())
	}
}

func (s *sale) stopWaiting(e *events.Recorded, r *numbered, to pb.Reservation_Status) waiter {
	r.status = uint8(to)
	s.reservations.save(r)
	w, at, _ := s.waiterAt(r.id.key())
	if to == pb.Reservation_held || to == pb.Reservation_confirmed {
		w.servedAt = e.Time.UnixMicro()
	}
	s.waiting--
	s.lineOf(int(w.item)).waiting--
	s.saveWaiter(at, &w)
	return w
}

// heldSince is when a reservation's hold began.
func (s *sale) heldSince(r *numbered) int64 {
	if w, _, found := s.waiterAt(r.id.key()); found {
		return w.servedAt
	}
	return r.createdAt
}
