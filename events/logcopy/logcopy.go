// Package logcopy copies an event log into another store, for a backup or a move.
package logcopy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/events/follow"
)

// ErrOtherEvents means that the target is not an earlier copy of the source. Nothing was written to it.
var ErrOtherEvents = errors.New("the target holds events that are not the source's")

// Phase is a part of a copy.
type Phase string

// The phases, in order.
const (
	Comparing Phase = "comparing"
	Copying   Phase = "copying"
	Checking  Phase = "checking"
)

// Progress says how far a phase has come.
type Progress struct {
	Phase Phase
	// Events counts from the beginning of the phase, and Fraction from the beginning of the log.
	Events   int64
	Fraction float64
}

// Result counts the events that the target has.
type Result struct {
	// Present were there before, and Copied are new.
	Present, Copied int64
	// Outrun is set if the source grew during the copy.
	Outrun bool
	// MovedBefore is set if an earlier Move had copied every event, so that nothing was counted.
	MovedBefore bool
	// Recovering is set by Move if the target is a backup, because its source was one.
	Recovering bool
}

// maxRounds bounds how often a copy goes further to take in purges that have come meanwhile.
const maxRounds = 16

// copier is one run of Copy or Move.
type copier struct {
	// latest is the time of the newest event that the target is known to have.
	latest time.Time
	purges purges
	// from is what is left to copy, and to the target, as far as it has been checked.
	from, to span
	// next is the revision that each stream of the target is due.
	next   map[events.Stream]events.Revision
	report func(Progress)
	result Result
}

func newCopier(source events.Store, report func(Progress)) *copier {
	return &copier{purges: purges{source, map[string]events.Purge{}}, next: map[events.Stream]events.Revision{}, report: report}
}

// Copy makes target a backup of what source held when the call began, with the same ids, revisions, times and order, and
// reads it back to check. If it is interrupted, the target is a backup of a beginning of the log, and another Copy continues.
//
// Of a purged sale whose removal has begun, the target keeps only the SalePurged. A purge during the copy may have
// removed events that were yet to be read, so the copy then goes on up to that purge. The seeds of draws go first,
// and the other checkpoints last.
func Copy(ctx context.Context, source, target events.Store, report func(Progress)) (Result, error) {
	began := time.Now()
	from, to, err := readMarks(ctx, source, target)
	if err != nil {
		return Result{}, err
	}
	if from.HandedOver && from.MovedOut == to.MovedIn {
		return Result{}, errors.New("the source has been moved to this target, and a copy would make it a backup again; " +
			"if the move was interrupted, finish it with --move")
	}
	checkpoints, err := readCursors(ctx, source) // Before the events, so that none is ahead of the copy.
	if err != nil {
		return Result{}, err
	}
	c := newCopier(source, report)
	if err := c.findStart(ctx, target); err != nil {
		return Result{}, err
	}
	if err := c.markTarget(ctx, ""); err != nil {
		return Result{}, err
	}
	if err := c.copyRest(ctx, checkpoints); err != nil {
		return c.result, err
	}
	// The copy is good even if the source has gone away by now.
	if now, err := source.Last(ctx); err == nil {
		c.result.Outrun = now != c.from.through
	}
	// The source may itself be an old copy of a log, which nothing marks as one.
	if c.latest.Before(began) {
		began = c.latest
	}
	return c.result, markComplete(ctx, target, from, began)
}

// copyRest copies what findStart found the target to lack, and then the checkpoints.
func (c *copier) copyRest(ctx context.Context, checkpoints []events.Checkpoint) error {
	for round := 0; round == 0 || c.from.after != c.from.through; round++ {
		if round == maxRounds {
			return errors.New("sales are being purged faster than the copy catches up; run it again")
		}
		if err := c.copySeeds(ctx); err != nil {
			return err
		}
		copied, err := c.round(ctx, c.from)
		if c.result.Copied += copied; err != nil {
			return err
		}
		c.from.after = c.from.through
		if c.from.through, err = c.purges.lastAfter(ctx, c.from.after); err != nil {
			return err
		}
	}
	if err := c.purges.carryOut(ctx, c.to.store); err != nil {
		return err
	}
	return writeCheckpoints(ctx, c.to.store, checkpoints)
}

func (c *copier) during(phase Phase, from span) func(int64, events.Position) {
	return func(count int64, at events.Position) {
		c.report(Progress{Phase: phase, Events: count, Fraction: float64(at.Major) / float64(max(from.through.Major, 1))})
	}
}

// findStart checks that the target is an earlier copy, and finds how far into the source it goes.
func (c *copier) findStart(ctx context.Context, target events.Store) (err error) {
	if c.from, err = whole(ctx, c.purges.source, "source"); err != nil {
		return err
	}
	if c.to, err = whole(ctx, target, "target"); err != nil {
		return err
	}
	c.from.after, c.result.Present, err = c.compare(ctx, c.from, c.to, false, c.during(Comparing, c.from))
	if err == nil && c.result.Present == 0 {
		// Whatever it has would be removed, on the strength of a sale's name alone.
		if err = follow.Check(ctx, c.from.store, c.to.through); errors.Is(err, events.ErrForeignPosition) {
			err = fmt.Errorf("%w: the target has only sales that the source has purged, and may be another log; copy to an empty one", errDiffers)
		}
	}
	if errors.Is(err, errDiffers) {
		err = fmt.Errorf("%w: %w", ErrOtherEvents, err)
	}
	return err
}

// round copies a range, and compares it with all that the target has gained meanwhile.
func (c *copier) round(ctx context.Context, from span) (copied int64, err error) {
	if copied, err = c.transfer(ctx, from, c.to, c.during(Copying, from)); err != nil {
		return copied, err
	}
	added, err := whole(ctx, c.to.store, c.to.name)
	if err == nil {
		added.after, c.to.through = c.to.through, added.through
		_, _, err = c.compare(ctx, from, added, true, c.during(Checking, from))
	}
	if err != nil {
		return copied, fmt.Errorf("check the copy: %w", err)
	}
	return copied, nil
}

// span is the events of a store after one position, through another.
type span struct {
	name           string
	store          events.Store
	after, through events.Position
}

func whole(ctx context.Context, store events.Store, name string) (span, error) {
	last, err := store.Last(ctx)
	if err != nil {
		return span{}, fmt.Errorf("read the %s: %w", name, err)
	}
	return span{name: name, store: store, through: last}, nil
}

// pages reads the span, and names its store in an error.
func (s span) pages(ctx context.Context) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for page, err := range events.ReadRange(ctx, s.store, s.after, s.through) {
			if err != nil {
				err = fmt.Errorf("read the %s: %w", s.name, err)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}
