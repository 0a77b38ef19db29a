package rules

import (
	"fmt"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// readCart is what a command asks for: its lines, or else a quantity of an item.
func readCart(items domain.Items, item string, quantity int64, lines []*pb.Line) (domain.Cart, *pb.Refusal) {
	if len(lines) == 0 {
		place, found := placeOf(items, item)
		if !found {
			return nil, noSuchItem(items, "item", item)
		}
		return domain.Cart{{Item: place, Count: quantity}}, nil
	}
	units := make([]domain.Units, len(lines))
	for i, line := range lines {
		place, found := placeOf(items, line.GetItem())
		if !found {
			return nil, noSuchItem(items, fmt.Sprintf("lines[%d].item", i), line.GetItem())
		}
		units[i] = domain.Units{Item: place, Count: line.GetQuantity()}
	}
	return domain.Tidy(units), nil
}

// placeOf lets the only item of a sale go unnamed.
func placeOf(items domain.Items, id string) (place int, found bool) {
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
