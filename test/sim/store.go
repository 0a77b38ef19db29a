package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"flashsale/events"
)

var errStore = errors.New("the simulated store failed")

// store is the event log. Its methods take effect at once; an activation puts time and faults around them.
type store struct {
	w       *world
	streams map[events.Stream][]events.Recorded
	log     []events.Recorded
	// appendEnds has the length of the log after each append.
	appendEnds []int
	// creation counts the appends that the sale's creation took, once it is whole.
	creation int
	// losses counts the times that it has gone back in time. It hides them, as a managed server may.
	losses int
	// purgeLostAt is when it last lost a SalePurged.
	purgeLostAt time.Time
	// checkpoint is the agenda's, and outlasts a loss of the log.
	checkpoint []byte
	// seed is the draw's. It is written before the sale's first event, and so outlasts a loss too.
	seed []byte
	// removed has how many of a stream's first events a purge has taken.
	removed map[events.Stream]events.Revision
}

func newStore(w *world) *store {
	return &store{w: w, streams: map[events.Stream][]events.Recorded{}, removed: map[events.Stream]events.Revision{}}
}

func (s *store) head(stream events.Stream) events.Revision {
	return events.Revision(len(s.streams[stream]) - 1)
}

func (s *store) append(stream events.Stream, expected events.Revision, batch []events.Event, guard events.Guard) error {
	if err := events.CheckAppend(batch); err != nil {
		s.w.violate("%s: %v", stream, err)
	}
	if expected != s.head(stream) {
		if expected < s.head(stream) && s.streams[stream][expected+1].ID == batch[0].ID {
			return nil
		}
		s.w.count("append refused by the fence")
		return events.ErrConflict
	}
	if guard.After != uuid.Nil && !s.has(events.Ref{Stream: stream, Revision: expected, ID: guard.After}) ||
		slices.ContainsFunc(guard.Needs, func(need events.Ref) bool { return !s.has(need) }) {
		s.w.count("append refused by its guard")
		return fmt.Errorf("%w: its guard does not hold", events.ErrConflict)
	}
	for _, e := range batch {
		position := events.Position{Major: uint64(len(s.log) + 1), Event: e.ID}
		recorded := events.Recorded{Event: e, Stream: stream, Revision: s.head(stream) + 1, Position: position}
		s.streams[stream], s.log = append(s.streams[stream], recorded), append(s.log, recorded)
		_, _ = s.w.digest.Write(e.ID[:])
		s.w.note("%s %d %s %v", stream, recorded.Revision, e.Type(), e.Payload)
		s.w.checkRecovery(&recorded)
		s.w.ledger.enter(&recorded)
		s.w.checkSeed(&recorded)
		s.w.ledger.checkFailedRetake(e)
		s.w.ledger.checkSender(e.Payload)
		s.w.ledger.checkPrecondition(e.Payload)
		s.w.finality.check(stream, e)
		s.w.countEvent(e)
		s.w.restockBehind(e)
	}
	s.w.ledger.endAppend()
	if s.appendEnds = append(s.appendEnds, len(s.log)); s.creation == 0 && s.w.ledger.terms != nil {
		s.creation = len(s.appendEnds)
	}
	s.w.crashInList(batch[len(batch)-1])
	return nil
}

func (s *store) has(ref events.Ref) bool {
	return ref.Revision <= s.head(ref.Stream) && s.streams[ref.Stream][ref.Revision].ID == ref.ID
}

// loseSuffix is the promotion of a standby that lacks the last few appends. A creation that is whole stays.
func (s *store) loseSuffix() {
	if len(s.appendEnds) < 2 {
		return
	}
	s.keepAppends(len(s.appendEnds) - 1 - s.w.random.IntN(4))
}

// keepAppends cuts the log after so many.
func (s *store) keepAppends(count int) {
	s.appendEnds = s.appendEnds[:max(1, s.creation, count)]
	s.log, s.streams = slices.Clone(s.log[:s.appendEnds[len(s.appendEnds)-1]]), map[events.Stream][]events.Recorded{}
	s.losses++
	clear(s.w.finality.settledBefore)
	s.w.note("the log now ends at event %d", len(s.log))
	if s.w.ledger.purgedAt > len(s.log) {
		s.w.count("the log loses a purge")
		s.purgeLostAt = s.w.now
	}
	*s.w.ledger = *newLedger(s.w)
	for i, e := range s.log {
		s.streams[e.Stream] = append(s.streams[e.Stream], e)
		if s.w.ledger.enter(&s.log[i]); slices.Contains(s.appendEnds, i+1) {
			s.w.ledger.endAppend()
		}
	}
	for _, n := range s.w.nodes {
		n.restoreAgenda()
	}
}

// ReadStream implements events.StreamReader.
func (s *store) ReadStream(_ context.Context, stream events.Stream, from events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		switch first := max(from, s.removed[stream]); {
		case s.w.strikes(failRead):
			yield(nil, errStore)
		case s.w.strikes(hideEvents):
			yield(nil, errHidden)
		case stream.Kind == events.KindSegment && from < first:
			yield(nil, events.ErrPurged)
		case first <= s.head(stream):
			yield(s.streams[stream][first:], nil)
		}
	}
}

// appendInTime is an append as a node sees it. alive tells whether that node still runs.
func (s *store) appendInTime(stream events.Stream, expected events.Revision, batch []events.Event, guard events.Guard, alive func() bool, done func(error)) {
	w, losses := s.w, s.losses
	land := func() error {
		if !w.conditions.shared && !alive() {
			return errStore // An embedded store dies with its node.
		}
		if s.losses != losses {
			return errStore // It went to the former primary.
		}
		return s.append(stream, expected, batch, guard)
	}
	w.after(w.latency(), func() {
		err := errStore
		switch {
		case w.strikes(failAppend):
		case w.strikes(rejectAppend):
			err = events.ErrBadAppend
		case w.strikes(hideEvents):
			err = errHidden
		case w.strikes(delayAppend):
			w.after(w.upTo(time.Second), func() { _ = land() })
		case w.strikes(hideAppend):
			_ = land()
		default:
			err = land()
		}
		if w.strikes(loseSuffix) {
			s.loseSuffix()
		}
		w.after(w.latency(), func() { done(err) })
	})
}
