package audit

import (
	"sort"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// ownTerms are an item's own limit and window, from one version of the sale's terms on.
type ownTerms struct {
	version int64
	item    *pb.Item
}

// noteOwnTerms takes an item as the sale's newest terms have it.
func (s *sale) noteOwnTerms(e *events.Recorded, item *pb.Item) {
	index, version := s.itemIndexes[item.GetId()], s.terms.GetVersion()
	last := s.ownTermsAt(index, version)
	if last.GetPerUserLimit() == item.GetPerUserLimit() && proto.Equal(last.GetStartsAt(), item.GetStartsAt()) && proto.Equal(last.GetEndsAt(), item.GetEndsAt()) {
		return
	}
	starts, ends := item.GetStartsAt(), item.GetEndsAt()
	if item.GetPerUserLimit() < 0 || starts != nil && ends != nil && !ends.AsTime().After(starts.AsTime()) {
		s.blame(e, CheckTerms, "item %q has a limit below 0, or does not end after it starts", item.GetId())
	}
	s.ownTerms[index] = append(s.ownTerms[index], ownTerms{version, item})
}

// ownTermsAt is nil for an item that has had none by that version.
func (s *sale) ownTermsAt(index int, version int64) *pb.Item {
	history := s.ownTerms[index]
	if after := sort.Search(len(history), func(i int) bool { return history[i].version > version }); after > 0 {
		return history[after-1].item
	}
	return nil
}

// ownTermsFor are those by which an event was decided: its segment's, or else the sale's.
func (s *sale) ownTermsFor(e *events.Recorded, index int) *pb.Item {
	if e.Stream.Kind == events.KindSegment {
		return s.ownTermsAt(index, s.adopted[e.Stream.Segment].GetVersion())
	}
	return s.ownTermsAt(index, s.terms.GetVersion())
}

func itemHasEnded(item *pb.Item, at time.Time) bool {
	return item.GetEndsAt() != nil && !at.Before(item.GetEndsAt().AsTime())
}

func itemIsOpen(item *pb.Item, at time.Time) bool {
	return !itemHasEnded(item, at) && (item.GetStartsAt() == nil || !at.Before(item.GetStartsAt().AsTime()))
}

func itemHasNotEnded(item *pb.Item, at time.Time) bool { return !itemHasEnded(item, at) }

// checkItems blames an event that takes units of an item whose own window does not allow it.
func (s *sale) checkItems(e *events.Recorded, c cart, allows func(item *pb.Item, at time.Time) bool) {
	for _, l := range c.lines {
		if item := s.ownTermsFor(e, l.index); item != nil && l.quantity > 0 && !possibly(e, func(at time.Time) bool { return allows(item, at) }) {
			s.blame(e, CheckTerms, "item %q was outside its own window", item.GetId())
		}
	}
}

// checkOwnLimits holds the counts that a difference raises against the items' own limits.
func (s *sale) checkOwnLimits(e *events.Recorded, user string, has, difference cart) {
	for _, more := range difference.lines {
		item := s.ownTermsFor(e, more.index)
		if item.GetPerUserLimit() == 0 || more.quantity <= 0 {
			continue
		}
		for _, l := range has.lines {
			if l.index == more.index && l.quantity > item.GetPerUserLimit() {
				s.blame(e, CheckLimit, "buyer %q has %d units of item %q, whose limit is %d", user, l.quantity, item.GetId(), item.GetPerUserLimit())
			}
		}
	}
}
