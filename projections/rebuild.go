package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/events/follow"

	"flashsale/events"
	"flashsale/internal/wait"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// A rebuild reads to the end of the log again and again, until a pass is short or there have been maxPasses.
	shortPass = 500 * time.Millisecond
	maxPasses = 8
	// rebuildRetry is the pause after a rebuild has failed.
	rebuildRetry = 2 * time.Second
)

// Rebuild has a view built anew beside the live one, by whichever node projects. If one is under way, that is it.
// Once it has returned, Statuses shows the rebuild until it has ended.
func (v *Views) Rebuild(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*queryTimeout)
	defer cancel()
	p := v.projection(tables.View(name))
	if p == nil {
		return pb.Refuse(pb.Refusal_not_found, "there is no such projection; there are orders and stock")
	}
	if err := v.db.AskRebuild(ctx, p.view, ""); err != nil {
		return fmt.Errorf("ask for a rebuild of %s: %w", name, err)
	}
	wait.Signal(p.asked)
	return nil
}

// run keeps the live copy up to date, and carries out the rebuilds that are asked for or were interrupted.
func (p *projection) run(ctx context.Context) {
	stopLive := follow.Spawn(ctx, p.keepLive)
	for ok := true; ok; ok = wait.ForSignal(ctx, tick, p.asked) {
		if _, asked, err := p.checkpoint(ctx, tables.Next); err != nil || !asked {
			continue
		}
		stopped := false
		err := p.rebuild(ctx, func() { stopLive(); stopped = true })
		if stopped {
			stopLive = follow.Spawn(ctx, p.keepLive)
		}
		p.report(ctx, tables.Next, err)
		if err != nil && !errors.Is(err, tables.ErrMoved) {
			wait.For(ctx, rebuildRetry)
		}
	}
	stopLive()
	for _, f := range p.failures {
		f.Clear()
	}
}

// rebuild stops the live copy before its last pass, so that the new one holds at least as much when it takes over.
func (p *projection) rebuild(ctx context.Context, stopLive func()) error {
	at, f, err := p.resume(ctx, tables.Next)
	if errors.Is(err, events.ErrForeignPosition) || errors.Is(err, tables.ErrDamaged) || err == nil && (at.Position.IsZero() || at.Outdated) {
		if err = p.db.Restart(ctx, at); err == nil {
			at, f, err = p.resume(ctx, tables.Next)
		}
	}
	if err != nil {
		return err
	}
	if at.Notice == "" {
		p.logger.Info("rebuilding")
	} else {
		p.logger.Warn("rebuilding unasked", "cause", at.Notice)
	}
	for range maxPasses {
		began := time.Now()
		if err := p.catchUp(ctx, &at, f); err != nil {
			return err
		}
		if time.Since(began) < shortPass {
			break
		}
	}
	stopLive()
	if err := p.catchUp(ctx, &at, f); err != nil {
		return err
	}
	if err := p.db.Swap(ctx, at); err != nil {
		return err
	}
	p.failures[tables.Live].Clear()
	p.logger.Info("rebuilt", "took", time.Since(at.StartedAt).Round(time.Millisecond))
	return nil
}

// catchUp writes a copy up to the present end of the log, a chunk at a time.
func (p *projection) catchUp(ctx context.Context, at *tables.Checkpoint, f fold) error {
	pending := p.newBacklog(ctx, f)
	flush := func() error {
		next, found := pending.take()
		if !found {
			return nil
		}
		err := write(ctx, at, next)
		if err == nil {
			p.report(ctx, tables.Next, nil)
		}
		return err
	}
	through, err := p.store.Last(ctx)
	if err != nil {
		return err
	}
	reading, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer follow.Spawn(reading, func(ctx context.Context) { end(p.awaitLoss(ctx, through)) })()
	for page, err := range events.ReadRange(reading, p.store, at.Position, through) {
		if err != nil {
			return cmp.Or(context.Cause(reading), err)
		}
		if err = pending.apply(ctx, page); err == nil && pending.load().chunks > 0 {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// awaitLoss fails with events.ErrForeignPosition once the log ends before a position, which a read would wait for in vain.
func (p *projection) awaitLoss(ctx context.Context, position events.Position) error {
	for wait.For(ctx, idleCheck) {
		if last, err := p.store.Last(ctx); err == nil && last.Compare(position) < 0 {
			return events.ErrForeignPosition
		}
	}
	return ctx.Err()
}
