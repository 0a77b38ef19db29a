package rules

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// maxTermsBytes leaves an append room for what an event has beside its terms.
	maxTermsBytes = events.MaxAppendBytes - 1<<10
	// maxListEventBytes keeps the events of a list below the 100 kB that web frameworks take of a webhook by default.
	maxListEventBytes = 60 << 10
	// maxItemBytes is in binary form. JSON spends up to six times as much, so any one item fits into such an event.
	maxItemBytes = 8 << 10
)

// ToLog is the events that record a decision. The Decide methods give terms with their whole list, of which the log gets only
// what it lacks, in events that every store takes. ToLog may change decided.
func (s *Sale) ToLog(decided events.Payload) []events.Payload {
	switch e := decided.(type) {
	case *pb.SaleCreated:
		return s.creationToLog(e)
	case *pb.SaleTermsChanged:
		return s.changeToLog(e)
	case *pb.RefusalsCounted:
		return refusalsToLog(e)
	case *pb.SaleDrawn:
		e.Terms = domain.WithList(e.GetTerms(), nil, nil)
	}
	return []events.Payload{decided}
}

// creationToLog goes on where an earlier attempt has stopped.
func (s *Sale) creationToLog(created *pb.SaleCreated) (payloads []events.Payload) {
	terms, begun := created.GetTerms(), s.listing.Terms
	if begun == nil {
		count := min(len(terms.GetItems()), itemsPerEvent)
		for count > 1 && termsBytes(firstItems(terms, count)) > maxTermsBytes {
			count /= 2
		}
		begun = firstItems(terms, count)
		created.Terms, payloads = begun, append(payloads, created)
	}
	more := begun.GetMoreItems()
	for _, items := range splitItems(terms.GetItems()[len(begun.GetItems()):]) {
		more -= int32(len(items))
		payloads = append(payloads, &pb.ItemsListed{Items: items, MoreItems: more})
	}
	return payloads
}

func (s *Sale) changeToLog(changed *pb.SaleTermsChanged) (payloads []events.Payload) {
	terms := changed.GetTerms()
	changedItems := changedItems(s.terms.GetItems(), terms.GetItems())
	for _, items := range splitItems(changedItems) {
		payloads = append(payloads, &pb.ItemsChanged{Items: items})
	}
	changed.Terms, changed.ChangedItems = domain.WithList(terms, nil, nil), int32(len(changedItems))
	if changed.NewLimits = !sameLimits(s.terms, terms); changed.GetNewLimits() {
		changed.Terms.Limits = terms.GetLimits()
	}
	return append(payloads, changed)
}

// refusalsToLog has the sums only in the first event.
func refusalsToLog(counted *pb.RefusalsCounted) []events.Payload {
	payloads, all := []events.Payload{counted}, counted.GetItemRefusals()
	counted.ItemRefusals = all[:min(len(all), itemsPerEvent)]
	for some := range slices.Chunk(all[len(counted.GetItemRefusals()):], itemsPerEvent) {
		payloads = append(payloads, &pb.RefusalsCounted{Node: counted.GetNode(), Sequence: counted.GetSequence(), Since: counted.GetSince(), ItemRefusals: some})
	}
	return payloads
}

// firstItems is new terms as they stand once some of their items have been logged.
func firstItems(terms *pb.Terms, count int) *pb.Terms {
	first := domain.WithList(terms, terms.GetItems()[:count:count], terms.GetLimits())
	first.MoreItems = int32(len(terms.GetItems()) - count)
	return first
}

// changedItems has those of after that are new, or differ from before.
func changedItems(before, after []*pb.Item) (changed []*pb.Item) {
	if domain.SameSlice(before, after) {
		return nil
	}
	for index, item := range after {
		if index >= len(before) || item != before[index] && !proto.Equal(item, before[index]) {
			changed = append(changed, item)
		}
	}
	return changed
}

func sameLimits(a, b *pb.Terms) bool {
	equal := func(a, b *pb.Limit) bool { return proto.Equal(a, b) }
	return domain.SameSlice(a.GetLimits(), b.GetLimits()) || slices.EqualFunc(a.GetLimits(), b.GetLimits(), equal)
}

// splitItems cuts items into the lists of consecutive events.
func splitItems(items []*pb.Item) (lists [][]*pb.Item) {
	for some := range slices.Chunk(items, itemsPerEvent) {
		if len(some) == 1 || events.SizeBound(events.Event{Payload: &pb.ItemsListed{Items: some}}) <= maxListEventBytes {
			lists = append(lists, some)
		} else {
			half := len(some) / 2
			lists = slices.Concat(lists, splitItems(some[:half]), splitItems(some[half:]))
		}
	}
	return lists
}

func termsBytes(terms *pb.Terms) int {
	return events.SizeBound(events.Event{Payload: &pb.SaleCreated{Terms: terms}})
}
