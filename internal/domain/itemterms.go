package domain

import (
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// OwnLimit is a per_user_limit as an item stores it: absent in place of 0, so that terms which mean the same are equal.
func OwnLimit(units int64) *int64 {
	if units == 0 {
		return nil
	}
	return &units
}

// Terms are those of the item at an index. They are nil in a sale without items.
func (items Items) Terms(index int) *pb.Item {
	if !items.Named() {
		return nil
	}
	return items.listed[index]
}

// SetOf leaves out the ids that no item has.
func (items Items) SetOf(ids []string) (set ItemSet) {
	for _, id := range ids {
		if index, found := items.Place(id); found {
			set.Add(index)
		}
	}
	return set
}

// ItemStateAt is the state that an item's own window gives it: ended, scheduled or open. Early access does not move it.
func ItemStateAt(item *pb.Item, now time.Time) pb.Stock_State {
	switch {
	case item.GetEndsAt() != nil && !now.Before(item.GetEndsAt().AsTime()):
		return pb.Stock_ended
	case item.GetStartsAt() != nil && now.Before(item.GetStartsAt().AsTime()):
		return pb.Stock_scheduled
	default:
		return pb.Stock_open
	}
}

// ShownItemStateAt is the state that product pages show of an item, given what ShownStateAt says of its sale.
func ShownItemStateAt(sale pb.Stock_State, item *pb.Item, counts *pb.ItemStock, now time.Time) pb.Stock_State {
	switch own := ItemStateAt(item, now); {
	case own == pb.Stock_ended:
		return own
	case sale != pb.Stock_open && sale != pb.Stock_sold_out:
		return sale
	case own == pb.Stock_open && Remaining(counts) == 0:
		return pb.Stock_sold_out
	default:
		return own
	}
}
