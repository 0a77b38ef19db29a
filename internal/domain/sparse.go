package domain

// Sparse has a count for a few of a sale's items, by index. Unlike a Tally, it costs nothing for the others.
type Sparse map[int]int64

// Part copies the counts of some items.
func (t Tally) Part(items ItemSet) Sparse {
	part := Sparse{}
	for item := range items.All {
		part[item] = t.Of(item)
	}
	return part
}

// Add adds a multiple of a cart.
func (s Sparse) Add(cart Cart, times int64) {
	for _, u := range cart {
		s[u.Item] += times * u.Count
	}
}

// Covers reports whether it has enough for every line of a cart.
func (s Sparse) Covers(cart Cart) bool {
	for _, u := range cart {
		if u.Count > s[u.Item] {
			return false
		}
	}
	return true
}

// Pick has the counts of some items.
func (s Sparse) Pick(items ItemSet) (cart Cart) {
	for item := range items.All {
		cart = append(cart, Units{item, s[item]})
	}
	return cart
}
