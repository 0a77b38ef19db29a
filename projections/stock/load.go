package stock

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"flashsale/events"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// A sale that is not in memory is loaded when it is asked for, or has an event. The feeder never waits for that: it
// keeps the sale's events, and those after the position of the row that is found are then applied to that row.

const (
	// sourceTimeout leaves a reader time for the log.
	sourceTimeout  = time.Second
	findsPerSecond = 500
	salesPerFind   = 500
	// maxLoads bounds what readers can ask for.
	maxLoads = 4096
	// concurrentFolds leaves the log's other connections to selling.
	concurrentFolds = 4
	foldTimeout     = 5 * time.Minute
	loadRetryGap    = time.Second
)

var errNotLoaded = pb.Refuse(pb.Refusal_busy, "the sale is not in this node's memory, and could not be loaded in time")

// Source is the stored view. Each answer is exact at one position, which is of this log.
type Source interface {
	// Find returns the rows of those sales that it has, purged or not.
	Find(ctx context.Context, saleIDs []string) ([]Row, events.Position, error)
	Search(ctx context.Context, q Query) (Page, error)
}

// load is a sale on its way into memory.
type load struct {
	sale string
	// kept has all the sale's events after since, and eventful says whether it has ever had any.
	since    events.Position
	kept     []events.Recorded
	eventful bool
	attempt  *attempt
}

type attempt struct {
	done   chan struct{}
	failed bool
}

// loader is guarded by the replica's feeding, but for its channels and workers.
type loader struct {
	// floor is a position after which no sale that is neither in memory nor in loads has changed.
	floor   events.Position
	loads   map[string]*load
	queue   []*load
	queued  chan struct{}
	folding chan struct{}
	workers sync.WaitGroup
}

func newLoader(floor events.Position) loader {
	return loader{floor: floor, loads: map[string]*load{}, queued: make(chan struct{}, 1), folding: make(chan struct{}, concurrentFolds)}
}

func (d *loader) begin(saleID string) *load {
	l := d.loads[saleID]
	if l == nil {
		l = &load{sale: saleID, since: d.floor, attempt: &attempt{done: make(chan struct{})}}
		d.loads[saleID] = l
		d.enqueue(l)
	}
	return l
}

func (d *loader) enqueue(l *load) {
	d.queue = append(d.queue, l)
	wait.Signal(d.queued)
}

func (d *loader) keep(e *events.Recorded) {
	l := d.begin(e.Stream.Sale)
	l.kept, l.eventful = append(l.kept, *e), true
}

func (d *loader) finish(l *load) {
	delete(d.loads, l.sale)
	close(l.attempt.done)
}

// want returns nil if memory has the sale, or all sales.
func (r *replica) want(saleID string) (*attempt, error) {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	switch {
	case !r.partial || r.tally.has(saleID):
		return nil, nil
	case len(r.loader.loads) >= maxLoads && r.loader.loads[saleID] == nil:
		return nil, errNotLoaded
	default:
		// The caller's text may be part of a buffer that it reuses.
		return r.loader.begin(strings.Clone(saleID)).attempt, nil
	}
}

// awaitChanged waits for the sales that have had events since they left memory.
func (r *replica) awaitChanged(ctx context.Context) error {
	var attempts []*attempt
	r.feeding.Lock()
	for _, l := range r.loader.loads {
		if l.eventful {
			attempts = append(attempts, l.attempt)
		}
	}
	r.feeding.Unlock()
	for _, a := range attempts {
		select {
		case <-a.done:
			if a.failed {
				return errNotLoaded
			}
		case <-ctx.Done():
			return errNotLoaded
		}
	}
	return nil
}

// serveLoads asks the stored view one question at a time, for all sales that are wanted.
func (r *replica) serveLoads(ctx context.Context) {
	for limiter := rate.NewLimiter(findsPerSecond, headReadBurst); limiter.Wait(ctx) == nil; {
		select {
		case <-r.loader.queued:
		case <-ctx.Done():
			return
		}
		r.feeding.Lock()
		queue := r.loader.queue
		r.loader.queue = nil
		r.feeding.Unlock()
		for loads := range slices.Chunk(queue, salesPerFind) {
			r.loadStored(ctx, loads)
		}
	}
}

// loadStored leaves to the log what the stored view cannot answer.
func (r *replica) loadStored(ctx context.Context, loads []*load) {
	ids := make([]string, len(loads))
	for i, l := range loads {
		ids[i] = l.sale
	}
	brief, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	rows, at, err := r.source.Find(brief, ids)
	if err == nil {
		err = r.reach(brief, at) // The stored view may be ahead.
	}
	found := make(map[string]*Row, len(rows))
	for i := range rows {
		found[rows[i].Stock.GetSale().GetId()] = &rows[i]
	}
	r.feeding.Lock()
	defer r.feeding.Unlock()
	for _, l := range loads {
		row := found[l.sale]
		if err == nil && holds(at, l.since) && (row != nil || !l.eventful) {
			r.join(ctx, l, row, at)
			continue
		}
		lacked := err == nil && row == nil
		r.loader.workers.Go(func() { r.loadFromLog(ctx, l, lacked) })
	}
}

// loadFromLog is told whether the stored view lacks the sale.
func (r *replica) loadFromLog(ctx context.Context, l *load, lacked bool) {
	select {
	case r.loader.folding <- struct{}{}:
	case <-ctx.Done():
		return
	}
	at, _ := r.progress()
	row, err := foldSale(ctx, r.store, l.sale, at)
	<-r.loader.folding
	if ctx.Err() != nil {
		return
	}
	if err == nil || lacked && errors.Is(err, events.ErrEventsLost) {
		r.feeding.Lock()
		defer r.feeding.Unlock()
		r.join(ctx, l, row, at)
	} else if r.fail(l) && wait.For(ctx, loadRetryGap) {
		r.feeding.Lock()
		defer r.feeding.Unlock()
		r.loader.enqueue(l)
	}
}

// foldSale returns a sale as it was at a position, or nil if there was none.
func foldSale(ctx context.Context, store events.Store, saleID string, at events.Position) (*Row, error) {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	tally := NewTally(nil)
	var readErr error
	for page, err := range events.ReadSale(ctx, store, saleID, at) {
		readErr = err
		for i := range page {
			_ = tally.Apply(&page[i])
		}
	}
	// Only now, since a purge may have removed events during the read.
	if _, purged, err := events.ReadPurge(ctx, store, saleID); purged {
		return new(PurgedRow(saleID, 0)), nil
	} else if err = cmp.Or(readErr, err); err != nil {
		return nil, err
	}
	if rows := tally.Cut(); len(rows) > 0 {
		return &rows[0], nil
	}
	return nil, nil
}

// join ends a load with the sale's row, or nil, at a position that the replica has reached. It needs feeding.
func (r *replica) join(ctx context.Context, l *load, row *Row, at events.Position) {
	defer r.loader.finish(l)
	if r.tally.has(l.sale) { // It has been created or purged meanwhile.
		return
	}
	if row == nil {
		if l.eventful {
			r.loader.floor = r.position
		}
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Adopt([]Row{*row})
	r.ranks.Resume(ctx, row.Stock, at)
	for i := range l.kept {
		if e := &l.kept[i]; !holds(at, e.Position) && r.tally.Apply(e) == nil {
			r.ranks.Apply(e)
		}
	}
	if len(r.tally.changed) == 0 {
		r.show(r.tally.accounts[l.sale]).active = l.eventful
	}
	r.publish()
}

// fail reports whether the load must be tried again. It lets go of the events, which a later row will cover.
func (r *replica) fail(l *load) (retry bool) {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	l.attempt.failed = !r.tally.has(l.sale)
	if !l.attempt.failed || !l.eventful {
		r.loader.finish(l)
		return false
	}
	close(l.attempt.done)
	l.since, l.kept, l.attempt = r.position, nil, &attempt{done: make(chan struct{})}
	return true
}
