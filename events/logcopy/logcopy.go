// Package logcopy copies an event log into another store, for a backup or a move.
package logcopy

import (
	"context"
	"errors"
	"fmt"

	"flashsale/events"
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
}

// Copy makes target hold what source held when the call began, with the same ids, revisions, times and order, and
// reads it back to check. If it is interrupted, the target holds a beginning of the log, and another Copy continues.
func Copy(ctx context.Context, source, target events.Store, report func(Progress)) (Result, error) {
	from, err := whole(ctx, source, "source")
	if err != nil {
		return Result{}, err
	}
	to, err := whole(ctx, target, "target")
	if err != nil {
		return Result{}, err
	}
	during := func(phase Phase) func(int64, events.Position) {
		return func(count int64, at events.Position) {
			report(Progress{Phase: phase, Events: count, Fraction: float64(at.Major) / float64(max(from.through.Major, 1))})
		}
	}

	var result Result
	if from.after, result.Present, err = compare(ctx, from, to, during(Comparing)); err != nil {
		if errors.Is(err, errDiffers) {
			err = fmt.Errorf("%w: %w", ErrOtherEvents, err)
		}
		return Result{}, err
	}
	if result.Copied, err = transfer(ctx, from, to, during(Copying)); err != nil {
		return result, err
	}
	if err := check(ctx, from, to, during(Checking)); err != nil {
		return result, fmt.Errorf("check the copy: %w", err)
	}
	// The copy is good even if the source has gone away by now.
	if now, err := source.Last(ctx); err == nil {
		result.Outrun = now != from.through
	}
	return result, nil
}

// check compares the source's range with all that the target has gained since its range was taken.
func check(ctx context.Context, from, before span, report func(int64, events.Position)) error {
	added, err := whole(ctx, before.store, before.name)
	if err != nil {
		return err
	}
	added.after = before.through
	reached, _, err := compare(ctx, from, added, report)
	if err == nil && reached != from.through {
		return errors.New("the target ends before the source does")
	}
	return err
}
