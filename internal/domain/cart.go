package domain

import (
	"cmp"
	"slices"
)

// The bounds of a sale's terms and of a purchase.
const (
	MaxItems       = 10_000
	MaxItemIDBytes = 128
	MaxLimits      = 64
	MaxCartLines   = 20
	// MaxListBytes bounds a sale's items and limits in binary form. It is above what one request can carry.
	MaxListBytes = 10 << 20
	// MaxQuantity bounds a purchase, with all its lines.
	MaxQuantity = 1_000_000
)

// Units is a count of the item at one index in a sale's terms. A sale without items has one, at index 0.
type Units struct {
	Item  int
	Count int64
}

// Cart has a count for some of a sale's items, lowest index first. Its methods never change it.
type Cart []Units

// oneOfEach has one unit of each item, which is what most carts are.
var oneOfEach = func() (units [MaxItems]Units) {
	for item := range units {
		units[item] = Units{item, 1}
	}
	return units
}()

// Single is a cart of one item. It may share its memory with others.
func Single(item int, count int64) Cart {
	if count == 1 {
		return oneOfEach[item : item+1 : item+1]
	}
	return Cart{{item, count}}
}

// Tidy sorts any units in place and sums those of one item, to make a Cart.
func Tidy(units []Units) Cart {
	slices.SortFunc(units, func(a, b Units) int { return cmp.Compare(a.Item, b.Item) })
	cart := units[:0]
	for _, u := range units {
		if last := len(cart) - 1; last >= 0 && cart[last].Item == u.Item {
			cart[last].Count += u.Count
		} else {
			cart = append(cart, u)
		}
	}
	return cart
}

// Sum counts its units.
func (c Cart) Sum() (sum int64) {
	for _, u := range c {
		sum += u.Count
	}
	return sum
}

// Find returns an item's count, if it has one.
func (c Cart) Find(item int) (count int64, found bool) {
	if i, found := slices.BinarySearchFunc(c, item, func(u Units, item int) int { return cmp.Compare(u.Item, item) }); found {
		return c[i].Count, true
	}
	return 0, false
}

// Plus adds a multiple of another cart, and leaves out the items that come to 0.
func (c Cart) Plus(other Cart, times int64) Cart {
	units := append(make([]Units, 0, len(c)+len(other)), c...)
	for _, u := range other {
		units = append(units, Units{u.Item, times * u.Count})
	}
	return slices.DeleteFunc(Tidy(units), func(u Units) bool { return u.Count == 0 })
}

// Positive is the part of a difference that is above 0.
func (c Cart) Positive() Cart {
	return slices.DeleteFunc(slices.Clone(c), func(u Units) bool { return u.Count <= 0 })
}

// Tally has a count for every item of a sale. The zero Tally has 0 of each.
type Tally []int64

// Of is an item's count.
func (t Tally) Of(item int) int64 {
	if item < len(t) {
		return t[item]
	}
	return 0
}

// Add adds a multiple of a cart.
func (t *Tally) Add(cart Cart, times int64) {
	for _, u := range cart {
		if u.Item >= len(*t) {
			*t = append(*t, make([]int64, u.Item+1-len(*t))...)
		}
		(*t)[u.Item] += times * u.Count
	}
}

// Sum counts all items together.
func (t Tally) Sum() (sum int64) {
	for _, count := range t {
		sum += count
	}
	return sum
}

// Below is what it takes to bring the tally up to some running totals.
func (t Tally) Below(totals Cart) (missing Cart) {
	for _, u := range totals {
		if count := u.Count - t.Of(u.Item); count > 0 {
			missing = append(missing, Units{u.Item, count})
		}
	}
	return missing
}

// With has the counts that a cart's items would have once it was added.
func (t Tally) With(cart Cart) Cart {
	totals := make(Cart, len(cart))
	for i, u := range cart {
		totals[i] = Units{u.Item, t.Of(u.Item) + u.Count}
	}
	return totals
}

// Short returns the first line of a cart that the tally does not cover, if there is one.
func (t Tally) Short(cart Cart) (line Units, short bool) {
	for _, u := range cart {
		if u.Count > t.Of(u.Item) {
			return u, true
		}
	}
	return Units{}, false
}

// Pick has the counts of some items.
func (t Tally) Pick(items ItemSet) (cart Cart) {
	for item := range items.All {
		cart = append(cart, Units{item, t.Of(item)})
	}
	return cart
}
