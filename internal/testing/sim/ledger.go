package sim

import (
	"slices"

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

	total, held, sold units
	// taken counts every unit that was ever reserved or withdrawn.
	taken units
	pool  units
	free  []units
	// outbound and inbound are the units on their way to and from each segment.
	outbound, inbound []units

	bookings    map[string]*booking
	buyers      map[string]*buyer
	byReference map[string]*booking
	adjustments map[string]*pb.StockAdjusted
	patches     map[string]bool
}

func newLedger(w *world) *ledger {
	return &ledger{
		w: w, bookings: map[string]*booking{}, buyers: map[string]*buyer{},
		byReference: map[string]*booking{}, adjustments: map[string]*pb.StockAdjusted{}, patches: map[string]bool{},
	}
}

func (l *ledger) remaining() units { return l.total.minus(l.held).minus(l.sold) }

func (l *ledger) lastTerms() *pb.Terms { return l.terms[len(l.terms)-1] }

func (l *ledger) moving() (count int64) {
	for segment := range l.outbound {
		count += l.outbound[segment].sum() + l.inbound[segment].sum()
	}
	return count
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
		move(&l.pool, &l.outbound[p.GetSegment()], l.read(p))
	case *pb.StockReceived:
		move(&l.outbound[segment], &l.free[segment], l.read(p))
	case *pb.StockReturned:
		move(&l.free[segment], &l.inbound[segment], l.read(p))
	case *pb.StockReclaimed:
		move(&l.inbound[p.GetSegment()], &l.pool, l.read(p))
	default:
		l.book(e)
	}
	l.checkStock()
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
	negative := l.pool.negative()
	for segment := range l.free {
		negative = negative || l.free[segment].negative() || l.outbound[segment].negative() || l.inbound[segment].negative()
	}
	if negative {
		l.w.violate("stock from nowhere: pool %d, free %v, outbound %v, inbound %v", l.pool, l.free, l.outbound, l.inbound)
	}
}

func (l *ledger) create(terms *pb.Terms) {
	if l.terms != nil {
		l.w.violate("the sale is created twice")
	}
	l.terms, l.total = []*pb.Terms{terms}, units{terms.GetStock()}
	for place, item := range terms.GetItems() {
		l.total[place] = item.GetStock()
	}
	for segment := range int(terms.GetSegments()) {
		var share units
		for item := range itemsIn(terms) {
			share[item] = terms.OpeningShareOf(item, segment)
		}
		l.free, l.adopted = append(l.free, share), append(l.adopted, 1)
		l.outbound, l.inbound = append(l.outbound, units{}), append(l.inbound, units{})
	}
}

func (l *ledger) adjust(p *pb.StockAdjusted) {
	if l.adjustments[p.GetIdempotencyKey()] != nil {
		l.w.violate("once: key %s adjusts twice", p.GetIdempotencyKey())
	}
	l.adjustments[p.GetIdempotencyKey()] = p
	delta := unitsOf(p.GetItem(), p.GetDelta(), nil)
	l.total, l.pool, l.taken = l.total.plus(delta), l.pool.plus(delta), l.taken.plus(units{}.minus(delta).gains())
}
