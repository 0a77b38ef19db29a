package domain

import (
	"maps"
	"slices"

	pb "flashsale/proto/flashsale/v1"
)

// Items turns a sale's item ids into their indexes, and back. The zero value is that of a sale without items, which
// has one with the empty id.
type Items struct {
	listed []*pb.Item
	// added has the few items that are newer than indexes, so that adding one copies only a small map.
	indexes, added map[string]int
}

const maxAdded = 128

// ItemsOf is valid for those terms. Later ones have the same indexes, and perhaps more.
func ItemsOf(terms *pb.Terms) Items {
	return itemsOf(terms.GetItems())
}

func itemsOf(listed []*pb.Item) Items {
	items := Items{listed: listed[:min(len(listed), MaxItems)]}
	if items.Named() {
		items.indexes = make(map[string]int, len(items.listed))
	}
	for index, item := range items.listed {
		items.indexes[item.GetId()] = index
	}
	return items
}

// With replaces the items that have the ids of some changed ones, and puts the others at the end.
func (items Items) With(changed []*pb.Item) Items {
	next := Items{listed: append(make([]*pb.Item, 0, len(items.listed)+len(changed)), items.listed...), indexes: items.indexes, added: map[string]int{}}
	maps.Copy(next.added, items.added)
	for _, item := range changed {
		if index, found := next.find(item.GetId()); found {
			next.listed[index] = item
		} else {
			next.added[item.GetId()], next.listed = len(next.listed), append(next.listed, item)
		}
	}
	if next.listed = slices.Clip(next.listed); len(next.added) > maxAdded || len(next.listed) > MaxItems {
		return itemsOf(next.listed)
	}
	return next
}

func (items Items) find(id string) (index int, found bool) {
	if index, found = items.indexes[id]; !found {
		index, found = items.added[id]
	}
	return index, found
}

// Named reports whether the sale's terms list its items.
func (items Items) Named() bool { return len(items.listed) > 0 }

// Len counts the items.
func (items Items) Len() int { return max(1, len(items.listed)) }

// Place finds an item.
func (items Items) Place(id string) (index int, found bool) {
	if !items.Named() {
		return 0, id == ""
	}
	return items.find(id)
}

// ID is that of the item at an index.
func (items Items) ID(index int) string {
	if !items.Named() {
		return ""
	}
	return items.listed[index].GetId()
}

// Cart reads the quantity and the lines of an event, and reports whether they are of this sale's items.
func (items Items) Cart(quantity int64, lines []*pb.Line) (Cart, bool) {
	if !items.Named() {
		return Single(0, quantity), len(lines) == 0
	}
	if len(lines) == 1 {
		index, found := items.find(lines[0].GetItem())
		return Single(index, lines[0].GetQuantity()), found
	}
	cart := make(Cart, len(lines))
	for i, line := range lines {
		index, found := items.find(line.GetItem())
		if !found {
			return nil, false
		}
		cart[i] = Units{index, line.GetQuantity()}
	}
	return Tidy(cart), len(lines) > 0 || quantity == 0
}

// Lines is a cart as events have it: nil in a sale without items.
func (items Items) Lines(cart Cart) []*pb.Line {
	if !items.Named() || len(cart) == 0 {
		return nil
	}
	lines, pointers := make([]pb.Line, len(cart)), make([]*pb.Line, len(cart))
	for i, u := range cart {
		lines[i].Item, lines[i].Quantity = items.ID(u.Item), u.Count
		pointers[i] = &lines[i]
	}
	return pointers
}

// CountsOf is a cart as a message.
func CountsOf(cart Cart) *pb.Counts {
	byItem := &pb.Counts{Items: make([]int32, len(cart)), Counts: make([]int64, len(cart))}
	for i, u := range cart {
		byItem.Items[i], byItem.Counts[i] = int32(u.Item), u.Count
	}
	return byItem
}

// CartOf is the inverse of CountsOf. It leaves out items that these terms do not have yet.
func (items Items) CartOf(byItem *pb.Counts) Cart {
	cart := make(Cart, 0, len(byItem.GetItems()))
	for i, item := range byItem.GetItems()[:min(len(byItem.GetItems()), len(byItem.GetCounts()))] {
		if item >= 0 && int(item) < items.Len() {
			cart = append(cart, Units{int(item), byItem.GetCounts()[i]})
		}
	}
	return cart
}

// All is the set of the items.
func (items Items) All() (all ItemSet) {
	for item := range items.Len() {
		all.Add(item)
	}
	return all
}
