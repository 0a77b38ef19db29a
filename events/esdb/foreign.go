package esdb

import (
	"context"
	"fmt"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// Every append expects a revision, so no event of a sale ever comes after a foreign one in its stream. A sale's stream
// that begins with one is somebody else's, and reads as empty. Anywhere else it ends the sale.

// damageError is events.ErrEventsLost in other words.
type damageError string

func (e damageError) Error() string      { return string(e) }
func (damageError) Is(target error) bool { return target == events.ErrEventsLost }

func intrusion(stored *client.RecordedEvent) error {
	return damageError(fmt.Sprintf("flashsale did not write event %d of %s in EventStoreDB, of the type %q, so the sale cannot use that stream",
		stored.EventNumber, stored.StreamID, stored.EventType))
}

// streamEnd is how a stream ends. Either event may be nil.
type streamEnd struct {
	// last is the log's last event in it.
	last *client.RecordedEvent
	// foreign is the first of the foreign events after that.
	foreign *client.RecordedEvent
	// followed is set if any event, blank or foreign, comes after last.
	followed bool
}

func (s *Store) readEnd(ctx context.Context, stream events.Stream) (end streamEnd, err error) {
	for page, err := range s.readBackwards(ctx, stream.String()) {
		if err != nil {
			return end, s.failedOn(stream, err)
		}
		for _, stored := range page {
			if inLog(stored) {
				end.last = stored
				return end, nil
			}
			if end.followed = true; isBlank(stored) {
				continue
			}
			if end.foreign == nil { // Another application's stream may be long.
				if end.foreign, err = s.foreignStart(ctx, stream); err != nil || end.foreign != nil {
					return end, err
				}
			}
			end.foreign = stored
		}
	}
	return end, nil
}

// foreignStart is a stream's first event, if that is foreign.
func (s *Store) foreignStart(ctx context.Context, stream events.Stream) (*client.RecordedEvent, error) {
	first, _, err := s.readPage(ctx, "", stream, oldest, 1)
	if len(first) == 0 || !isForeign(first[0]) {
		return nil, err
	}
	return first[0], nil
}

// checkUnused fails if somebody else has begun a stream that a new sale would use, even if they have deleted it since.
func (s *Store) checkUnused(ctx context.Context, stream events.Stream) error {
	switch first, err := s.foreignStart(ctx, stream); {
	case err != nil:
		return err
	case first != nil:
		return damageError(fmt.Sprintf("another application has the stream %s in EventStoreDB", stream))
	case stream.Kind == events.KindSegment: // The append checks its own stream anyway.
		return s.checkWhole(ctx, stream)
	}
	return nil
}

// noteForeign takes a foreign event from a subscription. One in a segment shows at that segment's next append, but the
// segments do not append to their sale's stream.
func (s *Store) noteForeign(stored *client.RecordedEvent) {
	if stream, err := events.ParseStream(stored.StreamID); err == nil && stream.Kind == events.KindSale && stored.EventNumber > 0 {
		s.intruded.Update(stream.Sale, func(bool, bool) bool { return true })
	}
}

// checkIntruded fails while a foreign event is in a sale's stream, which a restore may have put right.
func (s *Store) checkIntruded(ctx context.Context, sale string) error {
	_, err := s.Head(ctx, events.SaleStream(sale))
	if err == nil {
		s.intruded.Update(sale, func(bool, bool) bool { return false })
	}
	return err
}
