package stock

import (
	"cmp"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// inUse is false for a sale without holds or entries that has ended, or is sold out and has no end.
func inUse(s *pb.Stock, now time.Time) bool {
	if s.GetHeld() > 0 || s.GetWaiting() > 0 {
		return true
	}
	if end := s.GetSale().GetTerms().GetEndsAt(); end != nil {
		return now.Before(end.AsTime())
	}
	return s.GetTotal() > s.GetSold()
}

// Evict drops the sales that are not in use, that nothing has read or changed since the last call, and that a build of
// the stored view has as they are. A purged sale stays until the order table, too, has passed it.
func (m *Memory) Evict(generation int64, stockAt, ordersAt events.Position) {
	r := m.current.Load()
	if r == nil || r.source == nil || r.generation != generation {
		return
	}
	now := time.Now()
	var unused []*slot
	for _, value := range r.slots.Range {
		if s := value.(*slot); !inUse(s.stock.Load(), now) && !s.used.Swap(false) {
			unused = append(unused, s)
		}
	}
	if len(unused) > 0 {
		r.evict(unused, stockAt, ordersAt)
	}
}

func (r *replica) evict(unused []*slot, stockAt, ordersAt events.Position) {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range unused {
		stored := holds(stockAt, s.changedAt) && (s.stock.Load() != nil || holds(ordersAt, s.changedAt))
		if !stored || s.used.Load() || r.loader.loads[s.id] != nil {
			continue
		}
		r.slots.Delete(s.id)
		r.tally.Drop(s.id)
		r.partial, r.loader.floor, r.unlisted = true, later(r.loader.floor, s.changedAt), later(r.unlisted, s.createdAt)
	}
	// Readers may have the old slice.
	r.listed = slices.DeleteFunc(slices.Clone(r.listed), func(s *slot) bool { return r.slot(s.id) != s })
}

// InUse returns up to limit of the sales that are in use or have lately changed, the last to have changed first.
func (m *Memory) InUse(limit int) []*pb.Stock {
	r := m.current.Load()
	if r == nil {
		return nil
	}
	type candidate struct {
		stock     *pb.Stock
		changedAt events.Position
	}
	var all []candidate
	now := time.Now()
	r.mu.Lock()
	for _, value := range r.slots.Range {
		s := value.(*slot)
		if stock := s.stock.Load(); stock != nil && (s.active || inUse(stock, now)) {
			all = append(all, candidate{stock, s.changedAt})
		}
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b candidate) int {
		x, y := a.stock.GetSale(), b.stock.GetSale()
		return cmp.Or(b.changedAt.Compare(a.changedAt), cmp.Compare(y.GetCreatedAtUs(), x.GetCreatedAtUs()), cmp.Compare(x.GetId(), y.GetId()))
	})
	stocks := make([]*pb.Stock, min(limit, len(all)))
	for i := range stocks {
		stocks[i] = all[i].stock
	}
	return stocks
}
