package stock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"flashsale/events"
)

const (
	// farBehind is the lag from which a node stops calling itself ready.
	farBehind = 5 * time.Second
	retryGap  = 250 * time.Millisecond
)

// follower feeds a replica until it is stopped or fails. The cause of ended says which.
type follower struct {
	*replica
	fromStart bool
	ended     context.Context
	stop      func()
}

// Offer replaces what is in memory with a stored view, once that has caught up. Only one goroutine may call it.
func (m *Memory) Offer(stored Snapshot) {
	select {
	case <-m.offered:
	default:
	}
	m.offered <- stored
}

// Run follows the log from a stored view until ctx ends, or fails with events.ErrUnreadable.
func (m *Memory) Run(ctx context.Context, from Snapshot) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	helpers.Go(func() { m.head.serve(ctx) })
	helpers.Go(func() { m.watchLag(ctx) })

	var serving *follower
	for {
		f := m.follow(ctx, from)
		m.takeOver(f, serving)
		if serving != nil {
			serving.stop()
		}
		serving = f
		select {
		case from = <-m.offered:
			continue
		case <-f.ended.Done():
			f.stop()
		}
		switch err := context.Cause(f.ended); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, events.ErrUnreadable):
			return err
		case errors.Is(err, ErrMismatch) && f.fromStart:
			return fmt.Errorf("%w: %w", events.ErrUnreadable, err)
		default:
			m.logger.Warn("folding the stock in memory from the start of the log", "cause", err)
			m.serve(nil)
			from, serving = Snapshot{Generation: from.Generation}, nil
		}
	}
}

func (m *Memory) follow(ctx context.Context, from Snapshot) *follower {
	ctx, end := context.WithCancelCause(ctx)
	done := make(chan struct{})
	f := &follower{replica: newReplica(from), fromStart: from.Position.IsZero(), ended: ctx, stop: func() { end(nil); <-done }}
	go func() {
		defer close(done)
		end(events.FollowThroughOutages(ctx, m.store, from.Position, func(page []events.Recorded) error {
			err := f.apply(page)
			if err != nil {
				end(err)
			}
			return err
		}, func(err error) { m.logger.Warn("the stock view cannot follow the log", "error", err) }))
	}()
	return f
}

// takeOver serves from f once it has caught up, and no reader sees the stock go back. It gives up if f ends.
func (m *Memory) takeOver(f, old *follower) {
	for {
		began := time.Now()
		last, err := m.head.read(f.ended)
		if err == nil && f.reach(f.ended, last) == nil && time.Since(began) < farBehind/5 {
			break
		}
		if err != nil {
			sleep(f.ended, retryGap)
		}
		if f.ended.Err() != nil {
			return
		}
	}
	if old != nil {
		old.stop()
		// The old position itself may be of another log, which f would never reach.
		if last, err := m.head.read(f.ended); err == nil && f.reach(f.ended, last) != nil {
			return
		}
	}
	m.serve(f.replica)
}

// watchLag needs no event's time, so the clocks of other nodes do not matter.
func (m *Memory) watchLag(ctx context.Context) {
	for sleep(ctx, retryGap) {
		last, err := m.head.read(ctx)
		if err != nil {
			continue
		}
		for began := time.Now(); !holds(m.Position(), last) && m.current.Load() != nil && sleep(ctx, retryGap); {
			if time.Since(began) > farBehind {
				m.farBehind.Store(true)
				break
			}
		}
		if holds(m.Position(), last) {
			m.farBehind.Store(false)
		}
	}
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
