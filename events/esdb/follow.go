package esdb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// ourStreams sets the log apart from the server's own events, which $all holds too.
var ourStreams = []string{events.SalePrefix, events.SegmentPrefix, events.FormatPrefix}

var errUnconfirmed = errors.New("the subscription was not confirmed in time")

func (s *Store) readAll(ctx context.Context, options client.ReadAllOptions, count int) (page []*client.RecordedEvent, err error) {
	err = s.pool.call(ctx, func(ctx context.Context, c *client.Client) (err error) {
		page, err = collect(c.ReadAll(ctx, options, uint64(count)))
		return err
	})
	return page, err
}

// startAfter checks that the log has the position's event there. A subscription would accept any position, and
// silently skip all that lies before it.
func (s *Store) startAfter(ctx context.Context, after events.Position) (client.AllPosition, error) {
	if after.IsZero() {
		return client.Start{}, nil
	}
	if after.Major < after.Minor || after.Major > math.MaxInt64 {
		return nil, events.ErrForeignPosition
	}
	start := client.Position{Commit: after.Major, Prepare: after.Minor}
	found, err := s.readAll(ctx, client.ReadAllOptions{Direction: client.Forwards, From: start}, 1)
	if err != nil && !invalid(err) {
		return nil, s.failed("read from", err)
	}
	if len(found) == 0 || positionOf(found[0]) != after {
		return nil, events.ErrForeignPosition
	}
	return start, nil
}

// Follow subscribes to $all on a connection of its own.
func (s *Store) Follow(ctx context.Context, after events.Position, visit events.Visitor) error {
	start, err := s.startAfter(ctx, after)
	if err != nil {
		return err
	}
	ctx, cancel := s.pool.bind(ctx)
	arrived := make(chan events.Recorded, pageSize)
	var dropped error
	go func() {
		defer close(arrived)
		dropped = s.subscribe(ctx, start, after, arrived)
	}()
	defer func() {
		cancel()
		for range arrived { // It waits for the subscription to close.
		}
	}()

	var page []events.Recorded
	for first := range arrived {
		page = append(page[:0], first)
		for range len(arrived) {
			page = append(page, <-arrived)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return cause(ctx, dropped)
}

// subscribe sends events to arrived until the subscription drops. It passes over the server's checkpoints, which
// some versions get wrong: the only positions that leave this package are those of events.
func (s *Store) subscribe(ctx context.Context, start client.AllPosition, after events.Position, arrived chan<- events.Recorded) error {
	c, err := s.pool.take(ctx)
	if err != nil {
		return s.failed("subscribe to", err)
	}
	defer func() { _ = c.Close() }()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unconfirmed := time.AfterFunc(s.pool.deadline, func() { cancel(errUnconfirmed) })
	subscription, err := c.SubscribeToAll(ctx, client.SubscribeToAllOptions{
		From:               start,
		Filter:             &client.SubscriptionFilter{Type: client.StreamFilterType, Prefixes: ourStreams},
		MaxSearchWindow:    pageSize,
		CheckpointInterval: 1,
	})
	unconfirmed.Stop()
	if err != nil {
		if ctx.Err() == nil {
			s.pool.clients.Reset()
		}
		return s.failed("subscribe to", cause(ctx, err))
	}
	defer func() { _ = subscription.Close() }()

	var waiting atomic.Pointer[events.Position]
	go func() { cancel(s.watchSilence(ctx, &waiting)) }()

	for {
		waiting.Store(new(after))
		message := subscription.Recv()
		waiting.Store(nil)
		switch {
		case message.SubscriptionDropped != nil:
			return s.failed("follow", fmt.Errorf("the subscription dropped: %w", cause(ctx, message.SubscriptionDropped.Error)))
		case message.EventAppeared != nil:
			e, err := decode(message.EventAppeared.OriginalEvent())
			if err != nil {
				return err
			}
			select {
			case arrived <- e:
				after = e.Position
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}
