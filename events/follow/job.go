// Package follow runs everything that follows the event log. It owns retries, leases, lag and health, so that a
// follower says only how to load its state, apply events to it, and rewind it.
package follow

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	firstRetry, longestRetry = 50 * time.Millisecond, time.Second
	// callTimeout bounds one question to the log or to a lease.
	callTimeout = 5 * time.Second
	gatherFor   = 10 * time.Millisecond
)

// ErrNewEpoch is the cause of a rewind after a failover or a restore, in which the log may have lost its last events.
var ErrNewEpoch = errors.New("the event log was promoted or restored")

// Job feeds the log to one follower.
type Job struct {
	Store events.Store
	// Load begins each attempt: the first, and the one after every failure or rewind.
	Load func(context.Context) (Attempt, error)
	// Rewind is called between attempts when the follower may hold events that the log has lost. The cause is
	// ErrNewEpoch or events.ErrForeignPosition. An error from Rewind ends the job.
	Rewind func(ctx context.Context, cause error) error
	// Failed is told of each error that will be retried.
	Failed func(error)
	// Unhurried lets events gather for up to gatherFor between pages, so that not every commit wakes the follower.
	Unhurried bool
}

// Attempt is a loaded follower. It lasts until the log, Apply or Flush fails.
type Attempt struct {
	// After is the position of the last event that the follower has.
	After events.Position
	Apply func(context.Context, []events.Recorded) error
	// Flush, if set, runs beside Apply until its context ends, and stores what has been applied.
	Flush func(context.Context) error
	// Close, if set, is called last. Its context outlasts the job's.
	Close func(context.Context)
}

// Run returns nil once ctx has ended. Before that, it fails only with events.ErrUnreadable or the error of Rewind.
func (j Job) Run(ctx context.Context) error {
	epoch := j.Store.Epochs().State().Current
	for pauses := wait.Doubling(firstRetry, longestRetry); ; {
		began := time.Now()
		switch err := j.attempt(ctx, epoch); {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The job was stopped, which is no failure.
		case errors.Is(err, events.ErrUnreadable):
			return err
		case errors.Is(err, ErrNewEpoch), errors.Is(err, events.ErrForeignPosition):
			epoch = j.Store.Epochs().State().Current
			if err := j.Rewind(ctx, err); err != nil {
				return err
			}
		default:
			j.Failed(err)
		}
		if time.Since(began) > longestRetry {
			pauses.Reset()
		}
		if !wait.For(ctx, pauses.NextBackOff()) {
			return nil
		}
	}
}

// attempt returns the first failure of its tasks, once all have ended.
func (j Job) attempt(ctx context.Context, epoch events.Epoch) error {
	if j.Store.Epochs().State().Current != epoch {
		return ErrNewEpoch
	}
	var a Attempt
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return awaitNewEpoch(ctx, j.Store.Epochs(), epoch) })
	tasks.Go(func() error {
		loaded, err := j.Load(ctx)
		if err != nil {
			return err
		}
		if a = loaded; a.Flush != nil {
			tasks.Go(func() error { return a.Flush(ctx) })
		}
		for page, err := range j.Store.Follow(ctx, a.After) {
			if err == nil {
				err = a.Apply(ctx, page)
			}
			if err != nil {
				return err
			}
			if j.Unhurried {
				gather(ctx, page[len(page)-1].Time)
			}
		}
		return ctx.Err()
	})
	err := tasks.Wait()
	if a.Close != nil {
		a.Close(context.WithoutCancel(ctx))
	}
	return err
}

// gather waits until the follower's last event is gatherFor old. So it never slows a follower that is behind, nor one
// that reads the events of a clock that runs ahead.
func gather(ctx context.Context, last time.Time) {
	if age := time.Since(last); age >= 0 {
		wait.For(ctx, gatherFor-age)
	}
}

func awaitNewEpoch(ctx context.Context, epochs *events.Epochs, known events.Epoch) error {
	for state := epochs.State(); state.Current == known; state = epochs.State() {
		select {
		case <-state.Changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ErrNewEpoch
}

// Spawn runs work in the background until stop, which waits for it.
func Spawn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() { cancel(); <-done }
}
