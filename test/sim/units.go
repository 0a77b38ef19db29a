package sim

import (
	"slices"

	pb "flashsale/proto/flashsale/v1"
)

// itemIDs are those that a sale can have, in their order. It opens with up to four, and may gain the next.
var itemIDs = [...]string{"s", "m", "l", "xl", "cap"}

// units has a count for each item. A sale without items has only the first.
type units [len(itemIDs)]int64

// placeOf takes an item that goes unnamed to be the first.
func placeOf(id string) int { return max(0, slices.Index(itemIDs[:], id)) }

func itemsIn(terms *pb.Terms) int { return max(1, len(terms.GetItems())) }

// unitsOf reads lines, or else a quantity of an item.
func unitsOf(item string, quantity int64, lines []*pb.Line) (u units) {
	if len(lines) == 0 {
		u[placeOf(item)] = quantity
	}
	for _, line := range lines {
		u[placeOf(line.GetItem())] += line.GetQuantity()
	}
	return u
}

// counted is an event or a reservation.
type counted interface {
	GetQuantity() int64
	GetLines() []*pb.Line
}

func unitsIn(c counted) units { return unitsOf("", c.GetQuantity(), c.GetLines()) }

func cartOf(p *pb.Purchase) units { return unitsOf(p.GetItem(), p.GetQuantity(), p.GetLines()) }

// deltasOf reads an adjustment, or one of its events.
func deltasOf(a interface {
	GetItem() string
	GetDelta() int64
	GetLines() []*pb.Line
}) units {
	return unitsOf(a.GetItem(), a.GetDelta(), a.GetLines())
}

func (u units) plus(other units) units {
	for item := range u {
		u[item] += other[item]
	}
	return u
}

func (u units) minus(other units) units {
	for item := range u {
		u[item] -= other[item]
	}
	return u
}

func (u units) times(prices units) units {
	for item := range u {
		u[item] *= prices[item]
	}
	return u
}

// gains is the part of a difference that is above 0.
func (u units) gains() units {
	for item := range u {
		u[item] = max(0, u[item])
	}
	return u
}

func (u units) sum() (sum int64) {
	for _, count := range u {
		sum += count
	}
	return sum
}

func (u units) negative() bool { return slices.Min(u[:]) < 0 }

// only reports whether the units are all of one item.
func (u units) only() (item int, single bool) {
	item = slices.Index(u[:], u.sum())
	return item, item >= 0
}

func (u units) within(limit *pb.Limit) (sum int64) {
	for _, id := range limit.GetItems() {
		sum += u[placeOf(id)]
	}
	return sum
}

// overLimit reports whether a change raises one of a buyer's counts above what the terms allow.
func overLimit(terms *pb.Terms, has, change units) bool {
	after := has.plus(change)
	if most := terms.GetPerUserLimit(); most > 0 && change.sum() > 0 && after.sum() > most {
		return true
	}
	for item := range change {
		if most := ownTermsOf(terms, item).GetPerUserLimit(); most > 0 && change[item] > 0 && after[item] > most {
			return true
		}
	}
	return slices.ContainsFunc(terms.GetLimits(), func(limit *pb.Limit) bool {
		return change.within(limit) > 0 && after.within(limit) > limit.GetPerUser()
	})
}

// lacksItem reports whether the terms do not have all of a cart's items.
func lacksItem(terms *pb.Terms, cart units) bool {
	return slices.ContainsFunc(cart[itemsIn(terms):], func(count int64) bool { return count != 0 })
}

func move(from, to *units, moved units) {
	*from, *to = from.minus(moved), to.plus(moved)
}
