package esdb

import (
	"context"
	"slices"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// search is what Last found: when $all ended at from, the log ended at last.
type search struct {
	from, last events.Position
}

// Last searches $all backwards, since the client cannot filter a read. It stops where the previous search began.
// That place is known by its event's id too, so a log that was wiped or restored since is searched afresh.
func (s *Store) Last(ctx context.Context) (events.Position, error) {
	previous := s.searched.Load()
	var found search
	options := client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}
	for count := 1; ; count = min(8*count, pageSize) {
		page, err := s.readAll(ctx, options, count)
		if err != nil {
			return events.Position{}, s.failed("read from", err)
		}
		if found.from.IsZero() && len(page) > 0 {
			found.from = positionOf(page[0])
		}
		var ended bool
		if found.last, ended = lastIn(page, previous); ended || len(page) < count {
			s.searched.Store(&found)
			return found.last, nil
		}
		options.From = page[count-1].Position // A backward read leaves out the event that it starts at.
	}
}

func lastIn(newestFirst []*client.RecordedEvent, previous *search) (last events.Position, found bool) {
	for _, stored := range newestFirst {
		if slices.ContainsFunc(ourStreams, func(prefix string) bool { return strings.HasPrefix(stored.StreamID, prefix) }) {
			return positionOf(stored), true
		}
		if previous != nil && positionOf(stored) == previous.from {
			return previous.last, true
		}
	}
	return events.Position{}, false
}
