package sim

import (
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// ledger is what the durable log says. It shares no code with the rules, and checks each event as it lands.
type ledger struct {
	w *world
	// terms has every version, the first at index 0. It is nil until the list is whole.
	terms []*pb.Terms
	list  list
	// adopted is each segment's version.
	adopted []int64

	total, held, sold units
	// taken counts every unit that was ever reserved or withdrawn.
	taken    units
	pool     units
	segments []*segmentStock
	line     line
	// events counts those that it has entered.
	events int
	// purgedAt is the number of SalePurged among them, or 0.
	purgedAt int
	// refusals has the counts of refusals, by node and sequence.
	refusals map[string]int64

	bookings    map[string]*booking
	buyers      map[string]*buyer
	byReference map[string]*booking
	adjustments map[string]*pb.StockAdjusted
	// unadjusted is what the latest adjustment has yet to apply, and adjustedBy its sender.
	unadjusted units
	adjustedBy string
	patches    map[string]bool
	// refundsDue has the orders whose charge the current append has refunded.
	refundsDue []*booking
}

// segmentStock is a segment's unsold units.
type segmentStock struct {
	// withheld is free too, but may only go to the pool or to an entry.
	free, withheld units
	// outbound, lineOutbound and inbound are on their way to it, to its entries, and from it.
	outbound, lineOutbound, inbound units
	// fromBeforeDraw is the part of outbound that was granted before the draw, and so is the draw's.
	fromBeforeDraw units
	reservations   int64
	queuedAt       time.Time
}

func (s *segmentStock) moving() units { return s.outbound.plus(s.lineOutbound).plus(s.inbound) }

func newLedger(w *world) *ledger {
	return &ledger{
		w: w, bookings: map[string]*booking{}, buyers: map[string]*buyer{},
		byReference: map[string]*booking{}, adjustments: map[string]*pb.StockAdjusted{}, patches: map[string]bool{}, refusals: map[string]int64{},
	}
}

func (l *ledger) remaining() units { return l.total.minus(l.held).minus(l.sold) }

func (l *ledger) lastTerms() *pb.Terms { return l.terms[len(l.terms)-1] }

func (l *ledger) moving() (count int64) {
	for _, s := range l.segments {
		count += s.moving().sum()
	}
	return count
}

func (l *ledger) enter(e *events.Recorded) {
	switch e.Payload.(type) {
	case *pb.StockGranted, *pb.LineStockGranted, *pb.RefusalsCounted:
	default:
		l.endRound()
	}
	l.events++
	l.checkAfterPurge(e)
	if l.enterCreation(e) {
		return
	}
	if e.Stream.Kind == events.KindSale {
		l.checkAdjustmentWhole(e.Payload)
	}
	segment := e.Stream.Segment
	switch p := e.Payload.(type) {
	case *pb.ItemsChanged:
		l.list.staged = append(l.list.staged, p.GetItems()...)
	case *pb.SaleTermsChanged:
		if l.patches[p.GetCommandId()] {
			l.w.violate("once: patch %s is applied twice", p.GetCommandId())
		}
		l.patches[p.GetCommandId()] = true
		l.addTerms(l.withList(p.GetTerms(), p))
	case *pb.SaleDrawn:
		l.draw(e, p)
	case *pb.RefusalsCounted:
		l.countRefusals(p)
	case *pb.StreamFenced:
		if !l.w.conditions.shared {
			l.w.violate("%s is fenced on a log that has one writer", e.Stream)
		}
	case *pb.SalePurged:
		l.purge()
	case *pb.TermsAdopted:
		l.checkAdoptedList(p)
		l.adopt(segment, p.GetTerms().GetVersion())
	case *pb.StockAdjusted:
		l.adjust(p)
	case *pb.StockGranted:
		l.grant(e, p)
	case *pb.LineStockGranted:
		l.grantToLine(e, p)
	case *pb.StockReceived:
		l.receive(segment, l.read(p))
	case *pb.LineStockReceived:
		l.receiveForLine(e, p)
	case *pb.StockReturned:
		s, returned := l.segments[segment], l.read(p)
		move(&s.free, &s.withheld, returned.minus(s.withheld).gains())
		move(&s.withheld, &s.inbound, returned)
	case *pb.StockReclaimed:
		move(&l.segments[p.GetSegment()].inbound, &l.pool, l.read(p))
	default:
		l.book(e)
	}
	if l.checkStock(); l.line.exists {
		l.age(e)
	}
}

func (l *ledger) knowsSeed(segment int) bool { return l.terms[l.adopted[segment]-1].GetSeed() != nil }

func (l *ledger) adopt(segment int, version int64) {
	if version <= l.adopted[segment] || version > int64(len(l.terms)) {
		l.w.violate("segment %d adopts version %d of the terms, out of order", segment, version)
		return
	}
	knew, s := l.knowsSeed(segment), l.segments[segment]
	if l.adopted[segment] = version; l.knowsSeed(segment) && !knew {
		move(&s.free, &s.withheld, s.free)
	}
}

func (l *ledger) receive(segment int, received units) {
	s := l.segments[segment]
	move(&s.outbound, &s.free, received)
	rest := s.fromBeforeDraw.minus(received).gains()
	if l.knowsSeed(segment) {
		move(&s.free, &s.withheld, s.fromBeforeDraw.minus(rest))
	}
	s.fromBeforeDraw = rest
}

// freed is where the units go that a segment's buyers give back.
func (l *ledger) freed(segment int) *units {
	if l.line.exists && l.adopted[segment] >= l.line.since {
		return &l.segments[segment].withheld
	}
	return &l.segments[segment].free
}

// read also checks the form: lines only in a sale with items, in its order, and adding up to the quantity.
func (l *ledger) read(c counted) units {
	u, named, last := unitsIn(c), len(l.terms[0].GetItems()) > 0, -1
	tidy := u.sum() == c.GetQuantity() && named == (len(c.GetLines()) > 0)
	for _, line := range c.GetLines() {
		place := slices.Index(itemIDs[:], line.GetItem())
		tidy, last = tidy && place > last && line.GetQuantity() > 0, place
	}
	if !tidy {
		l.w.violate("untidy lines: %v", c)
	}
	return u
}

func (l *ledger) checkStock() {
	if l.remaining().negative() {
		l.w.violate("oversell: %d held and %d sold of %d", l.held, l.sold, l.total)
	}
	if l.pool.negative() {
		l.w.violate("stock from nowhere: the pool has %d", l.pool)
	}
	for i, s := range l.segments {
		if slices.ContainsFunc([]units{s.free.plus(s.withheld), s.withheld, s.outbound, s.lineOutbound, s.inbound}, units.negative) {
			l.w.violate("stock from nowhere: segment %d has %+v", i, *s)
		} else if s.free.negative() {
			l.w.violate("out of turn: segment %d sells a unit that the line has not been offered: %+v", i, *s)
		}
	}
}

func (l *ledger) create(terms *pb.Terms) {
	l.addTerms(terms)
	l.total = units{terms.GetStock()}
	for place, item := range terms.GetItems() {
		l.total[place] = item.GetStock()
	}
	for segment := range int(terms.GetSegments()) {
		var share units
		for item := range itemsIn(terms) {
			share[item] = domain.OpeningShareOf(terms, item, segment)
		}
		l.segments, l.adopted = append(l.segments, &segmentStock{free: share}), append(l.adopted, 1)
	}
}

func (l *ledger) adjust(p *pb.StockAdjusted) {
	delta := deltasOf(p)
	switch key := p.GetIdempotencyKey(); {
	case key == "":
		l.w.count("an adjustment is continued")
		if p.GetBy() != l.adjustedBy {
			l.w.violate("wrong sender: %v continues an adjustment by %q", p, l.adjustedBy)
		}
		if l.unadjusted = l.unadjusted.minus(delta); (l.unadjusted == units{}) != (p.GetLinesLeft() == 0) {
			l.w.violate("all or nothing: %v leaves %v of its adjustment", p, l.unadjusted)
		}
	case l.adjustments[key] != nil:
		l.w.violate("once: key %s adjusts twice", key)
	default:
		l.adjustments[key], l.unadjusted, l.adjustedBy = p, l.pendingIn(p), p.GetBy()
	}
	l.total, l.pool, l.taken = l.total.plus(delta), l.pool.plus(delta), l.taken.plus(units{}.minus(delta).gains())
}

// pendingIn reads the deltas by the items of the whole list, fillers included.
func (l *ledger) pendingIn(p *pb.StockAdjusted) (u units) {
	for index, delta := range p.GetPendingDeltas() {
		u[placeOf(l.list.items[index].GetId())] += delta
	}
	return u
}

// checkAdjustmentWhole is for every event of the sale's own stream.
func (l *ledger) checkAdjustmentWhole(payload events.Payload) {
	_, fences := payload.(*pb.StreamFenced)
	adjusted, _ := payload.(*pb.StockAdjusted)
	if continues := adjusted != nil && adjusted.GetIdempotencyKey() == ""; !fences && continues != (l.unadjusted != units{}) {
		l.w.violate("all or nothing: %v is logged while an adjustment lacks %v", payload, l.unadjusted)
	}
}
