// Package stock folds the log into the stock view, and serves it from memory.
package stock

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// ErrMismatch means that an event does not fit the rows that it was applied to.
var ErrMismatch = errors.New("the stock view does not fit the log")

// Row is one sale of the view. Sales are numbered from 1 in order of creation.
type Row struct {
	Number int64
	Stock  *pb.Stock
	// SameTerms is set in a cut if the terms are those of the sale's row before.
	SameTerms bool
	// TermsBefore are, in a cut, those of the sale's row before, or nil. Recounted has the items whose counts have changed since.
	TermsBefore *pb.Terms
	Recounted   domain.ItemSet
	// Staged is as in domain.Listing, and counts as part of the terms.
	Staged []*pb.Item
	// WaitingList is nil for a sale that has never had one.
	WaitingList *WaitingList
	// NewlyServed counts, in a cut, the entries that were served since the last.
	NewlyServed int64
	// Purged is set if only the sale's id is left. Its Number is 0 if the view never saw its creation.
	Purged bool
}

// PurgedRow is what is left of a purged sale.
func PurgedRow(saleID string, number int64) Row {
	return Row{Number: number, Stock: &pb.Stock{Sale: &pb.Sale{Id: saleID}}, Purged: true}
}

type counts struct{ free, held, sold int64 }

// account has first what every purchase touches.
type account struct {
	total, held, sold         int64
	segments                  []counts
	changed, newTerms, purged bool
	// slot is set once a replica shows the account to readers.
	slot   *slot
	number int64
	// sale has the terms of listing. Until that is whole the account has no segments, and readers do not see it.
	sale    *pb.Sale
	listing domain.Listing
	money   moneyCounts
	list    listCounts
	// servedAtCut is the waiting list's count at the last cut.
	servedAtCut int64
	termsAtCut  *pb.Terms
	items       itemCounts
	limits      limitIndex
}

// Tally is the fold. It does no I/O.
type Tally struct {
	accounts map[string]*account
	last     int64
	changed  []*account
}

// NewTally continues a view that has these rows.
func NewTally(rows []Row) *Tally {
	t := &Tally{accounts: make(map[string]*account, len(rows))}
	t.Adopt(rows)
	return t
}

// NumberAfter tells a tally that lacks some sales which number was given last.
func (t *Tally) NumberAfter(last int64) { t.last = max(t.last, last) }

// Adopt adds sales that the tally lacks.
func (t *Tally) Adopt(rows []Row) {
	for _, row := range rows {
		s := row.Stock
		a := &account{number: row.Number, sale: s.GetSale(), total: s.GetTotal(), held: s.GetHeld(), sold: s.GetSold(), purged: row.Purged}
		a.list, a.money = listCountsOf(row), moneyCountsOf(s)
		a.servedAtCut, a.termsAtCut = a.list.Served, s.GetSale().GetTerms()
		a.items = itemCountsOf(s.GetItems())
		a.listing = domain.ListingOf(s.GetSale().GetTerms())
		a.listing.Staged = row.Staged
		a.items.adopt(&a.listing)
		for _, segment := range s.GetSegments() {
			a.segments = append(a.segments, counts{segment.GetFree(), segment.GetHeld(), segment.GetSold()})
		}
		t.accounts[s.GetSale().GetId()], t.last = a, max(t.last, row.Number)
	}
}

// Drop forgets a sale that has not changed since the last cut.
func (t *Tally) Drop(saleID string) { delete(t.accounts, saleID) }

func (t *Tally) has(saleID string) bool { return t.accounts[saleID] != nil }

// Apply takes the log's next event. After ErrMismatch the tally is as it was.
// Only a sale's first creation counts, and nothing after its purge.
func (t *Tally) Apply(e *events.Recorded) error {
	if _, creates := e.Payload.(*pb.SaleCreated); creates && t.accounts[e.Stream.Sale] == nil {
		t.last++
		t.accounts[e.Stream.Sale] = &account{number: t.last, sale: &pb.Sale{Id: e.Stream.Sale, CreatedAtUs: e.Time.UnixMicro()}}
	}
	a := t.accounts[e.Stream.Sale]
	_, purges := e.Payload.(*pb.SalePurged)
	switch {
	case purges:
		if a == nil {
			a = &account{}
			t.accounts[e.Stream.Sale] = a
		}
		*a = account{
			number: a.number, sale: &pb.Sale{Id: e.Stream.Sale}, changed: a.changed, purged: true, slot: a.slot,
			list: listCounts{WaitingList: WaitingList{Served: a.list.Served}}, servedAtCut: a.servedAtCut,
		}
	case e.Stream.Kind == events.KindFormat || a != nil && a.purged:
		return nil
	case a != nil && e.Stream.Kind == events.KindSale && a.applyTerms(e):
	case a != nil && e.Stream.Kind == events.KindSale && len(a.segments) == 0:
		return nil
	case a == nil || e.Stream.Segment >= len(a.segments):
		return fmt.Errorf("%w: it lacks %s, which event %s is of", ErrMismatch, e.Stream, e.ID)
	case !a.apply(e):
		return nil
	}
	if !a.changed {
		a.changed, t.changed = true, append(t.changed, a)
	}
	return nil
}

// applyTerms reports whether an event of the sale's own stream bears on its terms. One that does not follow from those
// before it is for the audit to report.
func (a *account) applyTerms(e *events.Recorded) bool {
	wasWhole := a.listing.Whole()
	if bears, _ := a.listing.Apply(e.Payload); !bears {
		return false
	}
	a.sale, a.newTerms = &pb.Sale{Id: a.sale.GetId(), Terms: a.listing.Terms, CreatedAtUs: a.sale.GetCreatedAtUs()}, true
	if a.items.adopt(&a.listing); a.listing.Whole() && !wasWhole {
		a.open(a.listing.Terms)
	}
	return true
}

func (a *account) open(terms *pb.Terms) {
	a.total = terms.GetStock()
	for segment := range min(int(terms.GetSegments()), events.MaxSegments) {
		a.segments = append(a.segments, counts{free: domain.OpeningShare(terms, segment)})
	}
	opening := domain.EffectOf(&pb.SaleCreated{Terms: terms})
	a.items.apply(&opening)
}

// apply reports whether the event bears on the view's counts.
func (a *account) apply(e *events.Recorded) bool {
	switch e.Payload.(type) {
	case *pb.SaleCreated, *pb.ItemsListed:
		return false
	}
	effect := domain.EffectOf(e.Payload)
	total := effect.Of(effect.Each.Total)
	change := counts{effect.Of(effect.Each.Free), effect.Of(effect.Each.Held), effect.Of(effect.Each.Sold)}
	segment := &a.segments[e.Stream.Segment]
	a.total, a.held, a.sold = a.total+total, a.held+change.held, a.sold+change.sold
	*segment = counts{segment.free + change.free, segment.held + change.held, segment.sold + change.sold}
	if effect.Entries() != 0 {
		a.list.apply(e, &effect, len(a.sale.GetTerms().GetSeed()) > 0)
	}
	moneyChanged := a.money.apply(e)
	return a.items.apply(&effect) || moneyChanged || effect.Entries() != 0 || total != 0 || change != counts{}
}

// seedOf is empty until the sale is drawn.
func (t *Tally) seedOf(saleID string) []byte {
	if a := t.accounts[saleID]; a != nil {
		return a.sale.GetTerms().GetSeed()
	}
	return nil
}

// Cut returns the rows that have changed since the last cut. New sales come in the order of their numbers.
func (t *Tally) Cut() []Row {
	rows := make([]Row, 0, len(t.changed))
	t.eachChanged(func(a *account) {
		recounted := a.items.changed.Clone()
		rows = append(rows, Row{
			TermsBefore: a.termsAtCut, Recounted: recounted,
			Number: a.number, Stock: a.stock(), SameTerms: !a.newTerms, Staged: a.listing.Staged, WaitingList: a.list.cut(a.sale.GetTerms()),
			NewlyServed: a.list.Served - a.servedAtCut, Purged: a.purged,
		})
	})
	return rows
}

// eachChanged is a cut that builds no rows.
func (t *Tally) eachChanged(visit func(*account)) {
	for _, a := range t.changed {
		if a.list.DrawRuns != nil && a.sale.GetTerms().GetHasLine() && !domain.AwaitsDraw(a.sale.GetTerms()) {
			a.list.DrawRuns = nil
		}
		visit(a)
		a.changed, a.newTerms, a.servedAtCut, a.termsAtCut = false, false, a.list.Served, a.sale.GetTerms()
	}
	clear(t.changed)
	t.changed = t.changed[:0]
}

// stock is a copy that later events leave as it is.
func (a *account) stock() *pb.Stock {
	s := &pb.Stock{Sale: a.sale, Total: a.total, Held: a.held, Sold: a.sold, Segments: make([]*pb.SegmentStock, len(a.segments))}
	segments := make([]pb.SegmentStock, len(a.segments))
	for n, c := range a.segments {
		segments[n].Free, segments[n].Held, segments[n].Sold = c.free, c.held, c.sold
		s.Segments[n] = &segments[n]
	}
	s.Items, s.Waiting, s.DrawEntries = a.items.cut(), a.list.waiting, a.list.drawEntries
	s.Revenue, s.Goods, s.ChargesToReturn = a.money.revenue.digits(), a.money.goods.digits(), a.money.chargesToReturn
	return s
}

// inUse is false for a sale without holds or entries that has ended, or is sold out and has no end.
func (a *account) inUse(now time.Time) bool {
	if a.held > 0 || a.list.waiting > 0 {
		return true
	}
	if end := a.sale.GetTerms().GetEndsAt(); end != nil {
		return now.Before(end.AsTime())
	}
	return a.total > a.sold
}

// WaitingList is what the view keeps of a sale's waiting list besides what pb.Stock shows.
type WaitingList struct {
	// Served counts the entries that were served.
	Served int64
	// DrawRuns has, by segment, the ordinals at which entries begin and cease to be of the draw, in turn. LineLeft does
	// not say whether its entry was. It is nil once the sale is drawn.
	DrawRuns map[int][]uint32
}

type listCounts struct {
	WaitingList
	waiting, drawEntries int64
}

func listCountsOf(row Row) listCounts {
	c := listCounts{waiting: row.Stock.GetWaiting(), drawEntries: row.Stock.GetDrawEntries()}
	if row.WaitingList != nil {
		c.WaitingList = *row.WaitingList
	}
	return c
}

// apply takes an event that changes the number of entries.
func (c *listCounts) apply(e *events.Recorded, effect *domain.Effect, drawn bool) {
	c.waiting += effect.Entries()
	if _, serves := e.Payload.(*pb.StockReserved); serves {
		c.Served++
	}
	joined, joins := e.Payload.(*pb.LineJoined)
	if joined.GetDraw() {
		c.drawEntries++
	}
	runs := c.DrawRuns[e.Stream.Segment]
	if drawn || joins && joined.GetDraw() == (len(runs)%2 == 1) {
		return
	}
	id, _ := domain.ParseReservationID(effect.Order.ID)
	if joins {
		// Earlier cuts share the old ones.
		changed := map[int][]uint32{}
		maps.Copy(changed, c.DrawRuns)
		changed[e.Stream.Segment], c.DrawRuns = append(slices.Clip(runs), id.Ordinal), changed
	} else if begun, _ := slices.BinarySearch(runs, id.Ordinal+1); begun%2 == 1 {
		c.drawEntries--
	}
}

// cut is nil for a sale that has never had a waiting list.
func (c *listCounts) cut(terms *pb.Terms) *WaitingList {
	if !terms.GetHasLine() {
		return nil
	}
	return &WaitingList{c.Served, c.DrawRuns}
}
