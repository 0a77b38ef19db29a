package scheduler

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	purgeInterval = 250 * time.Millisecond
	agendaPoll    = 10 * time.Millisecond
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

// NotePurge precedes this node's answer to a purge. The agenda reads the log at leisure, and may not list that yet.
func (s *Scheduler) NotePurge() { s.purgesNoted.Add(1) }

// PendingPurges counts the Purges. Operators take 0 to mean that the data has gone, so it is at least 1 until the agenda
// has read those that were noted, and NaN until it has caught up after a start.
func (s *Scheduler) PendingPurges() float64 {
	unread := min(1, s.purgesNoted.Load()-s.purgesRead.Load())
	count := math.NaN()
	s.withAgenda(func(a *rules.Agenda) { count = float64(max(int64(len(a.Purges())), unread)) })
	return count
}

// awaitNoted gives the agenda a while to read the purges that have been noted.
func (s *Scheduler) awaitNoted(ctx context.Context) error {
	noted := s.purgesNoted.Load()
	if noted == s.purgesRead.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	end, err := s.config.Store.Last(ctx)
	if err == nil && wait.Until(ctx, agendaPoll, func() bool { return s.agenda.hasRead(end) }) {
		s.purgesRead.Store(noted)
	}
	return err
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

func (s *Scheduler) pass(ctx context.Context, others bool) (failure error) {
	failure = s.awaitNoted(ctx)
	var own, foreign []events.Purge
	for _, purge := range s.Purges() {
		if s.owns(purge) {
			own = append(own, purge)
		} else if others {
			foreign = append(foreign, purge)
		}
	}
	failure = cmp.Or(failure, s.noticeRemoved(ctx, foreign))
	for len(own) > 0 && ctx.Err() == nil && !s.config.Recovering() {
		count := s.countPassed(ctx, own[:min(len(own), events.RemovalBatch)])
		if count == 0 {
			break // Nor have the followers passed a later purge.
		}
		failure, own = cmp.Or(failure, s.remove(ctx, own[:count])), own[count:]
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The node is stopping, which is no failure.
	}
	return failure
}

func (s *Scheduler) owns(purge events.Purge) bool {
	return s.config.Owns(events.SaleStream(purge.Sale))
}

// noticeRemoved looks only at the oldest purges of a backlog, since their owners go in the log's order.
func (s *Scheduler) noticeRemoved(ctx context.Context, purges []events.Purge) error {
	for unfinished := 0; len(purges) > 0 && unfinished < events.RemovalBatch; purges = purges[1:] {
		switch done, err := s.removed(ctx, purges[0]); {
		case done:
			s.strike(purges[0])
		case err != nil && !errors.Is(err, events.ErrEventsLost):
			return err
		default:
			unfinished++
		}
	}
	return nil
}

// strike takes a purge that has been carried out off the agenda.
func (s *Scheduler) strike(purge events.Purge) {
	s.withAgenda(func(a *rules.Agenda) { a.Removed(purge) })
	s.replica.Changed()
}

// countPassed is how many of the first purges the followers have passed, or at least half of them.
func (s *Scheduler) countPassed(ctx context.Context, purges []events.Purge) int {
	if !s.passed(ctx, purges[0]) {
		return 0
	}
	count := len(purges)
	for count > 1 && !s.passed(ctx, purges[count-1]) {
		count /= 2
	}
	return count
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

// remove passes over a sale that fails, and returns the first failure.
func (s *Scheduler) remove(ctx context.Context, batch []events.Purge) (failure error) {
	if err := s.eraseSeeds(ctx, batch); err != nil {
		return err
	}
	for {
		if batch = slices.DeleteFunc(batch, func(p events.Purge) bool { return !s.owns(p) }); len(batch) == 0 {
			return failure
		}
		began := time.Now()
		done, err := s.step(ctx, batch)
		if errors.Is(err, events.ErrConflict) {
			failure, batch = cmp.Or(failure, s.repeat(ctx, batch[0])), batch[1:]
		} else if err != nil {
			failure, batch = cmp.Or(failure, err), batch[1:]
		}
		for _, purge := range done {
			s.config.Logger.Info("removed the events of a purged sale", "sale", purge.Sale)
			s.strike(purge)
		}
		if batch = events.Without(batch, done); !wait.For(ctx, min(removalRest*time.Since(began), time.Second)) {
			return failure
		}
	}
}

func (s *Scheduler) eraseSeeds(ctx context.Context, batch []events.Purge) error {
	for _, purge := range batch {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		err := events.EraseSeed(ctx, s.config.Store, purge.Sale)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) step(ctx context.Context, batch []events.Purge) (done []events.Purge, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.config.Store.RemoveSales(ctx, batch...)
}

// repeat logs a purge again, and the agenda then lists the new event.
func (s *Scheduler) repeat(ctx context.Context, purge events.Purge) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return events.RepeatPurge(ctx, s.config.Store, purge)
}
