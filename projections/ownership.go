package projections

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
	"flashsale/projections/tables"
)

// Only the holder of the lease may discard views for being of another log. So views that stay foreign, under a lease
// that stays taken, belong to a log that is in use.

// takeoverTimeout is time enough for a dead node's lease to be abandoned, or for a live one to see that its log went back.
const takeoverTimeout = tables.LeaseTime + tables.AbandonedAfter + 2*time.Second

var errOtherLog = errors.New("the views' database is in use by a node with another event log: " +
	"give each log its own --views database, or stop that node")

// checkOriginAtStart has a view of another log rebuilt, unless that log is in use.
func (v *Views) checkOriginAtStart(ctx context.Context, p *projection) (err error) {
	held := false
	for began := time.Now(); ; {
		if err := p.checkOrigin(ctx, held); !errors.Is(err, events.ErrForeignPosition) {
			return err
		}
		late := time.Since(began) > takeoverTimeout
		switch held, err = v.claimAbandoned(ctx); {
		case err != nil:
			return fmt.Errorf("claim the lease on the views: %w", err)
		case held:
		case late:
			return errOtherLog
		case !wait.For(ctx, tick):
			return ctx.Err()
		}
	}
}

func (v *Views) claimAbandoned(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return v.db.ClaimAbandoned(ctx)
}

// checkOwner notes whether the checkpoints that another node writes are of this node's log. While the log does not
// answer, the last verdict stands.
func (v *Views) checkOwner(ctx context.Context, all tables.Checkpoints) {
	var err error
	for _, c := range all {
		if err == nil && !c.Disowned && !v.projecting.Load() {
			err = v.find(ctx, c.Position)
		}
	}
	switch {
	case err == nil:
		v.foreignSince.Store(nil)
		v.otherLog.set(nil)
	case errors.Is(err, events.ErrForeignPosition):
		v.foreignSince.CompareAndSwap(nil, new(time.Now()))
		if time.Since(*v.foreignSince.Load()) > takeoverTimeout && v.otherLog.set(errOtherLog) {
			v.logger.Error("this node serves no orders; selling goes on", "error", errOtherLog)
		}
	}
}

// find fails with events.ErrForeignPosition unless the log has the position.
func (v *Views) find(ctx context.Context, position events.Position) error {
	if position.IsZero() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := nextEventTime(ctx, v.store, position)
	return err
}

// watchOwner has its own goroutine, since it waits for the log.
func (v *Views) watchOwner(ctx context.Context) {
	for wait.For(ctx, idleCheck) {
		if seen := v.lastSeen.Load(); seen != nil {
			v.checkOwner(ctx, *seen)
		}
	}
}
