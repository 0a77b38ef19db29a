package esdb

import (
	"context"
	"errors"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// A stretch is what other applications have written after the log's last event. Nodes pass over a long one only once.
const (
	// longStretch is in bytes of $all: some thousands of events.
	longStretch = 1 << 20
	// searchNotes has the outcome of the last search that passed one, in the same form as a checkpoint has.
	searchNotes = "flashsale-searched"
)

var errStretchAhead = errors.New("a subscription can start further on")

// noteStretch spares the next start a long search. If it cannot, that start only takes longer.
func (s *Store) noteStretch(ctx context.Context, found searched) {
	if !s.readOnly && s.setMetadata(ctx, searchNotes, "$maxCount", 1) == nil {
		_, _ = s.appendOwn(ctx, searchNotes, client.Any{}, client.EventData{EventType: "EndFound", Metadata: found.encode()})
	}
}

// stretchAfter returns the end of a long stretch that is known to follow an event.
func (s *Store) stretchAfter(event events.Position) (end events.Position, found bool) {
	if known := s.searched.Load(); known != nil && known.Last == event {
		return known.From, known.From.Major > event.Major+longStretch
	}
	return end, false
}

// startPastStretch is startAfter, but spares the server a long stretch, which it would filter before any new event.
func (s *Store) startPastStretch(ctx context.Context, after events.Position) (client.AllPosition, error) {
	if end, found := s.stretchAfter(after); found {
		// Its end being in the log shows that all before it is too.
		if start, err := s.locate(ctx, end); err == nil {
			s.whole.removeAll() // The stretch may have changes to the metadata of our streams.
			s.truncations.Add(1)
			return start, nil
		}
	}
	return s.startAfter(ctx, after)
}
