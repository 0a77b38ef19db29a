package stock

import (
	"context"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// StockOfItems is Stock for some of a sale's items, and costs nothing for the others. It returns last, an earlier answer
// to the same question or nil, if that is still right.
func (m *Memory) StockOfItems(ctx context.Context, saleID string, ids []string, last *pb.Stock) (*pb.Stock, error) {
	s, err := m.find(ctx, saleID)
	if err != nil {
		return nil, err
	}
	s.use()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.account.stillShows(last) {
		return last, nil
	}
	return s.account.stockOf(ids)
}

// StockOfItemsInMemory is StockOfItems where that neither waits nor fails, and otherwise nil.
func (m *Memory) StockOfItemsInMemory(saleID string, ids []string) *pb.Stock {
	s := m.currentSlot(saleID)
	if s == nil || !s.mu.TryLock() {
		return nil
	}
	defer s.mu.Unlock()
	s.use()
	stock, _ := s.account.stockOf(ids)
	return stock
}

func (a *account) stillShows(last *pb.Stock) bool {
	if last.GetSale() != a.sale {
		return false
	}
	for i, index := range last.GetSelection().GetIndexes() {
		if itemCountOf(last.GetItems()[i]) != a.items.counts[index] {
			return false
		}
	}
	return true
}

func (a *account) stockOf(ids []string) (*pb.Stock, error) {
	if a.purged {
		return nil, domain.ErrGone
	}
	indexes := make([]int32, len(ids))
	for i, id := range ids {
		index, found := a.items.items.Place(id)
		if !found {
			return nil, pb.Refuse(pb.Refusal_invalid_request, "item is %q, and the sale has no such item", id)
		}
		indexes[i] = int32(index)
	}
	slices.Sort(indexes)
	selection := &pb.ItemSelection{Indexes: slices.Compact(indexes)}
	s := &pb.Stock{Sale: a.sale, Selection: selection}
	for _, index := range selection.GetIndexes() {
		c := a.items.counts[index].stock()
		s.Items, selection.Items = append(s.Items, c), append(selection.Items, a.items.items.Terms(int(index)))
		s.Total, s.Held, s.Sold, s.Waiting = s.Total+c.GetTotal(), s.Held+c.GetHeld(), s.Sold+c.GetSold(), s.Waiting+c.GetWaiting()
	}
	selection.Limits = a.limitsOver(selection)
	return s, nil
}

// limitIndex has the items of each limit of some terms.
type limitIndex struct {
	terms  *pb.Terms
	covers []domain.ItemSet
}

// limitsOver indexes the limits when it first meets them, since each may name the whole catalogue.
func (a *account) limitsOver(selection *pb.ItemSelection) (limits []*pb.Limit) {
	terms := a.sale.GetTerms()
	if a.limits.terms != terms {
		a.limits = limitIndex{terms, make([]domain.ItemSet, len(terms.GetLimits()))}
		for i, limit := range terms.GetLimits() {
			a.limits.covers[i] = a.items.items.SetOf(limit.GetItems())
		}
	}
	for i, limit := range terms.GetLimits() {
		var covered []string
		for n, index := range selection.GetIndexes() {
			if a.limits.covers[i].Has(int(index)) {
				covered = append(covered, selection.GetItems()[n].GetId())
			}
		}
		if covered != nil {
			limits = append(limits, &pb.Limit{Items: covered, PerUser: limit.GetPerUser()})
		}
	}
	return limits
}
