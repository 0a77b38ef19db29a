package audit

import (
	"fmt"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// account is the stock of one item, or of a sale's items together. The same checks hold for both.
type account struct {
	// item is empty for all together.
	item                    string
	total, pool, held, sold int64
	segments                []share
}

// share is one segment's part of an account.
type share struct {
	free, held, sold int64
	// withheld is the part of free that only the waiting list may have. It is kept for each item, or for a sale without any.
	withheld int64
	// moved has the running total of each kind of move.
	moved [len(entryOf)]int64
}

// move is a step of stock between the pool and a segment.
type move int

const (
	granted move = iota
	received
	returned
	reclaimed
	lineGranted
	lineReceived
)

// entry is what one unit adds to each count of an account. Free, held and sold are of the event's segment.
type entry struct{ total, pool, free, held, sold int64 }

var entryOf = [...]entry{
	granted: {pool: -1}, received: {free: +1}, returned: {free: -1}, reclaimed: {pool: +1}, lineGranted: {pool: -1}, lineReceived: {free: +1},
}

// open splits opening stock among the segments.
func (a *account) open(stock int64) {
	a.total += stock
	count := int64(len(a.segments))
	for n := range count {
		a.segments[n].free += (stock + count - 1 - n) / count
	}
}

// post enters units in the sale's account, and their lines in those of the items.
func (s *sale) post(e *events.Recorded, c cart, each entry) {
	s.postTo(e, &s.whole, c.quantity, each)
	for _, l := range c.lines {
		s.postTo(e, &s.items[l.index], l.quantity, each)
	}
	if each.pool > 0 {
		s.fillPool(c)
	}
	if e.Stream.Kind == events.KindSegment && s.adopted[e.Stream.Segment].GetHasLine() {
		for _, l := range s.perItem(c) {
			s.withhold(e, s.accountOf(l.index), l.quantity*each.free)
		}
	}
}

// postTo blames only an event that makes a count worse, so that one fault gives one finding.
func (s *sale) postTo(e *events.Recorded, a *account, units int64, each entry) {
	a.total += units * each.total
	a.pool += units * each.pool
	a.held += units * each.held
	a.sold += units * each.sold
	if units*each.pool < 0 && a.pool < 0 {
		s.blameIn(a, e, CheckConservation, "it leaves the pool with %d units", a.pool)
	}
	if e.Stream.Kind == events.KindSegment {
		g := &a.segments[e.Stream.Segment]
		g.free += units * each.free
		g.held += units * each.held
		g.sold += units * each.sold
		if units*each.free < 0 && g.free < 0 {
			s.blameIn(a, e, CheckConservation, "it leaves the segment with %d free units", g.free)
		}
	}
	if units*(each.held+each.sold-each.total) > 0 && a.held+a.sold > a.total {
		s.blameIn(a, e, CheckOversell, "%d held and %d sold exceed the total of %d", a.held, a.sold, a.total)
	}
}

// moveEvent is what the four events of a move have.
type moveEvent interface {
	unitsEvent
	GetTotals() []*pb.Line
}

// move checks a move against the running totals that it states, and enters it.
func (s *sale) move(e *events.Recorded, kind move, segment int, p moveEvent, stated int64) {
	if !s.hasSegment(e, segment) {
		return
	}
	c, totals := s.cart(e, p.GetQuantity(), p.GetLines()), p.GetTotals()
	s.addToTotal(e, &s.whole, kind, segment, c.quantity, stated)
	sameItems := slices.EqualFunc(p.GetLines(), totals, func(l, total *pb.Line) bool { return l.GetItem() == total.GetItem() })
	if !sameItems {
		s.blame(e, CheckMoves, "its totals are not of the items of its lines")
	}
	for i, l := range c.lines {
		a := &s.items[l.index]
		stated := a.segments[segment].moved[kind] + l.quantity
		if sameItems {
			stated = totals[i].GetQuantity()
		}
		s.addToTotal(e, a, kind, segment, l.quantity, stated)
	}
	s.post(e, c, entryOf[kind])
	switch p := p.(type) {
	case *pb.StockGranted:
		s.grantToOutsiders(e, segment, c)
	case *pb.LineStockGranted:
		s.grantToEntries(e, p, c)
	case *pb.LineStockReceived:
		s.receiveForEntries(segment)
	}
}

func (s *sale) addToTotal(e *events.Recorded, a *account, kind move, segment int, quantity, stated int64) {
	moved := &a.segments[segment].moved
	if quantity <= 0 || moved[kind]+quantity != stated {
		s.blameIn(a, e, CheckMoves, "it moves %d after %d, and states a running total of %d", quantity, moved[kind], stated)
	}
	moved[kind] += quantity
	switch {
	case kind == received && moved[received] > moved[granted]:
		s.blameIn(a, e, CheckMoves, "the segment has received %d, but the pool has granted %d", moved[received], moved[granted])
	case kind == lineReceived && moved[lineReceived] > moved[lineGranted]:
		s.blameIn(a, e, CheckMoves, "the segment's entries have received %d, but the pool has granted %d", moved[lineReceived], moved[lineGranted])
	case kind == reclaimed && moved[reclaimed] > moved[returned]:
		s.blameIn(a, e, CheckMoves, "the pool has reclaimed %d, but the segment has returned %d", moved[reclaimed], moved[returned])
	}
}

func (s *sale) blameIn(a *account, e *events.Recorded, check, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	if a.item != "" {
		detail = fmt.Sprintf("item %q: %s", a.item, detail)
	}
	s.blame(e, check, "%s", detail)
}

// withhold follows which of a segment's free units are for the waiting list, given what an event has just added to them.
func (s *sale) withhold(e *events.Recorded, a *account, added int64) {
	g, terms := &a.segments[e.Stream.Segment], s.adopted[e.Stream.Segment]
	_, received := e.Payload.(*pb.StockReceived)
	_, returned := e.Payload.(*pb.StockReturned)
	reserved, _ := e.Payload.(*pb.StockReserved)
	switch {
	case received:
	case added >= 0 || returned || reserved.GetSource() == pb.Source_line:
		g.withheld = max(0, g.withheld+added)
	case g.free >= 0 && g.free < g.withheld:
		s.blameIn(a, e, CheckLine, "it takes %d units that the segment had to return for the line", g.withheld-g.free)
		g.withheld = g.free
	case awaitsDraw(terms) && !inRecovery(e) && !possibly(e, func(at time.Time) bool { return domain.StateAt(terms, at) != pb.Stock_open }):
		s.blameIn(a, e, CheckLine, "it takes units after starts_at, and before the draw")
	case len(terms.GetSeed()) > 0 && !s.segmentLists[e.Stream.Segment].grantedSinceDraw:
		s.blameIn(a, e, CheckLine, "it takes units, and the pool has granted the segment none since the draw")
	}
}

// withholdAll is for a segment that adopts the seed.
func (s *sale) withholdAll(segment int) {
	for item := range max(1, len(s.items)) {
		g := &s.accountOf(item).segments[segment]
		g.withheld = max(0, g.free)
	}
}

// accountOf takes a sale without items for its only item.
func (s *sale) accountOf(item int) *account {
	if len(s.items) == 0 {
		return &s.whole
	}
	return &s.items[item]
}
