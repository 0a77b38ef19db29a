package input

import (
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	itemFields  = []string{"id", "stock", "name", "metadata"}
	limitFields = []string{"items", "per_user"}
)

// items reads the items of a new sale, and the sum of their stock.
func (r *reader) items() (items []*pb.Item, stock int64) {
	r.eachItem(1, func(item *pb.TermsPatch_ItemPatch) {
		if item.Stock == nil {
			r.refuse("stock is required")
		}
		if stock += item.GetStock(); stock > pb.MaxStock {
			r.refuse("the items' stock adds up to more than %d", pb.MaxStock)
		}
		items = append(items, &pb.Item{Id: item.GetId(), Stock: item.GetStock(), Name: item.GetName(), Metadata: item.GetMetadata().GetEntries()})
	})
	return items, stock
}

func (r *reader) itemPatches() (items []*pb.TermsPatch_ItemPatch) {
	r.eachItem(0, func(item *pb.TermsPatch_ItemPatch) { items = append(items, item) })
	return items
}

func (r *reader) eachItem(least int, visit func(*pb.TermsPatch_ItemPatch)) {
	seen := map[string]bool{}
	r.list("items", least, domain.MaxItems, func() {
		item := new(pb.TermsPatch_ItemPatch)
		r.given("an item", itemFields, func(field string) {
			switch field {
			case "id":
				item.Id = r.itemID(field)
			case "stock":
				item.Stock = new(r.whole(field, 0, pb.MaxStock))
			case "name":
				item.Name = new(r.text(field, maxNameBytes))
			case "metadata":
				item.Metadata = &pb.TermsPatch_Metadata{Entries: r.metadata()}
			}
		})
		if item.GetId() == "" {
			r.refuse("id is required")
		} else if seen[item.GetId()] {
			r.refuse("an earlier item has the id %q", item.GetId())
		}
		seen[item.GetId()] = true
		visit(item)
	})
}

func (r *reader) limits() (limits []*pb.Limit) {
	r.list("limits", 0, domain.MaxLimits, func() {
		limit := new(pb.Limit)
		r.given("a limit", limitFields, func(field string) {
			if field == "per_user" {
				limit.PerUser = r.whole(field, 1, pb.MaxStock)
				return
			}
			r.list(field, 1, domain.MaxItems, func() {
				if id := r.itemID("the id"); !slices.Contains(limit.GetItems(), id) {
					limit.Items = append(limit.Items, id)
				}
			})
		})
		if limit.GetItems() == nil || limit.GetPerUser() == 0 {
			r.refuse("items and per_user are required")
		}
		limits = append(limits, limit)
	})
	return limits
}
