package esdb

import (
	"context"
	"slices"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// searched is what Last found: when $all ended at from, the log ended at last.
type searched struct {
	from, last events.Position
}

// Last searches $all backwards, since the client cannot filter a read. It stops where the previous search began.
// That place is known by its event's id too, so a log that was wiped or restored since is searched afresh.
func (s *Store) Last(ctx context.Context) (events.Position, error) {
	previous := s.searched.Load()
	var from events.Position
	// A scavenge removes the last event of a stream only after a tombstone, so what lies behind one is not remembered.
	var passedTombstone bool
	found := func(last events.Position) (events.Position, error) {
		if !passedTombstone {
			s.searched.Store(&searched{from, last})
		}
		return last, nil
	}
	options := client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}
	for count := 1; ; count = min(8*count, pageSize) {
		page, err := s.readAll(ctx, options, count)
		if err != nil {
			return events.Position{}, s.failed("read from", err)
		}
		if from.IsZero() && len(page) > 0 {
			from = positionOf(page[0])
		}
		for _, stored := range page {
			switch ours := isOurs(stored.StreamID); {
			case ours && stored.EventType == tombstoneType:
				previous, passedTombstone = nil, true
			case ours:
				return found(positionOf(stored))
			case previous != nil && positionOf(stored) == previous.from:
				return found(previous.last)
			}
		}
		if len(page) < count {
			return found(events.Position{})
		}
		options.From = page[count-1].Position // A backward read leaves out the event that it starts at.
	}
}

func isOurs(name string) bool {
	return slices.ContainsFunc(ourStreams, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
