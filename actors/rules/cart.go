package rules

import (
	"fmt"
	"strings"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// readCart is what a command asks for: its lines, or else a quantity of an item.
func readCart(items domain.Items, item string, quantity int64, lines []*pb.Line) (domain.Cart, *pb.Refusal) {
	if len(lines) == 0 {
		index, found := indexOf(items, item)
		if !found {
			return nil, noSuchItem(items, "item", item)
		}
		return domain.Single(index, quantity), nil
	}
	units := make([]domain.Units, len(lines))
	for i, line := range lines {
		index, found := indexOf(items, line.GetItem())
		if !found {
			return nil, noSuchItem(items, fmt.Sprintf("lines[%d].item", i), line.GetItem())
		}
		units[i] = domain.Units{Item: index, Count: line.GetQuantity()}
	}
	return domain.Tidy(units), nil
}

// indexOf lets the only item of a sale go unnamed.
func indexOf(items domain.Items, id string) (index int, found bool) {
	if id == "" {
		return 0, items.Len() == 1
	}
	return items.Place(id)
}

func noSuchItem(items domain.Items, field, id string) *pb.Refusal {
	switch {
	case id == "":
		return pb.Refuse(pb.Refusal_invalid_request, "%s is required, since the sale has %d items", field, items.Len())
	case items.Named():
		return pb.Refuse(pb.Refusal_invalid_request, "%s is %q, and the sale has no such item", field, id)
	default:
		return pb.Refuse(pb.Refusal_invalid_request, "%s is %q, and the sale has no items", field, id)
	}
}

var nothingLeft = &pb.Refusal{Code: pb.Refusal_sold_out, Detail: "the sale is sold out"}

// soldOut names the item of which a complete recall found too little.
func soldOut(items domain.Items, found domain.Units) *pb.Refusal {
	id := items.ID(found.Item)
	switch {
	case !items.Named() && found.Count == 0:
		return nothingLeft
	case !items.Named():
		return &pb.Refusal{Code: pb.Refusal_sold_out, Detail: "fewer units remain than the quantity asked for", Remaining: found.Count}
	case found.Count == 0:
		return &pb.Refusal{Code: pb.Refusal_sold_out, Detail: `item "` + id + `" is sold out`, Item: id}
	default:
		return &pb.Refusal{Code: pb.Refusal_sold_out, Detail: `fewer units of item "` + id + `" remain than were asked for`, Item: id, Remaining: found.Count}
	}
}

// limit is one of the terms' further limits.
type limit struct {
	*pb.Limit
	places domain.ItemSet
}

func limitsOf(terms *pb.Terms, items domain.Items) (limits []limit) {
	for _, given := range terms.GetLimits() {
		limits = append(limits, limit{given, items.SetOf(given.GetItems())})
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
	if most, more := s.terms.GetPerUserLimit(), change.Sum(); most > 0 && more > 0 {
		if has := s.book.unitsOf(user); has+more > most {
			return pb.Refuse(pb.Refusal_limit_reached, "quantity %d is over the per_user_limit of %d: this buyer already has %d", more, most, has)
		}
	}
	if refusal := s.overOwnLimit(user, change); refusal != nil || len(s.limits) == 0 {
		return refusal
	}
	holdings := s.book.holdingsOfUser(user)
	for i := range s.limits {
		l := &s.limits[i]
		if more := l.count(change); more > 0 && l.count(holdings)+more > l.GetPerUser() {
			const mostNamed = 64
			named := l.GetItems()[:min(len(l.GetItems()), mostNamed)]
			return pb.Refuse(pb.Refusal_limit_reached, "%d more is over the limit of %d on the items %.200s: this buyer already has %d",
				more, l.GetPerUser(), strings.Join(named, ", "), l.count(holdings))
		}
	}
	return nil
}
