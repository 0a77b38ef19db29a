package stock

import (
	"context"
	"log/slog"
	"sort"
	"sync"
	"sync/atomic"

	"flashsale/events"
	"flashsale/projections/internal/places"
	pb "flashsale/proto/flashsale/v1"
)

// Snapshot is the whole view at one position.
type Snapshot struct {
	// Rows are in the order of their numbers.
	Rows     []Row
	Position events.Position
	// Generation tells the builds of the stored view apart.
	Generation int64
}

type slot struct {
	number int64
	// served is guarded by the replica's lock.
	served int64
	stock  atomic.Pointer[pb.Stock]
}

// replica is one fold of the log in memory. One goroutine feeds it, and any may read it.
type replica struct {
	generation int64
	tally      *Tally
	places     *places.View
	// slots leads from a sale's id to its *slot, without the lock.
	slots sync.Map

	mu       sync.Mutex
	listed   []*slot
	position events.Position
	// waiting and served count the entries of all sales.
	waiting, served int64
	// advanced is closed and replaced whenever the position changes.
	advanced chan struct{}
}

// newReplica loads the lines in the background, until ctx ends.
func newReplica(ctx context.Context, from Snapshot, store events.StreamReader, logger *slog.Logger) *replica {
	r := &replica{generation: from.Generation, tally: NewTally(from.Rows), advanced: make(chan struct{})}
	r.places = places.New(store, logger, r.tally.seedOf)
	for _, row := range from.Rows {
		r.places.Resume(ctx, row.Stock, from.Position)
	}
	r.publish(from.Rows, from.Position)
	return r
}

func (r *replica) apply(page []events.Recorded, fold func(*events.Recorded) error) error {
	for i := range page {
		if err := fold(&page[i]); err != nil {
			return err
		}
		r.places.Apply(&page[i])
	}
	r.publish(r.tally.Cut(), page[len(page)-1].Position)
	return nil
}

func (r *replica) publish(rows []Row, position events.Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range rows {
		id := row.Stock.GetSale().GetId()
		if known, ok := r.slots.Load(id); ok {
			r.fill(known.(*slot), row)
			continue
		}
		s := &slot{number: row.Number}
		r.fill(s, row)
		r.slots.Store(id, s)
		r.listed = append(r.listed, s)
	}
	r.position = position
	close(r.advanced)
	r.advanced = make(chan struct{})
}

func (r *replica) fill(s *slot, row Row) {
	r.waiting += row.Stock.GetWaiting() - s.stock.Swap(row.Stock).GetWaiting()
	if row.Line != nil {
		r.served, s.served = r.served+row.Line.Served-s.served, row.Line.Served
	}
}

func (r *replica) find(saleID string) *pb.Stock {
	if s, ok := r.slots.Load(saleID); ok {
		return s.(*slot).stock.Load()
	}
	return nil
}

func (r *replica) list(after int64, limit int) []Row {
	r.mu.Lock()
	defer r.mu.Unlock()
	rest := r.listed[sort.Search(len(r.listed), func(i int) bool { return r.listed[i].number > after }):]
	rows := make([]Row, min(limit, len(rest)))
	for i := range rows {
		rows[i] = Row{Number: rest[i].number, Stock: rest[i].stock.Load()}
	}
	return rows
}

func (r *replica) progress() (events.Position, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.position, r.advanced
}

// reach waits until the replica holds the event at target.
func (r *replica) reach(ctx context.Context, target events.Position) error {
	for {
		position, advanced := r.progress()
		if holds(position, target) {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// holds reports whether a view at position has the event at target.
func holds(position, target events.Position) bool {
	return target.IsZero() || !position.IsZero() && position.Compare(target) >= 0
}
