package esdb

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// lastAppended is the last event that this store appended to a stream. It spares nearly every guard a read. It holds
// only while the count of drops is the one from before the append, because a restore of the log drops every connection.
type lastAppended struct {
	id    uuid.UUID
	drops uint64
}

// needsNoCheck reports whether check would read nothing. It does not block.
func (s *Store) needsNoCheck(a *events.Append, drops uint64) bool {
	return a.Stream.Kind != events.KindFormat && len(a.Guard.Needs) == 0 && s.followsOwnEvent(a, drops) && s.knownWhole(a) && !s.saleInDoubt(a)
}

// check makes the reads that an append needs, and returns the revision that the server must expect. The server has no
// transactions, so the reads come just before the append.
func (s *Store) check(ctx context.Context, a *events.Append, drops uint64) (events.Revision, error) {
	if err := s.checkStreams(ctx, a, drops); err != nil || a.Stream.Kind != events.KindFormat {
		return a.Expected, err
	}
	return s.storedExpectation(ctx, a.Expected, a.Events[0])
}

// checkStreams makes its reads together, so that they cost the append one round trip.
func (s *Store) checkStreams(ctx context.Context, a *events.Append, drops uint64) error {
	var checks []func() error
	if created, ok := a.Events[0].Payload.(*pb.SaleCreated); ok && a.Expected == events.NoStream {
		for _, stream := range events.StreamsOf(a.Stream.Sale, int(created.GetTerms().GetSegments())) {
			checks = append(checks, func() error { return s.checkUnused(ctx, stream) })
		}
	}
	if s.saleInDoubt(a) {
		checks = append(checks, func() error { return s.checkIntruded(ctx, a.Stream.Sale) })
	}
	needs := a.Guard.Needs
	if !s.followsOwnEvent(a, drops) {
		needs = append([]events.Ref{{Stream: a.Stream, Revision: a.Expected, ID: a.Guard.After}}, needs...)
	}
	for _, need := range needs {
		checks = append(checks, func() error { return s.requireEvent(ctx, need) })
	}
	if !s.knownWhole(a) {
		checks = append(checks, func() error { return s.checkWhole(ctx, a.Stream) })
	}
	err := together(checks)
	if errors.Is(err, events.ErrPurged) {
		return events.ErrConflict
	}
	return err
}

// together runs checks side by side, and returns the error of the first in the list that has failed.
func together(checks []func() error) error {
	const atOnce = 16
	failures := make([]error, len(checks))
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, check := range checks {
		if i == len(checks)-1 {
			failures[i] = check()
			break
		}
		running.Go(func() error {
			failures[i] = check()
			return nil
		})
	}
	_ = running.Wait()
	return cmp.Or(failures...)
}

// saleInDoubt is true of an append to a segment, once a subscription has brought a foreign event in its sale's stream.
func (s *Store) saleInDoubt(a *events.Append) bool {
	intruded, _ := s.intruded.Get(a.Stream.Sale)
	return intruded && a.Stream.Kind == events.KindSegment
}

// followsOwnEvent is also true if the guard names no event to follow.
func (s *Store) followsOwnEvent(a *events.Append, drops uint64) bool {
	known, _ := s.appended.Get(a.Stream)
	return a.Guard.After == uuid.Nil || known == lastAppended{a.Guard.After, drops}
}

// knownWhole is never true of a new stream, since a soft-deleted stream passes for one.
func (s *Store) knownWhole(a *events.Append) bool {
	return a.Expected != events.NoStream && s.whole.has(a.Stream)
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

// noteAppended takes an append that has succeeded, and the count of drops from before it was checked.
func (s *Store) noteAppended(a *events.Append, drops uint64) {
	s.appended.Update(a.Stream, func(lastAppended, bool) lastAppended { return lastAppended{a.Events[len(a.Events)-1].ID, drops} })
}
