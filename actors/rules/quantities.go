package rules

import "github.com/tidwall/btree"

// quantities counts entries by what they want. Each call takes logarithmic time, even if no two want the same.
type quantities struct {
	entries btree.Map[int64, int64]
}

func (qs *quantities) add(quantity, entries int64) {
	if entries += qs.of(quantity); entries == 0 {
		qs.entries.Delete(quantity)
	} else {
		qs.entries.Set(quantity, entries)
	}
}

func (qs *quantities) empty() bool { return qs.entries.Len() == 0 }

func (qs *quantities) of(quantity int64) (entries int64) {
	entries, _ = qs.entries.Get(quantity)
	return entries
}

// above is the smallest quantity that is above some units, or 0.
func (qs *quantities) above(units int64) (quantity int64) {
	qs.entries.Ascend(units+1, func(next, _ int64) bool {
		quantity = next
		return false
	})
	return quantity
}

// all yields each quantity with its entries, smallest first.
func (qs *quantities) all(yield func(quantity, entries int64) bool) { qs.entries.Scan(yield) }
