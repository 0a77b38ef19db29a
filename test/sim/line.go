package sim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// entry is a booking's place in its line.
type entry struct {
	*booking
	item     int
	quantity int64
	ordinal  int64
	outright bool
	draw     bool
	weight   int32
	queuedAt time.Time
	hash     [sha256.Size]byte
	// joined and left are places in the log. left is set only if it was never served.
	joined, left int
	// named is set while a grant for it is on its way.
	named bool
}

func (e *entry) waits() bool { return e.status == pb.Reservation_waiting }

// line is the ledger's account of promises 10 and 11.
type line struct {
	// exists is set once any terms have had a waiting list, which since is the version of.
	exists bool
	since  int64
	// entries has all that ever joined, in the order of their ranks once there is no draw to come.
	entries []*entry
	// changes counts joins and departures, served or not.
	changes int
	seed    []byte
	drawn   int
	// arrived has the entries whose grant the current append has brought.
	arrived []*entry
	round   *grantRound
	// pool has the ages of the pool's units, and outside those of each segment's, moving ones included.
	pool    ages
	outside []ages
}

// binds reports whether the line has an order, and so a claim on stock.
func (l *ledger) binds() bool { return l.line.exists && !undrawn(l.lastTerms()) }

// compareEntries is promise 10.
func compareEntries(a, b *entry) int {
	switch {
	case a.draw && !b.draw:
		return -1
	case b.draw && !a.draw:
		return +1
	}
	return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), a.queuedAt.Compare(b.queuedAt), cmp.Compare(a.segment, b.segment), cmp.Compare(a.ordinal, b.ordinal))
}

func (n *line) rank() {
	for _, e := range n.entries {
		if e.draw && e.hash == [sha256.Size]byte{} && n.seed != nil {
			hashes := [][sha256.Size]byte{sha256.Sum256(slices.Concat(n.seed, []byte(e.user)))}
			for i := byte(1); int32(i) < e.weight; i++ {
				hashes = append(hashes, sha256.Sum256(slices.Concat(n.seed, []byte(e.user), []byte{0, i})))
			}
			e.hash = slices.MinFunc(hashes, func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) })
		}
	}
	slices.SortFunc(n.entries, compareEntries)
}

func (l *ledger) addTerms(terms *pb.Terms) {
	if len(l.terms) > 0 && undrawn(terms) && reached(l.lastTerms().GetStartsAt(), l.w.now.Add(-maxSkew)) && !reached(terms.GetStartsAt(), l.w.now) {
		l.w.result.Counts["a draw is postponed after its time"]++
	}
	if l.terms = append(l.terms, terms); !bytes.Equal(terms.GetSeed(), l.line.seed) {
		l.w.violate("draw: the terms have the seed %x, and the draw had %x", terms.GetSeed(), l.line.seed)
	}
	if terms.GetWaitingList() && !l.line.exists {
		l.line.exists, l.line.since = true, int64(len(l.terms))
		l.line.outside = make([]ages, terms.GetSegments())
	}
}

func (l *ledger) draw(e *events.Recorded, p *pb.SaleDrawn) {
	if terms := l.lastTerms(); !undrawn(terms) || !reached(terms.GetStartsAt(), e.Time) || stopped(terms, e.Time) || len(p.GetSeed()) != 32 {
		l.w.violate("draw: the seed %x is chosen at %s, under %v", p.GetSeed(), e.Time, terms)
	}
	l.line.seed, l.line.drawn = p.GetSeed(), l.events
	l.line.rank()
	l.addTerms(l.withList(p.GetTerms(), nil))
	for _, s := range l.segments {
		s.fromBeforeDraw = s.outbound
	}
}

func (l *ledger) join(e *events.Recorded, p *pb.LineJoined) *booking {
	b := l.open(e, p)
	b.status = pb.Reservation_waiting
	item, single := b.has.only()
	terms := l.termsOf(b)
	inTime := drawHasOpened(terms, e.Time) && !started(terms, false, e.Time) || started(terms, true, e.Time) && itemStarted(terms, item, e.Time)
	// Every segment must know of the line by now, unless the log may have lost that it did.
	known := slices.Min(l.adopted) >= l.line.since || l.w.store.losses > 0
	if !single || !terms.GetWaitingList() || stopped(terms, e.Time) || endedFor(terms, item, e.Time) || !inTime || !known {
		l.w.violate("line: %v joins at %s, under %v, while the segments have versions %v", p, e.Time, terms, l.adopted)
		return b
	}
	s := l.segments[b.segment]
	earliest := max(s.queuedAt.UnixMicro(), e.Time.UnixMicro())
	s.queuedAt = p.GetQueuedAt().AsTime()
	if s.queuedAt.UnixMicro() < earliest || s.queuedAt.After(l.w.now.Add(maxSkew+time.Millisecond)) ||
		p.GetDraw() != (undrawn(terms) && !started(terms, false, e.Time)) {
		l.w.violate("line: %v takes a wrong place at %s, under %v", p, e.Time, terms)
	}
	b.entry = &entry{booking: b, item: item, quantity: b.has.sum(), ordinal: s.reservations - 1, outright: p.GetConfirmed(), draw: p.GetDraw()}
	if b.entry.weight = p.GetWeight(); b.entry.weight != 0 {
		l.w.result.Counts["an entry has a weight"]++
	}
	if asked := l.w.weights[p.GetReference()]; b.entry.weight != asked && p.GetDraw() || b.entry.weight != 0 && !p.GetDraw() {
		l.w.violate("line: %v was sent with a weight of %d", p, asked)
	}
	if !p.GetDraw() { // An entry of the draw has a claim on every unit, however long that has been free.
		b.entry.queuedAt, b.entry.joined = p.GetQueuedAt().AsTime(), l.events
	}
	l.countTowardsLimits(b, b.has)
	l.line.entries, l.line.changes = append(l.line.entries, b.entry), l.line.changes+1
	l.line.rank()
	return b
}

func (l *ledger) leave(e *events.Recorded, p *pb.LineLeft) *booking {
	to := pb.Reservation_cancelled
	if p.GetReason() == pb.LineLeft_unserved {
		to = pb.Reservation_unserved
	}
	b := l.advance(e, p.GetReservationId(), pb.Reservation_waiting, to)
	if b.entry == nil {
		return b
	}
	if endedFor(l.termsOf(b), b.entry.item, e.Time) != (to == pb.Reservation_unserved) && !inRecovery(e) {
		l.w.violate("line: %s becomes %s at %s, under %v", b.id, to, e.Time, l.termsOf(b))
	}
	l.buyer(b.user).has = l.buyer(b.user).has.minus(l.whole(b, l.read(p)))
	b.entry.left, l.line.changes = l.events, l.line.changes+1
	return b
}

// serve does not look at the limits, which have counted the entry since it joined.
func (l *ledger) serve(e *events.Recorded, p *pb.StockReserved) *booking {
	to, into := pb.Reservation_held, &l.held
	if p.GetConfirmed() {
		to, into = pb.Reservation_confirmed, &l.sold
	}
	b := l.advance(e, p.GetReservationId(), pb.Reservation_waiting, to)
	if b.entry == nil {
		return b
	}
	terms := l.termsOf(b)
	hold := time.Duration(cmp.Or(terms.GetLineHoldSeconds(), terms.GetHoldSeconds())) * time.Second
	b.expiresAt = p.GetExpiresAt().AsTime()
	if p.GetConfirmed() != b.entry.outright || !p.GetConfirmed() && b.expiresAt.UnixMicro() != e.Time.Add(hold).UnixMicro() {
		l.w.violate("line: %+v is served as %v at %s", b.entry, p, e.Time)
	}
	if !slices.Contains(l.line.arrived, b.entry) {
		l.w.violate("line: %s is served without a grant, or while the sale is paused or has ended", b.id)
	}
	move(&l.segments[b.segment].withheld, into, l.whole(b, l.read(p)))
	l.taken, l.line.changes = l.taken.plus(b.has), l.line.changes+1
	return b
}

func (l *ledger) receiveForLine(e *events.Recorded, p *pb.LineStockReceived) {
	s := l.segments[e.Stream.Segment]
	move(&s.lineOutbound, &s.withheld, l.read(p))
	for _, named := range l.line.entries {
		if named.named && named.segment == e.Stream.Segment {
			terms := l.termsOf(named.booking)
			if named.named = false; !stopped(terms, e.Time) && !endedFor(terms, named.item, e.Time) && !inRecovery(e) {
				l.line.arrived = append(l.line.arrived, named)
			}
		}
	}
}

// endAppend checks what only a whole append shows.
func (l *ledger) endAppend() {
	l.endRound()
	l.checkRefundsDue()
	for _, e := range l.line.arrived {
		if e.waits() {
			l.w.violate("out of turn: the units for %s have arrived, and it is not served", e.id)
		}
	}
	l.line.arrived = nil
}

func (l *ledger) waiting() []*entry {
	return slices.DeleteFunc(slices.Clone(l.line.entries), func(e *entry) bool { return !e.waits() })
}

// fitting has the entries that the free stock would suffice for, while the line is served by every node's clock.
func (l *ledger) fitting() []*entry {
	terms, now, free := l.lastTerms(), l.w.now, l.remaining()
	if !started(terms, false, now.Add(-maxSkew)) || stopped(terms, now.Add(maxSkew)) {
		return nil
	}
	return slices.DeleteFunc(l.waiting(), func(e *entry) bool {
		return e.quantity > free[e.item] || endedFor(terms, e.item, now.Add(maxSkew)) || !itemStarted(terms, e.item, now.Add(-maxSkew))
	})
}
