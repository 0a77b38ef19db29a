package rules

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Ask is the segment's request to the pool for some carts.
func (s *Segment) Ask(carts []domain.Cart) *pb.Ask {
	ask := &pb.Ask{Segment: int32(s.number)}
	for _, cart := range carts {
		if quantity, byItem := s.items.Pack(cart); byItem == nil {
			ask.Quantities = append(ask.Quantities, quantity)
		} else {
			ask.Carts = append(ask.Carts, byItem)
		}
	}
	return ask
}

// ReadAsk is the inverse of Ask. It reports whether the sale has the segment and all of the items.
func (s *Sale) ReadAsk(ask *pb.Ask) (want Want, known bool) {
	want.Segment, known = int(ask.GetSegment()), s.HasSegment(ask.GetSegment())
	for _, quantity := range ask.GetQuantities() {
		want.Carts = append(want.Carts, domain.Cart{{Count: quantity}})
	}
	for _, byItem := range ask.GetCarts() {
		cart := s.items.Unpack(0, byItem)
		want.Carts, known = append(want.Carts, cart), known && len(cart) == len(byItem.GetItems())
	}
	return want, known
}

// Recall asks a segment for its free units of some items. It also tells it all that it was granted of those and of others.
func (s *Sale) Recall(segment int, recalled, others domain.ItemSet) *pb.Recall {
	recall := new(pb.Recall)
	recall.GrantedTotal, recall.GrantedTotals = s.items.Pack(s.GrantedOf(segment, recalled.Union(others)))
	if s.items.Named() || s.terms.GetHasLine() {
		for item := range recalled.All {
			recall.Items = append(recall.Items, int32(item))
		}
	}
	return recall
}

// Survey asks a segment for the fronts of some items' lines. It brings the last grant to its entries, or only its
// totals if it has arrived before: by them a segment can tell that the log has lost the arrival.
func (s *Sale) Survey(segment int, available domain.Cart, arrived bool) *pb.Survey {
	survey := &pb.Survey{Available: domain.CountsOf(available)}
	if last := s.lastLineGrants[segment]; last != nil {
		totals, _ := s.items.Cart(last.GetGrantedTotal(), last.GetTotals())
		if survey.GrantedTotals = domain.CountsOf(totals); !arrived {
			survey.Entries = last.GetEntries()
		}
	}
	return survey
}

// KnowsGrants reports whether the segment's terms have every item that a recall says it was granted. They may not, if it
// asked under terms that it then failed to log.
func (s *Segment) KnowsGrants(recall *pb.Recall) bool {
	var granted int64
	for _, count := range recall.GetGrantedTotals().GetCounts() {
		granted += count
	}
	return s.items.CartOf(recall.GetGrantedTotals()).Sum() == granted
}

// ReadRecall is the inverse of Recall. It leaves out the items that the segment does not know yet.
func (s *Segment) ReadRecall(recall *pb.Recall) (recalled domain.ItemSet, grantedTotals domain.Cart) {
	if !s.items.Named() && recall.GetSurvey() == nil {
		recalled.Add(0)
	}
	for _, item := range recall.GetItems() {
		if item >= 0 && int(item) < s.items.Len() {
			recalled.Add(int(item))
		}
	}
	return recalled, s.items.Unpack(recall.GetGrantedTotal(), recall.GetGrantedTotals())
}
