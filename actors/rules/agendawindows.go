package rules

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// itemWindows is what the agenda keeps of a sale's list: the ids and times of the items that have a window of their own.
type itemWindows struct {
	byID map[string]*pb.Item
	// staged is as in domain.Listing.
	staged []*pb.Item
}

func windowOf(item *pb.Item) *pb.Item {
	return &pb.Item{Id: item.GetId(), StartsAt: item.GetStartsAt(), EndsAt: item.GetEndsAt()}
}

// evolve takes an event of the sale's stream. With awaitsRecount it also keeps the changed items that have no window, so
// that a recount does not bring back one that has been cleared since.
func (w *itemWindows) evolve(payload events.Payload, awaitsRecount bool) {
	switch e := payload.(type) {
	case *pb.SaleCreated:
		w.note(e.GetTerms().GetItems(), false)
	case *pb.ItemsListed:
		w.note(e.GetItems(), false)
	case *pb.ItemsChanged:
		for _, item := range e.GetItems() {
			w.staged = append(w.staged, windowOf(item))
		}
	case *pb.SaleTermsChanged:
		w.note(w.staged[max(0, len(w.staged)-max(0, int(e.GetChangedItems()))):], awaitsRecount)
		w.staged = nil
	}
}

func (w *itemWindows) note(items []*pb.Item, keepsAll bool) {
	for _, item := range items {
		if !keepsAll && item.GetStartsAt() == nil && item.GetEndsAt() == nil {
			delete(w.byID, item.GetId())
			continue
		}
		if w.byID == nil {
			w.byID = map[string]*pb.Item{}
		}
		w.byID[item.GetId()] = windowOf(item)
	}
}

// recounted adds the items of the sale's stream as it was read. What the agenda has seen itself comes first.
func (w *itemWindows) recounted(items []*pb.Item) {
	seen := w.byID
	w.byID = nil
	w.note(items, false)
	for _, item := range seen {
		w.note([]*pb.Item{item}, false)
	}
}
