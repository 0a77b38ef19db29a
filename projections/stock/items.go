package stock

import (
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// itemCounts is a sale's stock by item. It copies only the items that change, and shares the rest with earlier cuts.
type itemCounts struct {
	items  domain.Items
	counts []*pb.ItemStock
	// unshared are the counts that no cut has handed out.
	unshared domain.ItemSet
}

// adopt follows the terms' list of items. New ones have no stock.
func (c *itemCounts) adopt(terms *pb.Terms) {
	c.items = domain.ItemsOf(terms)
	for len(c.counts) < len(terms.GetItems()) {
		c.counts = append(c.counts, &pb.ItemStock{})
	}
	c.counts = c.counts[:len(terms.GetItems())]
}

// apply reports whether the effect bears on an item. It passes over one that the terms lack, which is for the audit
// to report.
func (c *itemCounts) apply(effect *domain.Effect) (changed bool) {
	each := effect.Each
	if !c.items.Named() || each.Total == 0 && each.Held == 0 && each.Sold == 0 && effect.Entries() == 0 {
		return false
	}
	for _, line := range effect.Lines {
		place, found := c.items.Place(line.GetItem())
		if !found {
			continue
		}
		item := c.counts[place]
		if !c.unshared.Has(place) {
			item = &pb.ItemStock{Total: item.GetTotal(), Held: item.GetHeld(), Sold: item.GetSold(), Waiting: item.GetWaiting()}
			c.counts[place] = item
			c.unshared.Add(place)
		}
		item.Total += line.GetQuantity() * int64(each.Total)
		item.Held += line.GetQuantity() * int64(each.Held)
		item.Sold += line.GetQuantity() * int64(each.Sold)
		item.Waiting += effect.Entries()
		changed = true
	}
	return changed
}

func (c *itemCounts) cut() []*pb.ItemStock {
	c.unshared = domain.ItemSet{}
	return slices.Clone(c.counts)
}
