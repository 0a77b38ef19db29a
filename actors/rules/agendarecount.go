package rules

import (
	"cmp"
	"slices"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Recount is what the agenda has missed of a sale that got its waiting list later, or was opened again. To count every
// sale that either may yet happen to, the agenda would have to keep them all.
type Recount struct {
	sale string
	// before is the position from which the agenda has counted the sale.
	before    events.Position
	terms     *pb.Terms
	remaining freeUnits
	// listing goes on to the end of the sale's stream, since a change of items may lie on both sides of before.
	listing domain.Listing
}

// Recounts lists, in a fixed order, those of the sales that are poked because their free units are not known.
func (a *Agenda) Recounts() (recounts []*Recount) {
	for _, s := range a.waiting.watched {
		if s.countedFrom != nil && !s.fitsSince.IsZero() {
			recounts = append(recounts, &Recount{sale: s.id, before: *s.countedFrom, remaining: freeUnits{}})
		}
	}
	slices.SortFunc(recounts, func(a, b *Recount) int { return cmp.Compare(a.sale, b.sale) })
	return recounts
}

// Read folds the sale's streams, each of which it wants from the start. It does not touch the agenda.
func (r *Recount) Read(stream func(events.Stream) events.Pages) error {
	err := r.fold(stream(events.SaleStream(r.sale)))
	for segment := 0; segment < int(r.terms.GetSegments()) && err == nil; segment++ {
		err = r.fold(stream(events.SegmentStream(r.sale, segment)))
	}
	return err
}

func (r *Recount) fold(stream events.Pages) error {
	for page, err := range stream {
		if err != nil {
			return err
		}
		for i := range page {
			ofSale := page[i].Stream.Kind == events.KindSale
			if ofSale {
				_, _ = r.listing.Apply(page[i].Payload) // An event that does not follow is for the audit to report.
			}
			if page[i].Position.Compare(r.before) >= 0 {
				if ofSale {
					continue
				}
				return nil
			}
			effect := domain.EffectOf(page[i].Payload)
			if r.remaining.count(&effect); effect.Terms != nil && ofSale {
				r.terms = effect.Terms
			}
		}
	}
	return nil
}

// Recounted takes a recount that has been read, unless the agenda has forgotten the sale or begun it anew meanwhile.
func (a *Agenda) Recounted(r *Recount) {
	s := a.waiting.sales[r.sale]
	if s == nil || s.countedFrom == nil || *s.countedFrom != r.before {
		return
	}
	for item, units := range r.remaining {
		s.remaining[item] += units
	}
	s.windows.recounted(r.listing.Terms.GetItems())
	if s.countedFrom = nil; s.terms == nil {
		s.terms = waitingListTerms(r.terms)
	}
}

// freeUnits counts a sale's units that nobody holds or has bought, by item id. That is empty in a sale without items.
type freeUnits map[string]int64

func (free freeUnits) count(effect *domain.Effect) (changed bool) {
	each := int64(effect.Each.Total - effect.Each.Held - effect.Each.Sold)
	if each == 0 {
		return false
	}
	if len(effect.Lines) == 0 {
		free[""] += each * effect.Units
	}
	for _, line := range effect.Lines {
		free[line.GetItem()] += each * line.GetQuantity()
	}
	return true
}
