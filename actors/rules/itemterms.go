package rules

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// An item's own limit and window bind beside the sale's. Neither is checked against the other when it is set, so a sale
// can be ended, or its limit lowered, whatever its items say.

func patchOwnTerms(item *pb.Item, patch *pb.TermsPatch_ItemPatch) {
	if patch.PerUserLimit != nil {
		item.PerUserLimit = domain.OwnLimit(patch.GetPerUserLimit())
	}
	if patch.StartsAt != nil {
		item.StartsAt = patch.GetStartsAt().GetTime()
	}
	if patch.EndsAt != nil {
		item.EndsAt = patch.GetEndsAt().GetTime()
	}
}

func checkOwnWindow(item *pb.Item) *pb.Refusal {
	if refusal := checkWindow(item); refusal != nil {
		return invalid("item %q: %s", item.GetId(), refusal.GetDetail())
	}
	return nil
}

func refuseItem(item *pb.Item, code pb.Refusal_Code, format string, args ...any) *pb.Refusal {
	refusal := pb.Refuse(code, format, args...)
	refusal.Item = item.GetId()
	return refusal
}

// closedItem is nil while each item that a change takes more of is within its own window. An item that has ended is
// named before one that has not started, since waiting would not help.
func (s *Segment) closedItem(change domain.Cart, now time.Time) (refusal *pb.Refusal) {
	for _, u := range change {
		item := s.items.Terms(u.Item)
		switch state := domain.ItemStateAt(item, now); {
		case u.Count <= 0:
		case state == pb.Stock_ended:
			return refuseItem(item, pb.Refusal_ended, "item %q ended at %s", item.GetId(), events.FormatTime(item.GetEndsAt().AsTime()))
		case state == pb.Stock_scheduled && refusal == nil:
			refusal = refuseItem(item, pb.Refusal_not_started, "item %q starts at %s", item.GetId(), events.FormatTime(item.GetStartsAt().AsTime()))
		}
	}
	return refusal
}

// hasEnded reports whether an item's window or the sale's has.
func (s *Segment) hasEnded(item int, now time.Time) bool {
	return domain.StateAt(s.terms, now) == pb.Stock_ended || domain.ItemStateAt(s.items.Terms(item), now) == pb.Stock_ended
}

// overOwnLimit is overLimit for the items' own limits.
func (s *Segment) overOwnLimit(user string, change domain.Cart) *pb.Refusal {
	for _, u := range change {
		item := s.items.Terms(u.Item)
		if most := item.GetPerUserLimit(); most > 0 && u.Count > 0 {
			if has, _ := s.book.holdingsOfUser(user).Find(u.Item); has+u.Count > most {
				return refuseItem(item, pb.Refusal_limit_reached, "%d more is over the per_user_limit of %d on item %q: this buyer already has %d",
					u.Count, most, item.GetId(), has)
			}
		}
	}
	return nil
}
