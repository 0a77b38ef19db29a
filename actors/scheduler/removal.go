package scheduler

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	purgeInterval = 250 * time.Millisecond
	// othersPurgeInterval is how often a node looks whether another has carried out a purge.
	othersPurgeInterval = 5 * time.Second
	// removalRest is how many times as long as a step of a removal took, the log is then left to other sales.
	removalRest = 9
)

// Followers are what must have read a purge before the sale's events are removed.
type Followers interface {
	// Passed reports whether all are known to be durably at or after a position.
	Passed(ctx context.Context, position events.Position) bool
}

// Purges lists those whose events may not all have been removed.
func (s *Scheduler) Purges() (purges []events.Purge) {
	s.withAgenda(func(a *rules.Agenda) { purges = a.Purges() })
	return purges
}

// keepRemoving removes the events of purged sales. The owner of a sale does it, and the other nodes only notice that.
func (s *Scheduler) keepRemoving(ctx context.Context) {
	for othersAt := time.Now(); wait.For(ctx, purgeInterval); {
		others := time.Now().After(othersAt)
		if others {
			othersAt = time.Now().Add(othersPurgeInterval)
		}
		s.config.Notice(s.pass(ctx, others))
	}
}

func (s *Scheduler) pass(ctx context.Context, others bool) (failures error) {
	if s.config.Recovering() {
		return nil
	}
	for _, purge := range s.Purges() {
		var done bool
		var err error
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The node is stopping, which is no failure.
		case !s.config.Owns(events.SaleStream(purge.Sale)):
			if others {
				done, err = s.removed(ctx, purge)
			}
		case !s.passed(ctx, purge):
			return failures // Nor have they passed a later one.
		default:
			done, err = s.remove(ctx, purge)
		}
		failures = cmp.Or(failures, err)
		if done {
			s.withAgenda(func(a *rules.Agenda) { a.Removed(purge) })
			s.replica.Changed()
		}
	}
	return failures
}

func (s *Scheduler) passed(ctx context.Context, purge events.Purge) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.config.Followers == nil || s.config.Followers.Passed(ctx, purge.Position)
}

func (s *Scheduler) removed(ctx context.Context, purge events.Purge) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return events.Removed(ctx, s.config.Store, purge)
}

func (s *Scheduler) remove(ctx context.Context, purge events.Purge) (done bool, err error) {
	for !done && err == nil && s.config.Owns(events.SaleStream(purge.Sale)) {
		began := time.Now()
		done, err = s.step(ctx, purge)
		if !wait.For(ctx, min(removalRest*time.Since(began), time.Second)) {
			break
		}
	}
	if errors.Is(err, events.ErrConflict) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return false, events.RepeatPurge(ctx, s.config.Store, purge) // The agenda then lists the new event.
	}
	if done {
		s.config.Logger.Info("removed the events of a purged sale", "sale", purge.Sale)
	}
	return done, err
}

func (s *Scheduler) step(ctx context.Context, purge events.Purge) (done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.config.Store.RemoveSale(ctx, purge)
}
