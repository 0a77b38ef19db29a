package logcopy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/events/standing"
)

// ErrMovedElsewhere means that another move of the source has a target that may be selling.
var ErrMovedElsewhere = errors.New("the source has been moved to another target, which may be selling; " +
	"if that one is lost, copy without --move, and recover the copy")

// Seize opens the source of a move for writing. The caller of Move closes it.
type Seize func(context.Context) (events.Store, error)

// Move is Copy for a target that takes over from its source. At no point may both be sold from:
//
//  1. The target is marked as a backup.
//  2. The source is marked as moved, which stops its nodes.
//  3. The events are copied.
//  4. The source is marked as handed over to this target.
//  5. The target gets the standing that the source had.
//
// Another Move finishes one that was interrupted. Before step 4 it may have another target. The source is seized
// only once the target is known to be an earlier copy of it, so a mistaken command stops no sale.
func Move(ctx context.Context, source, target events.Store, seize Seize, report func(Progress)) (Result, error) {
	from, to, err := readMarks(ctx, source, target)
	switch {
	case err != nil:
		return Result{}, err
	case from.HandedOver && from.MovedOut != to.MovedIn:
		return Result{}, ErrMovedElsewhere
	case from.HandedOver:
		to, err = inherit(ctx, target, from)
		return Result{MovedBefore: true, Recovering: to.Recovering}, err
	}
	c := newCopier(source, report)
	if err := c.findStart(ctx, target); err != nil {
		return Result{}, err
	}
	move := rand.Text()
	if err := c.markTarget(ctx, move); err != nil {
		return Result{}, err
	}
	if source, err = seize(ctx); err != nil {
		return Result{}, fmt.Errorf("open the source to mark it as moved: %w", err)
	}
	if err := markMoved(ctx, source, move); err != nil {
		return Result{}, fmt.Errorf("mark the source as moved: %w", err)
	}
	if err := c.copyLastEvents(ctx, source); err != nil {
		return c.result, err
	}
	from, err = standing.Update(ctx, source, func(m *standing.Mark) error {
		if m.MovedOut != move {
			return errors.New("another copy --move of the source has begun since")
		}
		m.HandedOver = true
		return nil
	})
	if err != nil {
		return c.result, fmt.Errorf("hand the source over: %w", err)
	}
	to, err = inherit(ctx, target, from)
	c.result.Recovering = to.Recovering
	return c.result, err
}

func markMoved(ctx context.Context, source events.Store, move string) error {
	_, err := standing.Update(ctx, source, func(m *standing.Mark) error {
		if m.HandedOver {
			return ErrMovedElsewhere
		}
		if !m.Recovering && !m.Moved() {
			m.CompleteTo = time.Now().UTC() // A backup that is made of it later lacks all that the target has sold.
		}
		m.MovedOut = move
		return nil
	})
	if err != nil {
		return err
	}
	// Earlier releases know nothing of the mark, but refuse a log of this format.
	last, err := source.Last(ctx)
	if err == nil && !last.IsZero() {
		err = events.RaiseFormat(ctx, source)
	}
	if err != nil {
		return err
	}
	return standing.AwaitNodes(ctx, source)
}

// copyLastEvents goes on from the comparison, to the end of a source that has stopped since.
func (c *copier) copyLastEvents(ctx context.Context, source events.Store) error {
	checkpoints, err := readCursors(ctx, source)
	if err != nil {
		return err
	}
	c.from.store, c.purges.source = source, source
	if _, err := c.purges.lastAfter(ctx, c.from.through); err != nil {
		return err
	}
	if c.from.through, err = source.Last(ctx); err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	return c.copyRest(ctx, checkpoints)
}

// inherit lets the target of a move sell, unless the source was itself a backup. It changes nothing the second time.
func inherit(ctx context.Context, target events.Store, source standing.Mark) (standing.Mark, error) {
	mark, err := standing.Update(ctx, target, func(m *standing.Mark) error {
		if m.MovedIn != source.MovedOut {
			return errors.New("another copy has written to it since")
		}
		if m.Copying {
			// The target may itself have been moved on meanwhile, and then stays so.
			if m.Copying, m.Recovering, m.CompleteTo = false, source.Recovering, source.CompleteTo; !m.Recovering && !m.Moved() {
				m.CompleteTo = time.Time{}
			}
		}
		return nil
	})
	if err != nil {
		return mark, fmt.Errorf("let the target sell: %w", err)
	}
	return mark, nil
}
