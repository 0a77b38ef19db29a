package audit

import (
	"maps"
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func (s *sale) countRefusals(e *events.Recorded, p *pb.RefusalsCounted) {
	if p.GetSequence() <= s.demandSequences[p.GetNode()] {
		s.blame(e, CheckOnce, "that node's count %d has been logged before", p.GetSequence())
	}
	s.demandSequences[p.GetNode()] = max(p.GetSequence(), s.demandSequences[p.GetNode()])
	for _, code := range slices.Sorted(maps.Keys(p.GetRefusals())) {
		if count := p.GetRefusals()[code]; count <= 0 {
			s.blame(e, CheckDemand, "it counts %d of %q", count, code)
		}
	}
	for _, item := range p.GetItemRefusals() {
		if _, known := s.places[item.GetItem()]; !known {
			s.blame(e, CheckCart, "the sale has no item %q", item.GetItem())
		}
		for _, code := range slices.Sorted(maps.Keys(item.GetRefusals())) {
			if count, all := item.GetRefusals()[code], p.GetRefusals()[code]; count <= 0 || count > all {
				s.blame(e, CheckDemand, "it counts %d of %q for item %q, and %d in all", count, code, item.GetItem(), all)
			}
		}
	}
}
