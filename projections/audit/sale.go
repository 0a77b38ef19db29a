package audit

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// sale is the audit's own account of one sale.
type sale struct {
	id string
	// terms is nil until the sale is created.
	terms                   *pb.Terms
	createdAt               int64
	total, pool, held, sold int64
	segments                []segment
	adjustmentKeys          map[string]bool

	reservations []reservation
	numbers      map[reservationID]int
	buyers       map[fingerprint]buyer
	keys         map[fingerprint]struct{}

	// revisions has what each stream's next should be.
	revisions map[events.Stream]events.Revision
	events    int64
	findings  []*pb.Finding
	dropped   int64
}

type segment struct {
	terms            *pb.Terms
	free, held, sold int64
	// The running totals of moves: granted and reclaimed by the pool, received and returned by the segment.
	granted, received, returned, reclaimed int64
}

func newSale(id string) *sale {
	return &sale{
		id: id, adjustmentKeys: map[string]bool{}, numbers: map[reservationID]int{}, buyers: map[fingerprint]buyer{},
		keys: map[fingerprint]struct{}{}, revisions: map[events.Stream]events.Revision{},
	}
}

func (s *sale) apply(e *events.Recorded) {
	s.events++
	if expected := s.revisions[e.Stream]; e.Revision != expected {
		s.blame(e, CheckRevisions, "revision %d was expected", expected)
	}
	s.revisions[e.Stream] = e.Revision + 1

	excess := s.held + s.sold - s.total
	created, creates := e.Payload.(*pb.SaleCreated)
	switch {
	case creates && s.terms == nil && e.Stream.Kind == events.KindSale:
		s.create(e, created.GetTerms())
	case s.terms == nil:
		s.blame(e, CheckStream, "the sale has not been created")
	case e.Stream.Kind == events.KindSale:
		s.applyToPool(e)
	default:
		if g := s.segment(e, e.Stream.Segment); g != nil {
			s.applyToSegment(e, g)
		}
	}
	if s.held+s.sold-s.total > max(excess, 0) {
		s.blame(e, CheckOversell, "%d held and %d sold exceed the total of %d", s.held, s.sold, s.total)
	}
}

func (s *sale) create(e *events.Recorded, terms *pb.Terms) {
	count := int64(terms.GetSegments())
	if count < 1 || count > events.MaxSegments || terms.GetStock() < 0 {
		s.blame(e, CheckTerms, "a sale cannot have %d units in %d segments", terms.GetStock(), count)
		return
	}
	s.terms, s.createdAt, s.total = terms, e.Time.UnixMicro(), terms.GetStock()
	for n := range count {
		s.segments = append(s.segments, segment{terms: terms, free: (s.total + count - 1 - n) / count})
	}
}

func (s *sale) segment(e *events.Recorded, number int) *segment {
	if number < 0 || number >= len(s.segments) {
		s.blame(e, CheckStream, "the sale has no segment %d", number)
		return nil
	}
	return &s.segments[number]
}

func (s *sale) applyToPool(e *events.Recorded) {
	before := s.pool
	switch p := e.Payload.(type) {
	case *pb.SaleTermsChanged:
		s.changeTerms(e, &s.terms, p.GetTerms())
	case *pb.StockAdjusted:
		s.adjust(e, p)
	case *pb.StockGranted:
		if g := s.segment(e, int(p.GetSegment())); g != nil {
			s.pool -= s.move(e, &g.granted, p.GetQuantity(), p.GetGrantedTotal())
		}
	case *pb.StockReclaimed:
		if g := s.segment(e, int(p.GetSegment())); g != nil {
			s.pool += s.move(e, &g.reclaimed, p.GetQuantity(), p.GetReclaimedTotal())
			if g.reclaimed > g.returned {
				s.blame(e, CheckMoves, "the pool has reclaimed %d, but the segment has returned %d", g.reclaimed, g.returned)
			}
		}
	default:
		s.blame(e, CheckStream, "it does not belong here")
	}
	if s.pool < min(before, 0) {
		s.blame(e, CheckConservation, "it leaves the pool with %d units", s.pool)
	}
}

func (s *sale) adjust(e *events.Recorded, p *pb.StockAdjusted) {
	s.total += p.GetDelta()
	s.pool += p.GetDelta()
	if p.GetTotal() != s.total {
		s.blame(e, CheckConservation, "it states a total of %d, but the adjustments add up to %d", p.GetTotal(), s.total)
	}
	if key := p.GetIdempotencyKey(); key != "" {
		if s.adjustmentKeys[key] {
			s.blame(e, CheckOnce, "an earlier adjustment has the same idempotency key")
		}
		s.adjustmentKeys[key] = true
	}
}

func (s *sale) applyToSegment(e *events.Recorded, g *segment) {
	before := g.free
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		s.reserve(e, g, p)
	case *pb.ReservationConfirmed:
		s.confirm(e, g, p)
	case *pb.ReservationExtended:
		s.extend(e, p)
	case *pb.ReservationReleased:
		s.release(e, g, p)
	case *pb.TermsAdopted:
		s.changeTerms(e, &g.terms, p.GetTerms())
		if g.terms.GetVersion() > s.terms.GetVersion() {
			s.blame(e, CheckTerms, "the sale has no version %d of its terms", g.terms.GetVersion())
		}
	case *pb.StockReceived:
		g.free += s.move(e, &g.received, p.GetQuantity(), p.GetReceivedTotal())
		if g.received > g.granted {
			s.blame(e, CheckMoves, "the segment has received %d, but the pool has granted %d", g.received, g.granted)
		}
	case *pb.StockReturned:
		g.free -= s.move(e, &g.returned, p.GetQuantity(), p.GetReturnedTotal())
	default:
		s.blame(e, CheckStream, "it does not belong here")
	}
	if g.free < min(before, 0) {
		s.blame(e, CheckConservation, "it leaves the segment with %d free units", g.free)
	}
}

// move adds a quantity to a running total, and returns it.
func (s *sale) move(e *events.Recorded, running *int64, quantity, stated int64) int64 {
	if quantity <= 0 || *running+quantity != stated {
		s.blame(e, CheckMoves, "it moves %d after %d, and states a running total of %d", quantity, *running, stated)
	}
	*running += quantity
	return quantity
}

func (s *sale) changeTerms(e *events.Recorded, current **pb.Terms, next *pb.Terms) {
	if next.GetVersion() <= (*current).GetVersion() {
		s.blame(e, CheckTerms, "version %d follows version %d", next.GetVersion(), (*current).GetVersion())
	}
	if next != nil {
		*current = next
	}
}
