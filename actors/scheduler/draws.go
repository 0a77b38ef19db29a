package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"flashsale/actors/rules"
	"flashsale/internal/beacon"
	"flashsale/internal/wait"
)

const (
	// drawGrace is how late a draw may be before the node's health shows it. Relays get a round a second or two after it is due.
	drawGrace = 5 * time.Second
	// The pauses between two attempts at the rounds that are due.
	firstBeaconPause, longestBeaconPause = 250 * time.Millisecond, 3 * time.Second
)

var (
	errNoAnswer = errors.New("no relay has answered yet")
	errNotDrawn = errors.New("if the event log is sound, it has lost the seed that the sale committed to, and no other seed will be used")
)

// Beacon is how the draws by beacon are made.
type Beacon struct {
	// Fetch returns the verified signature of a round.
	Fetch func(ctx context.Context, round int64) ([]byte, error)
	// Draw hands it to a sale, on whichever node that runs.
	Draw func(sale string, round int64, signature []byte) error
}

// lateDraws has the draws that could have been made by now, and have not.
type lateDraws struct {
	mu    sync.Mutex
	draws map[rules.DueDraw]lateDraw
}

type lateDraw struct {
	// since is when this node first saw that. It may be long after the start, in a sale that was paused.
	since time.Time
	cause error
}

// noteLateDraws is for every node, so that a draw is made as long as any node reaches a relay.
func (s *Scheduler) noteLateDraws(due []rules.DueDraw, now time.Time) {
	s.late.mu.Lock()
	defer s.late.mu.Unlock()
	known := s.late.draws
	s.late.draws = nil
	for _, draw := range due {
		if s.config.Recovering() || draw.ByBeacon() && now.Before(beacon.DueAt(draw.Round)) {
			continue
		}
		late, found := known[draw]
		if !found {
			if late = (lateDraw{since: now, cause: errNotDrawn}); draw.ByBeacon() {
				late.cause = errNoAnswer
			}
		}
		if s.late.draws == nil {
			s.late.draws = map[rules.DueDraw]lateDraw{}
		}
		s.late.draws[draw] = late
	}
}

// byRound lists the sales that wait for the beacon.
func (l *lateDraws) byRound() map[int64][]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	sales := map[int64][]string{}
	for draw := range l.draws {
		if draw.ByBeacon() {
			sales[draw.Round] = append(sales[draw.Round], draw.Sale)
		}
	}
	return sales
}

func (l *lateDraws) explain(draw rules.DueDraw, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if late, found := l.draws[draw]; found {
		l.draws[draw] = lateDraw{late.since, cause}
	}
}

// health names the draw of one kind that has waited longest, if that is too long.
func (l *lateDraws) health(byBeacon bool) (failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := time.Now().Add(-drawGrace)
	for draw, late := range l.draws {
		if draw.ByBeacon() != byBeacon || !late.since.Before(oldest) {
			continue
		}
		if oldest = late.since; byBeacon {
			failure = fmt.Errorf("the draw of sale %s waits for round %d: %w", draw.Sale, draw.Round, late.cause)
		} else {
			failure = fmt.Errorf("the draw of sale %s is overdue: %w", draw.Sale, late.cause)
		}
	}
	return failure
}

// BeaconHealth fails while a draw waits for a round that is overdue.
func (s *Scheduler) BeaconHealth() error { return s.late.health(true) }

// DrawHealth fails while a draw from a kept seed is overdue.
func (s *Scheduler) DrawHealth() error { return s.late.health(false) }

// keepDrawing fetches each round that a sale waits for, until the log shows the sale as drawn.
func (s *Scheduler) keepDrawing(ctx context.Context) {
	pauses := wait.Doubling(firstBeaconPause, longestBeaconPause)
	for pause := pokeInterval; wait.For(ctx, pause); {
		rounds := s.late.byRound()
		if len(rounds) == 0 {
			pause = pokeInterval
			pauses.Reset()
			continue
		}
		var attempts sync.WaitGroup
		for round, sales := range rounds {
			attempts.Go(func() { s.drawFrom(ctx, round, sales) })
		}
		attempts.Wait()
		pause = pauses.NextBackOff()
	}
}

func (s *Scheduler) drawFrom(ctx context.Context, round int64, sales []string) {
	signature, unfetched := s.config.Beacon.Fetch(ctx, round)
	for _, sale := range sales {
		err := unfetched
		if err == nil && ctx.Err() == nil {
			err = s.config.Beacon.Draw(sale, round, signature)
		}
		if err != nil {
			s.late.explain(rules.DueDraw{Sale: sale, Round: round}, err)
		}
	}
	if err := s.BeaconHealth(); err != nil && ctx.Err() == nil {
		s.reportBeacon.Do(func() { s.config.Logger.Warn("a draw is delayed; retrying", "error", err) })
	}
}
