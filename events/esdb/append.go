package esdb

import (
	"context"
	"errors"
	"fmt"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// submission is an append on its way.
type submission struct {
	events.Append
	store *Store
	write write
	// leader and drops are those under which it was last checked and sent. leader is nil before that.
	leader *leader
	drops  uint64
	// after is the revision that the server is told to expect.
	after events.Revision
	// inDoubt is set once an attempt has ended without an answer.
	inDoubt bool
}

// Submit implements events.Store. Nearly every append goes straight onto the leader's call. Only one that must wait,
// for a read or for a leader, gets a goroutine.
func (s *Store) Submit(appends []events.Append) {
	now := time.Now()
	for _, a := range appends {
		err := events.CheckAppend(a.Events)
		var encoded []client.EventData
		if err == nil {
			encoded, err = encode(a.Stream, a.Events)
		}
		if err != nil {
			a.Done(err)
			continue
		}
		u := &submission{Append: a, store: s, after: a.Expected}
		u.write = write{stream: a.Stream.String(), expected: expecting(a.Expected), events: encoded, began: now, done: u.answered}
		u.leader = s.pool.leader.Load()
		u.drops = s.drops.Load()
		if u.leader == nil || !s.needsNoCheck(&u.Append, u.drops) || !u.leader.appends.add(u.write) {
			go u.checkAndSend()
		}
	}
}

// answered takes the outcome of an append that was sent at once.
func (u *submission) answered(last events.Revision, err error) {
	p := u.store.pool
	if u.inDoubt = !answered(err); u.inDoubt {
		p.forgetIfAtFault(u.leader, err)
	}
	if u.inDoubt && time.Since(u.write.began) < p.appendDeadline {
		go u.checkAndSend()
		return
	}
	u.Done(u.outcome(last, err))
}

// checkAndSend checks the append afresh for each leader that it is sent to, since a restored log comes with a new
// connection. The server recognises a resend by its event ids.
func (u *submission) checkAndSend() {
	s := u.store
	ctx, cancel := context.WithDeadline(context.Background(), u.write.began.Add(s.pool.appendDeadline))
	defer cancel()
	var refusal error
	last, err := repeat(ctx, s.pool, func(ctx context.Context, l *leader) (events.Revision, error) {
		u.leader, u.drops = l, s.drops.Load()
		if u.after, refusal = s.check(ctx, &u.Append, u.drops); refusal != nil {
			return events.NoStream, nil //nolint:nilerr // A refusal ends the attempts, and is reported below.
		}
		u.write.expected = expecting(u.after)
		last, err := s.pool.sendTo(ctx, l, u.write)
		u.inDoubt = u.inDoubt || !answered(err)
		return last, err
	})
	if refusal != nil {
		u.Done(refusal)
		return
	}
	u.Done(u.outcome(last, err))
}

func (u *submission) outcome(last events.Revision, err error) error {
	s := u.store
	switch {
	case errors.Is(err, events.ErrConflict):
		return err
	case errors.Is(err, errStreamDeleted):
		return s.lost(u.Stream)
	case invalid(err) && !u.inDoubt:
		return fmt.Errorf("%w: %w", events.ErrBadAppend, s.failed("append to", err))
	case err != nil:
		return s.failed("append to", toWrite.explain(u.write.stream, err))
	case last != u.after+events.Revision(len(u.Events)):
		return s.lost(u.Stream) // It was written and deleted since the check, and its numbering goes on.
	}
	s.noteAppended(&u.Append, u.drops)
	return nil
}

// send appends events that need no check, and returns the revision of the last. It fails with events.ErrConflict unless
// the stream is as expected.
func (s *Store) send(ctx context.Context, name string, expected client.ExpectedRevision, batch ...client.EventData) (events.Revision, error) {
	last, err := repeat(ctx, s.pool, func(ctx context.Context, l *leader) (events.Revision, error) {
		return s.pool.sendTo(ctx, l, write{stream: name, expected: expected, events: batch})
	})
	if err != nil && !errors.Is(err, events.ErrConflict) {
		err = s.failed("append to", toWrite.explain(name, err))
	}
	return last, err
}

// sendTo waits for a write's outcome, or for the end of ctx.
func (p *pool) sendTo(ctx context.Context, l *leader, w write) (events.Revision, error) {
	var last events.Revision
	ended := make(chan error, 1)
	w.began, w.done = time.Now(), func(revision events.Revision, err error) {
		if last = revision; !answered(err) {
			p.forgetIfAtFault(l, err)
		}
		ended <- err
	}
	if !l.appends.add(w) {
		return events.NoStream, errLeaderLeft
	}
	select {
	case err := <-ended:
		return last, err
	case <-ctx.Done():
		return events.NoStream, context.Cause(ctx)
	}
}

func expecting(revision events.Revision) client.ExpectedRevision {
	if revision == events.NoStream {
		return client.NoStream{}
	}
	return client.Revision(uint64(revision))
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
