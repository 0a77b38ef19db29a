package audit

import (
	"cmp"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// takeIntoListing reports whether the event bears on the terms, and follows from those before it.
func (s *sale) takeIntoListing(e *events.Recorded) bool {
	bears, err := s.listing.Apply(e.Payload)
	if err != nil {
		s.blame(e, CheckStream, "%v", err)
	}
	return bears
}

// list takes an event of a sale that has not opened yet.
func (s *sale) list(e *events.Recorded) {
	switch e.Payload.(type) {
	case *pb.StreamFenced:
	case *pb.SaleCreated, *pb.ItemsListed:
		if s.listing.Terms == nil {
			s.createdAt = e.Time.UnixMicro()
		}
		if s.takeIntoListing(e) && s.listing.Terms.GetMoreItems() == 0 {
			s.create(e, s.listing.Terms)
		}
	default:
		s.blame(e, CheckStream, "the sale has not been created")
	}
}

func (s *sale) create(e *events.Recorded, terms *pb.Terms) {
	count := int(terms.GetSegments())
	if count < 1 || count > events.MaxSegments || terms.GetStock() < 0 {
		s.blame(e, CheckTerms, "a sale cannot have %d units in %d segments", terms.GetStock(), count)
		return
	}
	s.terms, s.adopted = terms, slices.Repeat([]*pb.Terms{terms}, count)
	s.whole.segments, s.segmentLists = make([]share, count), make([]segmentList, count)
	s.checkListTerms(e, nil, terms)
	s.checkSeedTerms(e, nil, terms)
	if len(terms.GetItems()) == 0 {
		s.whole.open(terms.GetStock())
	}
	for _, item := range terms.GetItems() {
		s.addItem(e, item.GetId()).open(item.GetStock())
		s.whole.open(item.GetStock())
		if item.GetStock() < 0 {
			s.blame(e, CheckTerms, "item %q cannot have %d units", item.GetId(), item.GetStock())
		}
	}
	if s.whole.total != terms.GetStock() {
		s.blame(e, CheckTerms, "its stock is %d, and that of its items adds up to %d", terms.GetStock(), s.whole.total)
	}
	s.currency = terms.GetCurrency()
	s.noteLimits(e)
	s.notePrices(e)
}

func (s *sale) addItem(e *events.Recorded, id string) *account {
	if _, repeated := s.itemIndexes[id]; repeated || id == "" {
		s.blame(e, CheckTerms, "the item id %q is empty or repeated", id)
	}
	s.itemIndexes[id] = len(s.items)
	s.items = append(s.items, account{item: id, segments: make([]share, len(s.adopted))})
	return &s.items[len(s.items)-1]
}

func (s *sale) changeTerms(e *events.Recorded, next *pb.Terms) {
	if s.takeIntoListing(e) {
		next = s.listing.Terms
	}
	earlier := s.terms
	before, after := earlier.GetItems(), next.GetItems()
	if next.GetHasLine() && !s.terms.GetHasLine() {
		s.beginLists()
	}
	s.checkSeedTerms(e, s.terms, next)
	s.replaceTerms(e, &s.terms, next)
	s.listVersions[s.terms.GetVersion()] = s.listing.Version
	if len(after) > 0 && domain.SameSlice(before, after) && domain.SameSlice(earlier.GetLimits(), next.GetLimits()) {
		s.keepList(e, earlier)
		return
	}
	same := func(a, b *pb.Item) bool { return a.GetId() == b.GetId() && a.GetStock() == b.GetStock() }
	switch {
	case !slices.EqualFunc(before, after[:min(len(before), len(after))], same):
		s.blame(e, CheckTerms, "it removes or moves an item, or sets its stock")
	case len(s.items) == 0 && len(after) > 0:
		s.blame(e, CheckTerms, "it adds items to a sale without any")
	default:
		for _, item := range after[min(len(s.items), len(after)):] {
			if s.addItem(e, item.GetId()); item.GetStock() != 0 {
				s.blame(e, CheckTerms, "it adds item %q with stock", item.GetId())
			}
		}
	}
	s.noteLimits(e)
	s.notePrices(e)
}

// keepList follows a change that leaves the items and limits as they were, such as a pause, without looking at each again.
func (s *sale) keepList(e *events.Recorded, earlier *pb.Terms) {
	noted := s.limits[earlier.GetVersion()]
	noted.perUser = s.terms.GetPerUserLimit()
	s.limits[s.terms.GetVersion()] = noted
	if s.terms.GetCurrency() == earlier.GetCurrency() && s.terms.GetPrice() == earlier.GetPrice() && (s.terms.Price == nil) == (earlier.Price == nil) {
		s.prices[s.terms.GetVersion()] = s.prices[earlier.GetVersion()]
	} else {
		s.notePrices(e)
	}
}

func (s *sale) adopt(e *events.Recorded, adopted *pb.TermsAdopted) {
	terms := adopted.GetTerms()
	if len(terms.GetSeed()) > 0 && len(s.adopted[e.Stream.Segment].GetSeed()) == 0 {
		s.withholdAll(e.Stream.Segment)
	}
	s.replaceTerms(e, &s.adopted[e.Stream.Segment], terms)
	if _, issued := s.limits[terms.GetVersion()]; !issued {
		s.blame(e, CheckTerms, "the sale has no version %d of its terms", terms.GetVersion())
	} else if listed := s.listVersions[terms.GetVersion()]; len(terms.GetItems()) == 0 && adopted.GetListVersion() != listed {
		s.blame(e, CheckTerms, "it names version %d of the list, and those terms have version %d", adopted.GetListVersion(), listed)
	}
}

func (s *sale) replaceTerms(e *events.Recorded, current **pb.Terms, next *pb.Terms) {
	if next.GetVersion() <= (*current).GetVersion() {
		s.blame(e, CheckTerms, "version %d follows version %d", next.GetVersion(), (*current).GetVersion())
	}
	if s.checkListTerms(e, *current, next); next != nil {
		*current = next
	}
}

// noteLimits keeps those of the sale's newest terms, for the segments that will adopt them.
func (s *sale) noteLimits(e *events.Recorded) {
	for _, item := range s.terms.GetItems() {
		s.noteOwnTerms(e, item)
	}
	noted := limits{perUser: s.terms.GetPerUserLimit()}
	for i, limit := range s.terms.GetLimits() {
		g := group{limit.GetPerUser(), make([]bool, len(s.items))}
		for _, id := range limit.GetItems() {
			if index, known := s.itemIndexes[id]; known {
				g.covers[index] = true
			} else {
				s.blame(e, CheckTerms, "limits[%d] is over item %q, which the sale does not have", i, id)
			}
		}
		noted.groups = append(noted.groups, g)
	}
	s.limits[s.terms.GetVersion()] = noted
}

// checkOpen holds an event that takes units against the terms of its segment.
func (s *sale) checkOpen(e *events.Recorded, c cart, early bool) {
	terms := s.adopted[e.Stream.Segment]
	if !possibly(e, func(at time.Time) bool { return isOpen(terms, at, early) }) {
		s.blame(e, CheckTerms, "the sale was %s", domain.StateAt(terms, e.Time))
	}
	s.checkItems(e, c, itemIsOpen)
}

func isOpen(terms *pb.Terms, at time.Time, early bool) bool {
	state, from := domain.StateAt(terms, at), terms.GetEarlyStartsAt()
	return state == pb.Stock_open || state == pb.Stock_scheduled && early && from != nil && !at.Before(from.AsTime())
}

// possibly reports whether something may have held when an event was decided. An event's time is cut to the
// microsecond, and the terms' times are not.
func possibly(e *events.Recorded, holds func(at time.Time) bool) bool {
	return holds(e.Time) || holds(e.Time.Add(time.Microsecond-1))
}

// longestHold is in microseconds.
func longestHold(terms *pb.Terms) int64 {
	return cmp.Or(terms.GetMaxHoldSeconds(), 3*terms.GetHoldSeconds()) * 1e6
}
