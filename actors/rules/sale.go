package rules

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Sale is the state of a sale: its terms, and the pool of stock that no segment has.
type Sale struct {
	id      string
	listing domain.Listing
	// opening and terms are nil until the sale is created, with all of its items.
	opening, terms *pb.Terms
	createdAt      int64
	items          domain.Items
	total          int64
	pool           domain.Tally
	// granted and reclaimed are the running totals of moves to and from each segment.
	granted, grantedToEntries, reclaimed []runningTotals
	// lastEntriesGrants is by segment. Each earlier one has arrived, since only a complete round leads to the next.
	lastEntriesGrants map[int]*pb.LineStockGranted
	adjustments       adjustments
	// patches has the ids of the changes of terms that could be resent.
	patches map[string]bool
	// opened is as of lastEventAt.
	opened      opened
	lastEventAt time.Time
	// demand is nil until a purchase has been refused.
	demand *demand
	purged bool
}

// NewSale is a sale before its first event.
func NewSale(id string) *Sale {
	return &Sale{id: id, patches: map[string]bool{}}
}

// Terms are the current terms, or nil before the sale is created.
func (s *Sale) Terms() *pb.Terms { return s.terms }

// Pool counts the units that no segment has. It is the sale's own tally, to be read only, and only until the next event.
func (s *Sale) Pool() domain.Tally { return s.pool }

// Items are those of the current terms.
func (s *Sale) Items() domain.Items { return s.items }

// GrantedOf counts all the units of some items that the pool has ever given a segment.
func (s *Sale) GrantedOf(segment int, items domain.ItemSet) domain.Cart {
	return s.granted[segment].byItem.Pick(items)
}

// Describe is the sale as clients see it.
func (s *Sale) Describe() *pb.Sale {
	return &pb.Sale{Id: s.id, Terms: s.terms, CreatedAtUs: s.createdAt}
}

// Evolve applies the next event of the sale's stream. It fails for one that no decision could have led to.
func (s *Sale) Evolve(e events.Event) error {
	if _, purges := e.Payload.(*pb.SalePurged); purges {
		s.purged = true
		return nil
	}
	if s.purged || domain.EventTypeOf(e.Payload).Writer != domain.OfSale {
		return misplaced(e)
	}
	switch bears, err := s.listing.Apply(e.Payload); {
	case err != nil, !bears && s.terms == nil:
		return misplaced(e)
	case s.terms == nil:
		s.create(e)
		s.lastEventAt = e.Time
		return nil
	}
	s.opened, s.lastEventAt = s.opened.through(s.terms, s.lastEventAt, e.Time), e.Time
	s.terms, s.items = s.listing.Terms, s.listing.Items
	effect := domain.EffectOf(e.Payload)
	units, known := s.items.Cart(effect.Units, effect.Lines)
	if move, ok := e.Payload.(interface{ GetSegment() int32 }); !known || ok && !s.HasSegment(move.GetSegment()) {
		return misplaced(e)
	}
	s.total += effect.Of(effect.Each.Total)
	s.pool.Add(units, int64(effect.Each.Pool))
	switch payload := e.Payload.(type) {
	case *pb.LineStockGranted:
		s.grantedToEntries[payload.GetSegment()].add(units)
		s.lastEntriesGrants[int(payload.GetSegment())] = payload
	case *pb.SaleTermsChanged:
		if payload.CommandId != nil {
			s.patches[payload.GetCommandId()] = true
		}
	case *pb.StockAdjusted:
		if !s.adjustments.evolve(payload, units, s.items) {
			return misplaced(e)
		}
	case *pb.RefusalsCounted:
		if s.demand == nil {
			s.demand = newDemand()
		}
		s.demand.add(payload)
	case *pb.StockGranted:
		s.granted[payload.GetSegment()].add(units)
	case *pb.StockReclaimed:
		s.reclaimed[payload.GetSegment()].add(units)
	}
	return nil
}

// create takes an event of the sale's creation, and opens the sale with the last.
func (s *Sale) create(e events.Event) {
	if _, first := e.Payload.(*pb.SaleCreated); first {
		s.createdAt = e.Time.UnixMicro()
	}
	if !s.listing.Whole() {
		return
	}
	s.opening, s.terms, s.items, s.total = s.listing.Terms, s.listing.Terms, s.listing.Items, s.listing.Terms.GetStock()
	s.granted, s.reclaimed = make([]runningTotals, s.terms.GetSegments()), make([]runningTotals, s.terms.GetSegments())
	s.grantedToEntries, s.lastEntriesGrants = make([]runningTotals, s.terms.GetSegments()), map[int]*pb.LineStockGranted{}
}

// HasSegment reports whether the sale has a segment of that number.
func (s *Sale) HasSegment(segment int32) bool {
	return segment >= 0 && int(segment) < len(s.granted)
}
