package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/internal/spill"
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

// waiterAt returns a copy, and its index among the waiters. A change to it must be given to saveWaiter.
func (s *sale) waiterAt(key entryKey) (w waiter, at int, found bool) {
	if at, found = s.waiterIndexes.get(key); found {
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
	s.listOf(int(w.item)).set(&w.rank, quantity)
}

func (s *sale) join(e *events.Recorded, p *pb.LineJoined) {
	r := s.newReservation(e, p)
	r.status, r.weight = uint8(pb.Reservation_waiting), narrowWeight(p.GetWeight())
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	s.checkJoin(e, p)
	if p.GetDraw() {
		s.checkItems(e, c, itemHasNotEnded)
	} else {
		s.checkItems(e, c, itemIsOpen)
	}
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
		w.item = int32(c.lines[0].index)
	}
	if _, taken := s.waiterIndexes.get(r.id.key()); taken {
		s.blame(e, CheckOnce, "an earlier entry has the ordinal of %s", p.GetReservationId())
	}
	at, l := s.waiters.Len(), s.listOf(int(w.item))
	s.waiterIndexes.set(r.id.key(), at)
	s.waiting, l.waiting = s.waiting+1, l.waiting+1
	if w.later {
		w.queuedAt = p.GetQueuedAt().AsTime().UnixMicro()
		l.unranked.Append(at)
	}
	if s.waiters.Append(w); !w.later {
		s.enterDraw(at, p.GetUserId(), r.weight)
	}
}

// checkJoin holds an entry, and the rank that it claims, against its segment's terms and clock.
func (s *sale) checkJoin(e *events.Recorded, p *pb.LineJoined) {
	terms, g := s.adopted[e.Stream.Segment], &s.segmentLists[e.Stream.Segment]
	takesEntries := func(at time.Time) bool {
		opens := terms.GetDrawOpensAt()
		return isOpen(terms, at, true) ||
			domain.StateAt(terms, at) == pb.Stock_scheduled && awaitsDraw(terms) && opens != nil && !at.Before(opens.AsTime())
	}
	switch {
	case !terms.GetWaitingList():
		s.blame(e, CheckTerms, "the sale had no waiting list")
	case !possibly(e, takesEntries):
		s.blame(e, CheckTerms, "the sale was %s, and took no entries", domain.StateAt(terms, e.Time))
	case !possibly(e, func(at time.Time) bool { return p.GetDraw() == (awaitsDraw(terms) && !hasStarted(terms, at)) }):
		s.blame(e, CheckDraw, "its draw is %t, and the draw has just the entries from before starts_at", p.GetDraw())
	}
	if p.Weight != nil && (!p.GetDraw() || p.GetWeight() < 1 || p.GetWeight() > domain.MaxWeight) {
		s.blame(e, CheckDraw, "its weight is %d, and only an entry of the draw has one, from 1 to %d", p.GetWeight(), domain.MaxWeight)
	}
	// After its clock has stepped back, a node counts on from its last entry, by a microsecond for each. The second is for
	// entries that were decided earlier, and that reach the log later or never.
	s.lastJoinedAt = max(s.lastJoinedAt, e.Time.UnixMicro())
	least, most := max(g.queuedAt, e.Time.UnixMicro()), s.lastJoinedAt+int64(s.waiters.Len())+time.Second.Microseconds()
	stated := p.GetQueuedAt().AsTime().UnixMicro()
	if stated < least || stated > most {
		s.blame(e, CheckLine, "its queued_at is %s, and the clocks allow %s to %s", formatMicros(stated), formatMicros(least), formatMicros(most))
	}
	g.queuedAt = min(max(stated, least), most)
}

func (s *sale) leave(e *events.Recorded, p *pb.LineLeft) {
	to := pb.Reservation_cancelled
	switch terms := s.adopted[e.Stream.Segment]; p.GetReason() {
	case pb.LineLeft_cancelled:
	case pb.LineLeft_unserved:
		var item *pb.Item
		if lines := p.GetLines(); len(lines) > 0 {
			item = s.ownTermsFor(e, s.itemIndexes[lines[0].GetItem()])
		}
		ended := func(at time.Time) bool { return domain.StateAt(terms, at) == pb.Stock_ended || itemHasEnded(item, at) }
		if to = pb.Reservation_unserved; !possibly(e, ended) {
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
	if terms.GetPaused() || !possibly(e, func(at time.Time) bool { return domain.StateAt(terms, at) != pb.Stock_ended }) {
		s.blame(e, CheckTerms, "the sale was %s", domain.StateAt(terms, e.Time))
	}
	if inRecovery(e) {
		s.blame(e, CheckLine, "entry %s is served while the log is being recovered", p.GetReservationId())
	}
	if !s.segmentLists[e.Stream.Segment].arrived[int64(r.id.ordinal)] {
		s.blame(e, CheckLine, "entry %s is served, and the segment's latest grant from the line does not name it", p.GetReservationId())
	}
	to, each := pb.Reservation_confirmed, entry{free: -1, sold: +1}
	if p.GetConfirmed() {
		r.confirmedAt = e.Time.UnixMicro()
	} else {
		to, each, r.expiresAt = pb.Reservation_held, entry{free: -1, held: +1}, p.GetExpiresAt().AsTime().UnixMicro()
	}
	s.checkCost(e, r, p)
	s.goods.add(each.sold * r.subtotal)
	if p.GetCharge() != nil {
		s.blame(e, CheckCharges, "it serves entry %s with a charge", p.GetReservationId())
	}
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	s.checkItems(e, c, itemHasNotEnded)
	s.post(e, c, each)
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
	s.listOf(int(w.item)).waiting--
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

const seedBytes = 32

// entrants are the entries of a draw that has no seed yet. users has their user ids, end to end.
type entrants struct {
	list  *spill.Slice[entrant]
	users *spill.Slice[byte]
}

type entrant struct {
	waiter, userBytes uint32
	weight            uint8
}

func newEntrants(pages *spill.Pages) entrants {
	return entrants{spill.NewSlice[entrant](pages), spill.NewSlice[byte](pages)}
}

func awaitsDraw(terms *pb.Terms) bool { return terms.GetHasDraw() && len(terms.GetSeed()) == 0 }

func hasStarted(terms *pb.Terms, at time.Time) bool { return !at.Before(terms.GetStartsAt().AsTime()) }

// enterDraw also takes an entry that reaches the log after the seed, from a segment whose clock is behind.
func (s *sale) enterDraw(waiter int, user string, weight uint8) {
	if s.drawEntries++; s.seed != nil {
		s.rankEntrant(waiter, domain.DrawHash(s.seed, user, int32(weight)))
		return
	}
	s.entrants.list.Append(entrant{uint32(waiter), uint32(len(user)), weight})
	for i := range len(user) {
		s.entrants.users.Append(user[i])
	}
}

// rankEntrant needs no wait for the pool to know of it: no waiting list is served until every segment has adopted the seed.
func (s *sale) rankEntrant(at int, hash [sha256.Size]byte) {
	w := s.waiters.Get(at)
	w.hash, w.ranked = hash, true
	s.saveWaiter(at, &w)
}

// rankEntrants goes in the waiting list's order, in which each step through the ranking uses the pages of the one before.
func (s *sale) rankEntrants() {
	type drawn struct {
		hash   [sha256.Size]byte
		waiter int
	}
	all, read := spill.NewSlice[drawn](s.pages), 0
	var user []byte
	for _, in := range s.entrants.list.All() {
		user = user[:0]
		for end := read + int(in.userBytes); read < end; read++ {
			user = append(user, s.entrants.users.Get(read))
		}
		all.Append(drawn{domain.DrawHash(s.seed, user, int32(in.weight)), int(in.waiter)})
	}
	all.Sort(func(a, b drawn) int {
		return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.waiter, b.waiter))
	})
	for _, in := range all.All() {
		s.rankEntrant(in.waiter, in.hash)
	}
}

func (s *sale) draw(e *events.Recorded, p *pb.SaleDrawn) {
	before := s.terms
	switch {
	case s.seed != nil:
		s.blame(e, CheckDraw, "the sale has been drawn before")
		return
	case !before.GetHasDraw():
		s.blame(e, CheckDraw, "the sale has no draw")
	case len(p.GetSeed()) != seedBytes:
		s.blame(e, CheckDraw, "its seed has %d bytes, not %d", len(p.GetSeed()), seedBytes)
	case !possibly(e, func(at time.Time) bool { return hasStarted(before, at) }):
		s.blame(e, CheckDraw, "it is before starts_at, %s", events.FormatTime(before.GetStartsAt().AsTime()))
	}
	s.checkSeed(e, before, p)
	s.seed, s.drawnVersion, s.drawnAt = append([]byte{}, p.GetSeed()...), p.GetTerms().GetVersion(), e.Time
	s.changeTerms(e, p.GetTerms())
	s.rankEntrants()
}

// checkListTerms holds new terms, of the sale or of a segment, to what lasts once it is set.
func (s *sale) checkListTerms(e *events.Recorded, before, next *pb.Terms) {
	var seed []byte
	if next.GetVersion() >= s.drawnVersion {
		seed = s.seed
	}
	if !bytes.Equal(next.GetSeed(), seed) {
		s.blame(e, CheckDraw, "the seed of its terms is not the one that was drawn")
	}
	needsDraw := before.GetHasDraw() || next.GetDrawOpensAt() != nil
	needsLine := before.GetHasLine() || next.GetWaitingList() || needsDraw
	if needsDraw && !next.GetHasDraw() || needsLine && !next.GetHasLine() {
		s.blame(e, CheckTerms, "its terms lack has_line or has_draw")
	}
}
