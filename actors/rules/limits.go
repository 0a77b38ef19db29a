package rules

import (
	"strings"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// limit is one of the terms' further limits.
type limit struct {
	*pb.Limit
	places domain.ItemSet
}

func limitsOf(terms *pb.Terms, items domain.Items) (limits []limit) {
	for _, given := range terms.GetLimits() {
		l := limit{Limit: given}
		for _, id := range given.GetItems() {
			if place, found := items.Place(id); found {
				l.places.Add(place)
			}
		}
		limits = append(limits, l)
	}
	return limits
}

func (l *limit) count(cart domain.Cart) (units int64) {
	for _, u := range cart {
		if l.places.Has(u.Item) {
			units += u.Count
		}
	}
	return units
}

// overLimit judges a change of what a buyer has. Only a count that rises can break a limit, so one that has been
// lowered takes nothing back, and stops no swap.
func (s *Segment) overLimit(user string, change domain.Cart) *pb.Refusal {
	most := s.terms.GetPerUserLimit()
	if most == 0 && len(s.limits) == 0 {
		return nil
	}
	if has, more := s.book.unitsOf(user), change.Sum(); most > 0 && more > 0 && has+more > most {
		return pb.Refuse(pb.Refusal_limit_reached, "quantity %d is over the per_user_limit of %d: this buyer already has %d", more, most, has)
	}
	if len(s.limits) == 0 {
		return nil
	}
	var holdings domain.Cart
	if first, found := s.book.findBuyer(user); found {
		holdings = s.book.holdingsOf(first)
	}
	for i := range s.limits {
		l := &s.limits[i]
		if more := l.count(change); more > 0 && l.count(holdings)+more > l.GetPerUser() {
			return pb.Refuse(pb.Refusal_limit_reached, "%d more is over the limit of %d on the items %.200s: this buyer already has %d",
				more, l.GetPerUser(), strings.Join(l.GetItems(), ", "), l.count(holdings))
		}
	}
	return nil
}
