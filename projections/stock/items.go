package stock

import (
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

type itemCount struct{ total, held, sold, waiting int64 }

func itemCountOf(s *pb.ItemStock) itemCount {
	return itemCount{s.GetTotal(), s.GetHeld(), s.GetSold(), s.GetWaiting()}
}

func (c itemCount) stock() *pb.ItemStock {
	return &pb.ItemStock{Total: c.total, Held: c.held, Sold: c.sold, Waiting: c.waiting}
}

// itemCounts is a sale's stock by item. A purchase changes a count in place, and a cut builds only the items that have changed.
type itemCounts struct {
	items  domain.Items
	counts []itemCount
	// shown is as the last cut handed them out, and changed has those that differ now.
	shown   []*pb.ItemStock
	changed domain.ItemSet
}

func itemCountsOf(stored []*pb.ItemStock) itemCounts {
	c := itemCounts{counts: make([]itemCount, len(stored)), shown: slices.Clone(stored)}
	for index, item := range stored {
		c.counts[index] = itemCountOf(item)
	}
	return c
}

// adopt follows the terms' list of items. New ones have no stock.
func (c *itemCounts) adopt(listing *domain.Listing) {
	c.items = listing.Items
	count := len(listing.Terms.GetItems())
	if missing := count - len(c.counts); missing > 0 {
		c.counts = append(c.counts, make([]itemCount, missing)...)
		c.shown = append(c.shown, slices.Repeat([]*pb.ItemStock{{}}, missing)...)
	}
	c.counts, c.shown = c.counts[:count], c.shown[:count]
}

// apply reports whether the effect bears on an item. It passes over one that the terms lack, which is for the audit
// to report.
func (c *itemCounts) apply(effect *domain.Effect) (changed bool) {
	each := effect.Each
	if !c.items.Named() || each.Total == 0 && each.Held == 0 && each.Sold == 0 && effect.Entries() == 0 {
		return false
	}
	for _, line := range effect.Lines {
		index, found := c.items.Place(line.GetItem())
		if !found {
			continue
		}
		item := &c.counts[index]
		item.total += line.GetQuantity() * int64(each.Total)
		item.held += line.GetQuantity() * int64(each.Held)
		item.sold += line.GetQuantity() * int64(each.Sold)
		item.waiting += effect.Entries()
		c.changed.Add(index)
		changed = true
	}
	return changed
}

func (c *itemCounts) cut() []*pb.ItemStock {
	for index := range c.changed.All {
		if index < len(c.counts) { // Terms that drop an item are for the audit to report.
			c.shown[index] = c.counts[index].stock()
		}
	}
	c.changed = c.changed[:0]
	return slices.Clone(c.shown)
}
