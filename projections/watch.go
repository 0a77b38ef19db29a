package projections

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
	"flashsale/projections/stock"
	"flashsale/projections/tables"
)

// tick is how often a node looks at the views' database, and tries again what has failed.
const tick = 250 * time.Millisecond

// watch keeps Health current, recreates damaged tables, and reloads the stock in memory after a rebuild on any node.
func (v *Views) watch(ctx context.Context, stockGeneration int64) {
	var inspected time.Time
	for wait.For(ctx, tick) {
		all, err := v.checkpoints(ctx)
		if errors.Is(err, tables.ErrDamaged) || err == nil && (v.dbFailure.get() != nil || time.Since(inspected) >= idleCheck) {
			if inspected, err = time.Now(), v.repair(ctx); err == nil {
				all, err = v.checkpoints(ctx)
			}
		}
		if ctx.Err() != nil {
			return
		}
		if changed := v.dbFailure.set(err); changed && err != nil {
			v.logger.Error("the views are falling behind; selling goes on", "error", err)
		} else if changed {
			v.logger.Info("the views' database answers again")
		}
		if live, found := all.Of(tables.Stock, tables.Live); found && !live.Disowned && live.Generation != stockGeneration &&
			v.foreignSince.Load() == nil {
			if stored, err := v.storedStock(ctx); err == nil && v.find(ctx, stored.Position) == nil {
				v.memory.Offer(stored)
				stockGeneration = stored.Generation
			}
		}
	}
}

func (v *Views) checkpoints(ctx context.Context) (tables.Checkpoints, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	all, err := v.db.Checkpoints(ctx)
	if err != nil {
		return nil, explain(err)
	}
	v.lastSeen.Store(&all)
	return all, nil
}

// explain calls a failure of the views' database an outage, unless it is damage.
func explain(err error) error {
	if err == nil || errors.Is(err, tables.ErrDamaged) {
		return err
	}
	return fmt.Errorf("the views' database does not answer: %w", err)
}

func (v *Views) repair(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	damage := v.db.Inspect(brief)
	if !errors.Is(damage, tables.ErrDamaged) {
		return explain(damage)
	}
	ctx, cancel = context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err := v.db.Migrate(ctx); err != nil {
		return fmt.Errorf("%w; the repair failed: %w", damage, err)
	}
	v.logger.Warn("the views' tables have been recreated", "cause", damage)
	return nil
}

// storedStock is where the stock in memory starts from: the stored view, or nothing if that is of no use.
func (v *Views) storedStock(ctx context.Context) (stock.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	at, rows, err := v.db.LoadStock(ctx, tables.Live)
	stored := stock.Snapshot{Generation: at.Generation}
	if err == nil && !at.Disowned && !at.Position.IsZero() {
		err = v.checkLastSales(ctx, rows, at.Position)
	}
	switch {
	case errors.Is(err, tables.ErrDamaged) && at.Generation != 0:
		v.logger.Error("folding the stock in memory from the start of the log", "cause", err)
		v.projection(tables.Stock).rebuildIfDamaged(ctx, err)
	case err != nil:
		return stored, fmt.Errorf("read the stock view: %w", err)
	case !at.Disowned && !at.Position.IsZero():
		stored.Rows, stored.Position = rows, at.Position
	}
	return stored, nil
}

// checkLastSales notices a stock view that has lost its last rows, or all, which leaves no gap in its numbers.
// The order table only says which sale to ask the log about.
func (v *Views) checkLastSales(ctx context.Context, rows []stock.Row, at events.Position) error {
	next, found, err := v.db.SaleAfter(ctx, int64(len(rows)))
	if errors.Is(err, tables.ErrDamaged) || err == nil && (!found || !events.ValidSaleID(next.ID)) {
		return nil
	} else if err != nil {
		return err
	}
	created, found, err := events.ReadFirst(ctx, v.store, events.SaleStream(next.ID))
	if errors.Is(err, events.ErrEventsLost) {
		return nil
	}
	listed := slices.ContainsFunc(rows, func(row stock.Row) bool { return row.Stock.GetSale().GetId() == next.ID })
	if found && created.Revision == 0 && !listed && created.Position.Compare(at) <= 0 {
		return fmt.Errorf("%w: the stock view lacks sale %s", tables.ErrDamaged, next.ID)
	}
	return err
}

// spawn runs work until stop, which waits for it.
func spawn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	return func() { cancel(); done.Wait() }
}
