package projections

import (
	"context"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
)

// loadTimeout bounds reading a row for every sale in use.
const loadTimeout = time.Minute

// fold continues one copy of a view from its checkpoint.
type fold struct {
	// sales must prepare a page before it is applied.
	sales *workingSet
	apply func(*events.Recorded) error
	// mismatch is how apply fails on an event of a sale that the copy lacks.
	mismatch error
	// cut takes what has been applied since the last cut.
	cut func() commit
}

// commit writes some rows and their checkpoint.
type commit func(context.Context, tables.Advance) error

type loader func(context.Context, *tables.DB, tables.Copy) (tables.Checkpoint, fold, error)

func loadOrders(ctx context.Context, db *tables.DB, from tables.Copy) (tables.Checkpoint, fold, error) {
	at, last, err := db.ResumeOrders(ctx, from)
	f := orders.NewFold(nil)
	f.NumberAfter(last)
	sales := newWorkingSet(f.Drop, func(ctx context.Context, ids []string) error {
		known, purged, err := db.FindOrderSales(ctx, from, ids)
		f.Adopt(known, purged)
		return err
	})
	return at, fold{sales, f.Apply, orders.ErrMismatch, func() commit {
		batch := f.Cut()
		return sales.cut(func(ctx context.Context, a tables.Advance) error {
			err := db.CommitOrders(ctx, a, batch)
			if err == nil {
				batch.Recycle()
			}
			return err
		})
	}}, err
}

func loadStock(ctx context.Context, db *tables.DB, from tables.Copy) (tables.Checkpoint, fold, error) {
	at, last, err := db.ResumeStock(ctx, from)
	tally := stock.NewTally(nil)
	tally.NumberAfter(last)
	sales := newWorkingSet(tally.Drop, func(ctx context.Context, ids []string) error {
		_, rows, err := db.FindStockRows(ctx, from, ids)
		if err == nil {
			tally.Adopt(rows)
		}
		return err
	})
	return at, fold{sales, tally.Apply, stock.ErrMismatch, func() commit {
		changed := tally.Cut()
		return sales.cut(func(ctx context.Context, a tables.Advance) error { return db.CommitStock(ctx, a, changed) })
	}}, err
}

// keptSales is how many sales a fold may have before it drops those that it can.
const keptSales = 1024

// workingSet gives a fold the sales that its events are of, from the fold's own copy. A sale is dropped only once all
// its events are committed, so its row is right whatever the backlog holds of others.
type workingSet struct {
	load func(context.Context, []string) error
	drop func(saleID string)
	// lastCut has, for each sale, the number of the cut that has its last event.
	lastCut map[string]int64
	cuts    int64
	// committed counts the cuts that are written. Only this is shared with the goroutine that writes.
	committed atomic.Int64
}

func newWorkingSet(drop func(string), load func(context.Context, []string) error) *workingSet {
	return &workingSet{load: load, drop: drop, lastCut: map[string]int64{}}
}

// prepare leaves the fold unfit for use if it fails.
func (w *workingSet) prepare(ctx context.Context, page []events.Recorded) error {
	var missing []string
	previous := ""
	for i := range page {
		e := &page[i]
		if e.Stream.Sale == previous || e.Stream.Kind == events.KindFormat {
			continue
		}
		previous = e.Stream.Sale
		_, creates := e.Payload.(*pb.SaleCreated)
		if _, known := w.lastCut[e.Stream.Sale]; !known && (!creates || e.Revision > 0) {
			missing = append(missing, e.Stream.Sale)
		}
		w.lastCut[e.Stream.Sale] = w.cuts
	}
	if len(missing) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	return w.load(ctx, missing)
}

// cut follows the fold's own, and wraps its commit.
func (w *workingSet) cut(write commit) commit {
	if committed := w.committed.Load(); len(w.lastCut) > keptSales {
		for saleID, cut := range w.lastCut {
			if cut < committed {
				delete(w.lastCut, saleID)
				w.drop(saleID)
			}
		}
	}
	w.cuts++
	return func(ctx context.Context, a tables.Advance) error {
		err := write(ctx, a)
		if err == nil {
			w.committed.Add(1)
		}
		return err
	}
}
