package projections

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"flashsale/internal/wait"
	"flashsale/projections/tables"
)

// lead runs the projections for as long as this node has the lease.
func (v *Views) lead(ctx context.Context) {
	var stop func()
	var renewed time.Time
	for ok := true; ok; ok = wait.For(ctx, tick) {
		held, err := v.claim(ctx)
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
			v.release(ctx)
		}
	}
	if stop != nil {
		stop()
		v.release(ctx)
	}
}

// claim leaves the lease to others while this node cannot hear its log.
func (v *Views) claim(ctx context.Context) (held bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, tables.LeaseTime)
	defer cancel()
	switch {
	case v.memory.CutOff():
		return false, nil
	case v.foreignSince.Load() != nil:
		held, err = v.db.ClaimAbandoned(bounded)
	default:
		held, err = v.db.Claim(bounded)
	}
	if ctx.Err() != nil {
		return held, err
	}
	var failure error
	if err != nil && !errors.Is(err, tables.ErrDamaged) { // Damage is repaired, and reported if that fails.
		failure = fmt.Errorf("claim the lease on the views: %w", err)
	}
	if changed := v.claimFailure.set(failure); changed && failure != nil {
		v.logger.Error("this node cannot write the views", "error", failure)
	} else if changed {
		v.logger.Info("the lease on the views can be claimed again")
	}
	return held, err
}

func (v *Views) release(ctx context.Context) {
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = v.db.Release(bounded) // Otherwise the lease runs out.
}

func (v *Views) project(ctx context.Context) {
	v.projecting.Store(true)
	defer v.projecting.Store(false)
	var all sync.WaitGroup
	for _, p := range v.projections {
		all.Go(func() { p.run(ctx) })
	}
	all.Go(func() { v.erase(ctx, tables.Live) })
	all.Go(func() { v.erase(ctx, tables.Next) })
	all.Wait()
}
