package esdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"

	"flashsale/events"
)

// lastAppended is the last event that this store appended to a stream. It spares nearly every guard a read. It holds
// only while no subscription has dropped since the append began, because a restore of the log drops them all.
type lastAppended struct {
	id    uuid.UUID
	drops uint64
}

// Submit implements events.Store.
func (s *Store) Submit(appends []events.Append) {
	for _, a := range appends {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), events.AppendTimeout)
			defer cancel()
			a.Done(s.guardedAppend(ctx, a.Stream, a.Expected, a.Events, a.Guard))
		}()
	}
}

// The server has no transactions, so the guard is read just before.
func (s *Store) guardedAppend(ctx context.Context, stream events.Stream, expected events.Revision, batch []events.Event, guard events.Guard) error {
	drops := s.drops.Load()
	known, _ := s.appended.Get(stream)
	needs := guard.Needs
	if guard.After != uuid.Nil && known != (lastAppended{guard.After, drops}) {
		needs = append([]events.Ref{{Stream: stream, Revision: expected, ID: guard.After}}, needs...)
	}
	for _, need := range needs {
		if err := s.requireEvent(ctx, need); err != nil {
			return err
		}
	}
	err := s.append(ctx, stream, expected, batch)
	if err == nil {
		s.appended.Update(stream, func(lastAppended, bool) lastAppended { return lastAppended{batch[len(batch)-1].ID, drops} })
	}
	return err
}

func (s *Store) requireEvent(ctx context.Context, need events.Ref) error {
	found, _, err := s.readPage(ctx, "", need.Stream, forwardsFrom(need.Revision), 1)
	if err != nil || len(found) > 0 && found[0].EventID == need.ID {
		return err
	}
	if err := s.checkWhole(ctx, need.Stream); err != nil && !errors.Is(err, events.ErrPurged) {
		return err
	}
	return events.ErrConflict
}

// Import implements events.Store. It appends one run after the other, since nothing else keeps the order between streams.
func (s *Store) Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error) {
	for _, run := range runs {
		if err := events.Commit(ctx, s, run[0].Stream, run[0].Revision-1, events.Batch(run), events.Guard{}); err != nil {
			return after, err
		}
	}
	return s.Last(ctx)
}

// append relies on the server to recognise a resend by its event ids.
func (s *Store) append(ctx context.Context, stream events.Stream, expected events.Revision, batch []events.Event) error {
	if err := events.CheckAppend(batch); err != nil {
		return err
	}
	encoded, err := encode(stream, batch)
	if err != nil {
		return err
	}
	if stream.Kind == events.KindFormat {
		if expected, err = s.storedExpectation(ctx, expected, batch[0]); err != nil {
			return err
		}
	}
	// A soft-deleted stream passes for a new one.
	if expected == events.NoStream || !s.whole.has(stream) {
		if err := s.checkWhole(ctx, stream); errors.Is(err, events.ErrPurged) {
			return events.ErrConflict
		} else if err != nil {
			return err
		}
	}
	result, err := s.send(ctx, stream.String(), expecting(expected), encoded)
	if errors.Is(err, io.EOF) {
		if rejection := s.findRejection(ctx, stream, encoded); rejection != nil {
			err = rejection
		}
	}
	switch {
	case hasCode(err, client.ErrorCodeWrongExpectedVersion):
		return events.ErrConflict
	case hasCode(err, client.ErrorCodeStreamDeleted):
		return s.lost(stream)
	case invalid(err):
		return fmt.Errorf("%w: %w", events.ErrBadAppend, s.failed("append to", err))
	case err != nil:
		return s.failed("append to", err)
	case events.Revision(result.NextExpectedVersion) != expected+events.Revision(len(batch)):
		return s.lost(stream) // It was written and deleted since the check, and its numbering goes on.
	}
	return nil
}

func expecting(revision events.Revision) client.ExpectedRevision {
	if revision == events.NoStream {
		return client.NoStream{}
	}
	return client.Revision(uint64(revision))
}

func (s *Store) send(ctx context.Context, name string, expected client.ExpectedRevision, batch []client.EventData) (*client.WriteResult, error) {
	return call(ctx, s.pool, func(ctx context.Context, c *client.Client) (*client.WriteResult, error) {
		return c.AppendToStream(ctx, name, client.AppendToStreamOptions{ExpectedRevision: expected}, batch...)
	})
}

// findRejection learns whether an append that the server broke off was invalid. The client loses an answer that comes
// while it is still sending, so this bisects for a part of the batch that ends at the offending event. The parts
// expect a revision that no stream has, and so write nothing.
func (s *Store) findRejection(ctx context.Context, stream events.Stream, batch []client.EventData) error {
	const impossible = math.MaxInt64 / 2
	for valid, brokenOff := 0, len(batch); brokenOff-valid > 1; {
		middle := (valid + brokenOff) / 2
		switch _, err := s.send(ctx, stream.String(), expecting(impossible), batch[:middle]); {
		case invalid(err):
			return err
		case errors.Is(err, io.EOF):
			brokenOff = middle
		case hasCode(err, client.ErrorCodeWrongExpectedVersion):
			valid = middle
		default:
			return nil
		}
	}
	return nil
}
