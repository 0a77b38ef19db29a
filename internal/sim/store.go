package sim

import (
	"context"
	"errors"
	"time"

	"flashsale/events"
)

var errStore = errors.New("the simulated store failed")

// store is the event log. Its methods take effect at once; an activation puts time and faults around them.
type store struct {
	w       *world
	streams map[events.Stream][]events.Recorded
	log     []events.Recorded
}

func newStore(w *world) *store {
	return &store{w: w, streams: map[events.Stream][]events.Recorded{}}
}

func (s *store) head(stream events.Stream) events.Revision {
	return events.Revision(len(s.streams[stream]) - 1)
}

func (s *store) append(stream events.Stream, expected events.Revision, batch []events.Event) error {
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
	for _, e := range batch {
		position := events.Position{Major: uint64(len(s.log) + 1), Event: e.ID}
		recorded := events.Recorded{Event: e, Stream: stream, Revision: s.head(stream) + 1, Position: position}
		s.streams[stream], s.log = append(s.streams[stream], recorded), append(s.log, recorded)
		_, _ = s.w.digest.Write(e.ID[:])
		s.w.note("%s %d %s %v", stream, recorded.Revision, e.Type(), e.Payload)
		s.w.ledger.enter(&recorded)
	}
	return nil
}

// ReadStream implements events.StreamReader.
func (s *store) ReadStream(_ context.Context, stream events.Stream, from events.Revision, visit events.Visitor) error {
	if s.w.strikes(failRead) {
		return errStore
	}
	if from > s.head(stream) {
		return nil
	}
	return visit(s.streams[stream][from:])
}

// appendInTime is an append as a node sees it. alive tells whether that node still runs.
func (s *store) appendInTime(stream events.Stream, expected events.Revision, batch []events.Event, alive func() bool, done func(error)) {
	w := s.w
	land := func() error {
		if !w.weather.shared && !alive() {
			return errStore // An embedded store dies with its node.
		}
		return s.append(stream, expected, batch)
	}
	w.after(w.latency(), func() {
		err := errStore
		switch {
		case w.strikes(failAppend):
		case w.strikes(delayAppend):
			w.after(w.upTo(time.Second), func() { _ = land() })
		case w.strikes(hideAppend):
			_ = land()
		default:
			err = land()
		}
		w.after(w.latency(), func() { done(err) })
	})
}
