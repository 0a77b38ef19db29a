package esdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
	"flashsale/internal/wait"
)

// ourStreams begin the names of the log's streams. Other applications may have such names too.
var ourStreams = []string{events.SalePrefix, events.SegmentPrefix, events.FormatPrefix}

// followed adds the metadata of sales and segments, which is how a running node learns of a soft deletion.
var followed = append([]string{metadataPrefix + events.SalePrefix, metadataPrefix + events.SegmentPrefix}, ourStreams...)

var errUnconfirmed = errors.New("the subscription was not confirmed in time")

func (s *Store) readAll(ctx context.Context, options client.ReadAllOptions, count int) ([]*client.RecordedEvent, error) {
	return call(ctx, s.pool, func(ctx context.Context, c *client.Client) ([]*client.RecordedEvent, error) {
		return collect(c.ReadAll(ctx, options, uint64(count)))
	})
}

// startAfter checks that the log has the position's event there. A subscription would accept any position, and
// silently skip all that lies before it.
func (s *Store) startAfter(ctx context.Context, after events.Position) (client.AllPosition, error) {
	if after.IsZero() {
		return client.Start{}, nil
	}
	start, err := s.locate(ctx, after)
	if !errors.Is(err, events.ErrForeignPosition) {
		return start, err
	}
	// A scavenge may have removed the event. The tombstone that came next stays, and shows that this is the same log.
	if tombstone, ok := s.tombstones.Load(after); ok {
		return s.locate(ctx, tombstone.(events.Position))
	}
	if removed, err := s.wasRemoved(ctx, after); !removed {
		return nil, cmp.Or(err, events.ErrForeignPosition)
	}
	return s.startBefore(ctx, after)
}

func (s *Store) locate(ctx context.Context, position events.Position) (client.AllPosition, error) {
	found, err := s.eventAt(ctx, position)
	if err != nil {
		return nil, err
	}
	return found.Position, nil
}

// eventAt fails with events.ErrForeignPosition unless $all has the position's event there.
func (s *Store) eventAt(ctx context.Context, position events.Position) (*client.RecordedEvent, error) {
	if position.Major < position.Minor || position.Major > math.MaxInt64 {
		return nil, events.ErrForeignPosition
	}
	start := client.Position{Commit: position.Major, Prepare: position.Minor}
	found, err := s.readAll(ctx, client.ReadAllOptions{Direction: client.Forwards, From: start}, 1)
	if err != nil && !invalid(err) && !invalidPosition(err) {
		return nil, s.failed("read from", err)
	}
	if len(found) == 0 || positionOf(found[0]) != position {
		return nil, events.ErrForeignPosition
	}
	return found[0], nil
}

// Follow shares a subscription with the followers that are near the same position.
func (s *Store) Follow(ctx context.Context, after events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		ctx, release := s.pool.bind(ctx)
		defer release()
		// The log may have been restored since a subscription brought this position.
		if _, err := s.startAfter(ctx, after); err != nil {
			yield(nil, err)
			return
		}
		removed, at := unscavenged{store: s}, after
		for page, err := range s.followers.Follow(ctx, after) {
			if err == nil {
				err = removed.refresh(ctx, at)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			at = page[len(page)-1].Position
			if page = removed.leaveOut(page); len(page) > 0 && !yield(page, nil) {
				return
			}
		}
	}
}

// followAlone subscribes to $all on a connection of its own.
func (s *Store) followAlone(ctx context.Context, after events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		start, err := s.startPastStretch(ctx, after)
		if err != nil {
			yield(nil, err)
			return
		}
		ctx, cancel := s.pool.bind(ctx)
		arrived := make(chan events.Recorded, pageSize)
		var dropped error
		go func() {
			defer close(arrived)
			if dropped = s.subscribe(ctx, start, after, arrived); ctx.Err() == nil {
				s.drops.Add(1)
			}
		}()
		defer func() {
			cancel()
			for range arrived { //nolint:revive // It waits for the subscription to close.
			}
		}()

		var page []events.Recorded
		for first := range arrived {
			page = append(page[:0], first)
			for range len(arrived) {
				page = append(page, <-arrived)
			}
			if ctx.Err() != nil {
				yield(nil, context.Cause(ctx))
				return
			}
			if !yield(page, nil) {
				return
			}
		}
		yield(nil, cause(ctx, dropped))
	}
}

// subscribe sends events to arrived until the subscription drops. It passes over the server's checkpoints, which
// some versions get wrong: the only positions that leave this package are those of events.
func (s *Store) subscribe(ctx context.Context, start client.AllPosition, after events.Position, arrived chan<- events.Recorded) error {
	c, l, err := s.pool.take(ctx)
	if err != nil {
		return s.failed("subscribe to", err)
	}
	defer func() { _ = c.Close() }()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.leading, func() { cancel(errLeaderLeft) })()
	unconfirmed := time.AfterFunc(s.pool.deadline, func() { cancel(errUnconfirmed) })
	subscription, err := c.SubscribeToAll(ctx, client.SubscribeToAllOptions{
		From:               start,
		Filter:             &client.SubscriptionFilter{Type: client.StreamFilterType, Prefixes: followed},
		MaxSearchWindow:    pageSize,
		CheckpointInterval: 1,
	})
	unconfirmed.Stop()
	if err != nil {
		if ctx.Err() == nil {
			s.pool.forget(l)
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
			return s.failed("follow", fmt.Errorf("the subscription dropped: %w", s.pool.whyDropped(ctx, l, message.SubscriptionDropped.Error)))
		case message.EventAppeared == nil, positionOf(message.EventAppeared.OriginalEvent()).Compare(after) <= 0:
		default:
			if after, err = s.receive(ctx, message.EventAppeared.OriginalEvent(), after, arrived); err != nil {
				return err
			}
		}
	}
}

// receive sends an event to arrived if it is one of the log's, and returns the position that the subscription is then at.
func (s *Store) receive(ctx context.Context, stored *client.RecordedEvent, after events.Position, arrived chan<- events.Recorded) (events.Position, error) {
	if s.noteDeletion(stored, after) {
		return after, nil
	}
	e, err := decode(stored)
	if errors.Is(err, errForeign) {
		s.noteForeign(stored)
		return after, nil
	}
	if err == nil && e.Stream.Kind == events.KindFormat {
		err = s.renumber(ctx, &e)
	}
	if err != nil {
		return after, err
	}
	select {
	case arrived <- e:
	case <-ctx.Done():
		return after, context.Cause(ctx)
	}
	if _, ahead := s.stretchAfter(e.Position); ahead {
		return e.Position, errStretchAhead
	}
	return e.Position, nil
}

// noteDeletion takes blank events and the server's own about our streams, which are no part of the log, and reports
// whether stored is one. after is the position of the event before it.
func (s *Store) noteDeletion(stored *client.RecordedEvent, after events.Position) bool {
	if stored.EventType == tombstoneType {
		s.tombstones.Store(after, positionOf(stored))
		return true
	}
	name, isMetadata := strings.CutPrefix(stored.StreamID, metadataPrefix)
	if !isMetadata && !isBlank(stored) {
		return false
	}
	if stream, err := events.ParseStream(name); err == nil {
		s.whole.remove(stream)
		if isMetadata && stream.Kind == events.KindSale {
			s.truncations.Add(1)
		}
	}
	return true
}

const (
	silenceCheck = time.Second
	// maxSilentChecks is how many checks in a row may find a silent subscription behind the leader.
	maxSilentChecks = 2
)

var errLeftBehind = errors.New("it is silent although the leader has newer events")

// watchSilence returns once a subscription has stopped bringing what the leader has. A server checks that it leads
// only as a subscription begins, and one that is deposed and cut off keeps it open with nothing to send.
//
// While the subscription waits for a message, waiting is its position, in a new pointer for each wait.
func (s *Store) watchSilence(ctx context.Context, waiting *atomic.Pointer[events.Position]) error {
	var previous *events.Position
	for behind := 0; ; {
		if !wait.For(ctx, silenceCheck) {
			return context.Cause(ctx)
		}
		switch at := waiting.Load(); {
		case at == nil || at != previous:
			previous, behind = at, 0
		case behind == maxSilentChecks:
			return errLeftBehind
		default:
			if last, err := s.Last(ctx); err == nil && last != *at && !s.scavenged(*at, last) {
				behind++
			}
		}
	}
}

// scavenged reports whether the log ends before an event because a tombstone has let a scavenge remove it.
func (s *Store) scavenged(event, last events.Position) bool {
	_, tombstoned := s.tombstones.Load(event)
	return tombstoned && last.Compare(event) < 0
}
