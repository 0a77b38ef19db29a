package stock

import (
	"context"
	"slices"
	"sort"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// ErrCursorLost means that a view no longer knows where a purged sale stood among the others.
var ErrCursorLost = pb.Refuse(pb.Refusal_cursor_invalid, "the sale at which the cursor stands has been purged; start the list again")

// Query selects sales that are not purged, in order of creation or its reverse.
type Query struct {
	// After is the number at which the last page ended, or 0. AfterSale, if set, is that sale, and counts instead: a
	// rebuild gives no numbers to sales whose events have been removed.
	After       int64
	AfterSale   string
	NewestFirst bool
	Limit       int
	// Finds may be nil. Its name is empty unless ByName is set.
	Finds  func(id, name string) bool
	ByName bool
	// Opened is asked about a sale that the stored view has with only some of its items. Without it such sales are left out.
	Opened func(id string) bool
}

// Page is the stored view's answer to a Query. A sale that it lacks counts as newer than all that it has.
type Page struct {
	Rows []Row
	At   events.Position
	// Last is the highest number given, and After that of the query's AfterSale, or 0.
	Last, After int64
}

// Search answers from the stored view, and adds what that has yet to hear of. If memory has every sale it needs no
// stored view, and through a brief outage of the log it lists what it has.
func (m *Memory) Search(ctx context.Context, q Query) ([]Row, error) {
	r, err := m.fresh(ctx)
	if r == nil {
		return nil, err
	}
	r.mu.Lock()
	newer, partial := r.listed, r.partial
	r.mu.Unlock()
	var stored Page
	if partial {
		if stored, newer, err = r.searchStored(ctx, q); err != nil {
			return nil, err
		}
	}
	if q.AfterSale != "" {
		if q.After = stored.After; q.After == 0 {
			index := slices.IndexFunc(newer, func(s *slot) bool { return s.id == q.AfterSale })
			if index < 0 {
				return nil, ErrCursorLost
			}
			q.After = stored.Last + 1 + int64(index)
		}
	}
	first, second := stored.Rows, q.among(newer, stored.Last)
	if q.NewestFirst {
		first, second = second, first
	}
	rows := slices.Concat(first, second)
	return rows[:min(len(rows), q.Limit)], nil
}

// searchStored also returns the sales that were created after the page's position.
func (r *replica) searchStored(ctx context.Context, q Query) (Page, []*slot, error) {
	brief, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	_ = r.awaitChanged(brief) // One sale that cannot be loaded must not stop the list.
	finds := q.Finds
	q.Finds = func(id, name string) bool {
		terms, purged := r.terms(id)
		if terms != nil {
			name = terms.GetName()
		}
		return !purged && (finds == nil || finds(id, name))
	}
	q.Opened = func(id string) bool {
		terms, _ := r.terms(id)
		return terms != nil && terms.GetMoreItems() == 0
	}
	page, err := r.source.Search(ctx, q)
	if err != nil {
		return page, nil, err
	}
	for i, row := range page.Rows {
		if stock, _ := r.peek(row.Stock.GetSale().GetId()); stock != nil {
			page.Rows[i].Stock = stock
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !holds(page.At, r.unlisted) {
		return page, nil, errCatchingUp
	}
	return page, r.listed[sort.Search(len(r.listed), func(i int) bool { return !holds(page.At, r.listed[i].createdAt) }):], nil
}

// among searches sales that are numbered on from last.
func (q Query) among(sales []*slot, last int64) (rows []Row) {
	index, step := max(q.After-last, 0), int64(1)
	if q.NewestFirst {
		index, step = int64(len(sales))-1, -1
		if q.After != 0 {
			index = min(index, q.After-last-2)
		}
	}
	for ; index >= 0 && index < int64(len(sales)) && len(rows) < q.Limit; index += step {
		s := sales[index]
		if s.unopened() || q.Finds != nil && !q.Finds(s.id, s.sale.Load().GetTerms().GetName()) {
			continue
		}
		if stock := s.stock(); stock != nil {
			rows = append(rows, Row{Number: last + 1 + index, Stock: stock})
		}
	}
	return rows
}
