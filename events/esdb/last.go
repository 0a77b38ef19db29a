package esdb

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// searched is what Last found: when $all ended at From, the log ended at Last. From is zero if that may not last.
type searched struct {
	From events.Position `json:"from"`
	Last events.Position `json:"last"`
}

// encode makes the metadata of a checkpoint, which spares a search all the checkpoints before it.
func (found searched) encode() []byte {
	encoded, _ := json.Marshal(found) // It has only numbers and ids.
	return encoded
}

// Last implements events.Store.
func (s *Store) Last(ctx context.Context) (events.Position, error) {
	found, err := s.searchLast(ctx)
	return found.Last, err
}

// searchLast reads $all backwards, since the client cannot filter a read. It stops where the previous search began.
// That position is known by its event's id too, so a log that was wiped or restored since is searched afresh.
func (s *Store) searchLast(ctx context.Context) (searched, error) {
	previous := s.searched.Load()
	var from events.Position
	var noted searched
	// A scavenge removes the last event of a stream only after a tombstone, so what lies behind one is not remembered.
	var passedTombstone bool
	found := func(last events.Position) (searched, error) {
		if passedTombstone {
			return searched{Last: last}, nil
		}
		s.searched.Store(&searched{from, last})
		return searched{from, last}, nil
	}
	options := client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}
	for count := 1; ; count = min(8*count, pageSize) {
		page, err := s.readAll(ctx, options, count)
		if err != nil {
			return searched{}, s.failed("read from", err)
		}
		if from.IsZero() && len(page) > 0 {
			from = positionOf(page[0])
		}
		for _, stored := range page {
			switch ours := hasOurPrefix(stored.StreamID); {
			case ours && stored.EventType == tombstoneType:
				previous, noted, passedTombstone = nil, searched{}, true
			case inLog(stored):
				return found(positionOf(stored))
			case previous != nil && positionOf(stored) == previous.From:
				return found(previous.Last)
			case positionOf(stored).Compare(noted.From) <= 0 && !noted.From.IsZero():
				return found(noted.Last)
			case noted.From.IsZero() && !passedTombstone && strings.HasPrefix(stored.StreamID, checkpointPrefix):
				if noted, err = s.searchNotedIn(ctx, stored); err != nil {
					return searched{}, err
				}
			}
		}
		if len(page) < count {
			return found(events.Position{})
		}
		options.From = page[count-1].Position // A backward read leaves out the event that it starts at.
	}
}

// searchNotedIn is zero unless a checkpoint tells of this very log. A tool may have copied it from another.
func (s *Store) searchNotedIn(ctx context.Context, checkpoint *client.RecordedEvent) (noted searched, err error) {
	if json.Unmarshal(checkpoint.UserMetadata, &noted) != nil {
		return searched{}, nil //nolint:nilerr // The search goes on without it.
	}
	if !noted.Last.IsZero() {
		if _, err = s.locate(ctx, noted.Last); errors.Is(err, events.ErrForeignPosition) {
			return searched{}, nil
		}
	}
	return noted, err
}

func hasOurPrefix(name string) bool {
	return slices.ContainsFunc(ourStreams, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
