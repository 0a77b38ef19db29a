package projections

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"flashsale/projections/stock"
	"flashsale/projections/tables"
)

// tick is how often a node looks at the views' database, and tries again what has failed.
const tick = 250 * time.Millisecond

// watch keeps Health current, recreates dropped tables, and reloads the stock in memory after a rebuild on any node.
func (v *Views) watch(ctx context.Context, stockGeneration int64) {
	for pause(ctx, tick, nil) {
		all, err := v.checkpoints(ctx)
		if err != nil && v.migrate(ctx) == nil {
			all, err = v.checkpoints(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if changed := v.dbFailure.set(err); changed && err != nil {
			v.logger.Error("the views are falling behind; selling goes on", "error", err)
		} else if changed {
			v.logger.Info("the views' database answers again")
		}
		if live, found := all.Of(tables.Stock, tables.Live); found && !live.Disowned && live.Generation != stockGeneration {
			if stored, err := v.storedStock(ctx); err == nil {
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
		return nil, fmt.Errorf("the views' database does not answer: %w", err)
	}
	v.lastSeen.Store(&all)
	return all, nil
}

func (v *Views) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return v.db.Migrate(ctx)
}

// storedStock is where the stock in memory starts from: the stored view, or nothing if that is of no use.
func (v *Views) storedStock(ctx context.Context) (stock.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	at, rows, err := v.db.LoadStock(ctx, tables.Live)
	stored := stock.Snapshot{Generation: at.Generation}
	switch {
	case errors.Is(err, tables.ErrDamaged):
		v.logger.Error("folding the stock in memory from the start of the log", "cause", err)
	case err != nil:
		return stored, fmt.Errorf("read the stock view: %w", err)
	case !at.Disowned && !at.Position.IsZero():
		stored.Rows, stored.Position = rows, at.Position
	}
	return stored, nil
}

// lead runs the projections for as long as this node has the lease.
func (v *Views) lead(ctx context.Context) {
	var stop func()
	var renewed time.Time
	for ok := true; ok; ok = pause(ctx, tick, nil) {
		bounded, cancel := context.WithTimeout(ctx, tables.LeaseTime)
		held, err := v.db.Claim(bounded)
		cancel()
		if held {
			renewed = time.Now()
		}
		switch {
		case held && stop == nil:
			v.logger.Debug("this node now writes the views")
			stop = spawn(ctx, v.project)
		case !held && stop != nil && (err == nil || time.Since(renewed) > tables.LeaseTime):
			v.logger.Info("this node no longer writes the views")
			stop()
			stop = nil
		}
	}
	if stop != nil {
		stop()
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = v.db.Release(bounded) // Otherwise the lease runs out.
	}
}

func (v *Views) project(ctx context.Context) {
	v.projecting.Store(true)
	defer v.projecting.Store(false)
	var all sync.WaitGroup
	for _, p := range v.projections {
		all.Go(func() { p.run(ctx) })
	}
	all.Wait()
}

// spawn runs work until stop, which waits for it.
func spawn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	return func() { cancel(); done.Wait() }
}

// pause waits for d or a signal, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration, signal <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-signal:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// signal never blocks. The channel has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
