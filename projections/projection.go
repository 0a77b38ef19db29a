package projections

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"flashsale/events/follow"

	"flashsale/events"
	"flashsale/internal/wait"
	"flashsale/projections/internal/orphans"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	"flashsale/projections/tables"
)

// projection writes one stored view, on the node that has the lease.
type projection struct {
	view   tables.View
	store  events.Store
	db     *tables.DB
	logger *slog.Logger
	load   loader
	pace   pace
	fail   func(error)
	// asked hurries the look for a rebuild that this node has asked for.
	asked    chan struct{}
	failures map[tables.Copy]*follow.Health
}

func (v *Views) newProjection(view tables.View, load loader, pace pace) *projection {
	p := &projection{
		view: view, store: v.store, db: v.db, logger: v.logger.With("projection", string(view)), load: load, pace: pace,
		fail: v.fail, asked: make(chan struct{}, 1), failures: map[tables.Copy]*follow.Health{},
	}
	for _, which := range []tables.Copy{tables.Live, tables.Next} {
		p.failures[which] = follow.NewHealth(p.logger.With("copy", string(which)),
			"the projection cannot be written, and will be retried", "the projection is being written again")
	}
	return p
}

// idleCheck is how often a projection with nothing to write makes sure that its checkpoint is still there.
const idleCheck = time.Second

// keepLive keeps the live copy up to date. After any failure it starts again from what is stored.
func (p *projection) keepLive(ctx context.Context) {
	failed := func(err error) {
		if errors.Is(err, tables.ErrDamaged) || errors.Is(err, orders.ErrMismatch) || errors.Is(err, stock.ErrMismatch) {
			p.rebuildIfDamaged(ctx, err)
		}
		p.report(ctx, tables.Live, err)
	}
	rewind := func(ctx context.Context, _ error) error {
		p.report(ctx, tables.Live, p.checkOrigin(ctx, true))
		return nil
	}
	failed(follow.Job{Store: p.store, Load: p.loadLive, Rewind: rewind, Failed: failed, Unhurried: true}.Run(ctx))
}

func (p *projection) loadLive(ctx context.Context) (follow.Attempt, error) {
	at, f, err := p.resume(ctx, tables.Live)
	if err != nil {
		return follow.Attempt{}, err
	}
	pending := p.newBacklog(ctx, f)
	flush := func(ctx context.Context) error { return p.keepWriting(ctx, at, pending) }
	return follow.Attempt{After: at.Position, Apply: pending.add, Flush: flush}, nil
}

func (p *projection) keepWriting(ctx context.Context, at tables.Checkpoint, pending *backlog) (err error) {
	for pace := p.pace; ctx.Err() == nil; {
		began := time.Now()
		if delay := pace.wait(began, pending.load()); delay > 0 {
			wait.For(ctx, delay)
			continue
		}
		if next, found := pending.take(); found {
			err = write(ctx, &at, next)
			pace.wrote(began, time.Now())
		} else if wait.ForSignal(ctx, idleCheck, pending.added) && time.Since(began) >= idleCheck {
			err = p.confirm(ctx, at)
		} else {
			continue
		}
		if err != nil {
			return err
		}
		p.report(ctx, tables.Live, nil)
	}
	return ctx.Err()
}

// resume loads a copy, and fails with events.ErrForeignPosition if it is not of this log.
func (p *projection) resume(ctx context.Context, from tables.Copy) (tables.Checkpoint, fold, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	at, f, err := p.load(ctx, p.db, from)
	if at.Disowned {
		return at, f, events.ErrForeignPosition
	}
	if err == nil {
		err = follow.Check(ctx, p.store, at.Position)
	}
	return at, f, err
}

func (p *projection) newBacklog(ctx context.Context, f fold) *backlog {
	f.apply = orphans.Skip(ctx, p.store, p.logger, f.mismatch, f.apply)
	return &backlog{fold: f, added: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

func write(ctx context.Context, at *tables.Checkpoint, c chunk) error {
	if err := c.commit(ctx, tables.Advance{From: *at, Through: c.through, Events: c.events}); err != nil {
		return err
	}
	at.Position = c.through
	return nil
}

// confirm notices a database that was dropped or restored, or lost its last commits.
func (p *projection) confirm(ctx context.Context, at tables.Checkpoint) error {
	stored, _, err := p.checkpoint(ctx, at.Copy)
	if err == nil && (stored.Generation != at.Generation || stored.Position != at.Position) {
		return tables.ErrMoved
	}
	return err
}

func (p *projection) checkpoint(ctx context.Context, which tables.Copy) (tables.Checkpoint, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	all, err := p.db.Checkpoints(ctx)
	at, found := all.Of(p.view, which)
	return at, found, err
}

// checkOrigin takes the live copy out of service, and has it rebuilt, unless it was built from this log.
// Without the lease it only fails with events.ErrForeignPosition.
func (p *projection) checkOrigin(ctx context.Context, leased bool) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	at, _, err := p.checkpoint(ctx, tables.Live)
	if err != nil {
		return fmt.Errorf("read the checkpoint of %s: %w", p.view, err)
	}
	if at.Disowned && at.Position.IsZero() {
		last, err := p.store.Last(ctx)
		if err != nil {
			return err
		}
		if last.IsZero() {
			return p.db.AdoptEmpty(ctx, p.view)
		}
	}
	if !at.Disowned {
		if err := follow.Check(ctx, p.store, at.Position); !leased || !errors.Is(err, events.ErrForeignPosition) {
			return err
		}
		at.Notice = fmt.Sprintf("the checkpoint %s was from another event log, or from before a restore, so a rebuild was started", at.Position)
	}
	defer wait.Signal(p.asked)
	if err := p.db.Disown(ctx, at, at.Notice); !errors.Is(err, tables.ErrMoved) {
		return err
	}
	return nil
}

// rebuildIfDamaged asks for a rebuild of a live copy that retrying will not cure. That copy serves until then.
func (p *projection) rebuildIfDamaged(ctx context.Context, damage error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// If it fails, so will the next attempt to write, which asks again.
	if p.db.AskRebuild(ctx, p.view, "a rebuild was started, because "+damage.Error()) == nil {
		wait.Signal(p.asked)
	}
}

// report notes how the latest attempt to write a copy went.
func (p *projection) report(ctx context.Context, which tables.Copy, err error) {
	if ctx.Err() != nil || errors.Is(err, tables.ErrMoved) {
		return
	}
	p.fail(err)
	p.failures[which].Report(err)
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		_ = p.db.NoteFailure(ctx, p.view, which, err.Error()) // The database may be what has failed.
	}
}
