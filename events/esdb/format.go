package esdb

import (
	"context"
	"errors"
	"slices"

	"flashsale/events"
)

// formatStream is the format stream as the log has it. No other name can stand in for it, so foreign events there are
// passed over, and the log's revisions count only its own.
type formatStream struct {
	own []events.Recorded
	// stored has the server's revision of each of them, and head that of the stream's last event, foreign or not.
	stored []events.Revision
	head   events.Revision
}

func (s *Store) readFormat(ctx context.Context) (formatStream, error) {
	f := formatStream{head: events.NoStream}
	for {
		page, _, err := s.readPage(ctx, "", events.FormatStream(), forwardsFrom(f.head+1), pageSize)
		if err != nil {
			return f, err
		}
		for _, stored := range page {
			if f.head++; events.Revision(stored.EventNumber) != f.head {
				return f, s.lost(events.FormatStream())
			}
			switch e, err := decode(stored); {
			case err == nil:
				e.Revision = events.Revision(len(f.own))
				f.own, f.stored = append(f.own, e), append(f.stored, f.head)
			case !errors.Is(err, errForeign):
				return f, err
			}
		}
		if f.head == events.NoStream {
			return f, s.checkWhole(ctx, events.FormatStream())
		}
		if len(page) < pageSize {
			return f, nil
		}
	}
}

// from is the events from a revision on.
func (f formatStream) from(revision events.Revision) []events.Recorded {
	return f.own[min(max(revision, 0), events.Revision(len(f.own))):]
}

// storedExpectation is the server's revision that an append to the format stream must expect.
func (s *Store) storedExpectation(ctx context.Context, expected events.Revision, first events.Event) (events.Revision, error) {
	f, err := s.readFormat(ctx)
	switch later := f.from(expected + 1); {
	case err != nil:
		return expected, err
	case int(expected) == len(f.own)-1:
		return f.head, nil
	case len(later) > 0 && later[0].ID == first.ID: // It is a resend, which the server will recognise.
		return f.stored[expected+1] - 1, nil
	}
	return expected, events.ErrConflict
}

// renumber gives an event of the format stream, read from $all, its revision in the log.
func (s *Store) renumber(ctx context.Context, e *events.Recorded) error {
	if e.Revision == 0 {
		return nil
	}
	f, err := s.readFormat(ctx)
	if i := slices.Index(f.stored, e.Revision); i >= 0 {
		e.Revision = events.Revision(i)
	} else if !errors.Is(err, events.ErrEventsLost) {
		return err
	}
	return nil
}
