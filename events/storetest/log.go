package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/wait"
)

// checkTimeout is what a slow machine may need for any one check.
const checkTimeout = 2 * time.Minute

// Log is a store under test. Its methods fail the test on any error.
type Log struct {
	Store events.Store

	t     *testing.T
	ctx   context.Context
	sale  string
	start events.Position
}

// On wraps a store, and closes it when the test ends.
func On(t *testing.T, store events.Store) *Log {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), checkTimeout)
	t.Cleanup(func() {
		cancel()
		require.NoError(t, store.Close())
	})
	l := &Log{Store: store, t: t, ctx: ctx, sale: "t" + rand.Text()}
	l.start = l.Last()
	return l
}

// Stream is a stream that only this Log uses.
func (l *Log) Stream(n int) events.Stream {
	return events.SegmentStream(l.sale, n)
}

// Append adds a batch at the stream's head, and returns it.
func (l *Log) Append(stream events.Stream, batch []events.Event) []events.Event {
	l.t.Helper()
	require.NoError(l.t, events.Commit(l.ctx, l.Store, stream, l.Head(stream), batch, events.Guard{}))
	return batch
}

// Head is the stream's last revision.
func (l *Log) Head(stream events.Stream) events.Revision {
	l.t.Helper()
	head, err := l.Store.Head(l.ctx, stream)
	require.NoError(l.t, err)
	return head.Revision
}

// Last is the position of the log's last event.
func (l *Log) Last() events.Position {
	l.t.Helper()
	last, err := l.Store.Last(l.ctx)
	require.NoError(l.t, err)
	return last
}

// Read returns a stream's events from a revision on.
func (l *Log) Read(stream events.Stream, from events.Revision) []events.Recorded {
	l.t.Helper()
	return l.All(l.Store.ReadStream(l.ctx, stream, from))
}

// After returns the events from a position to the end of the log.
func (l *Log) After(position events.Position) []events.Recorded {
	l.t.Helper()
	return l.All(events.ReadAll(l.ctx, l.Store, position))
}

// All returns the events of a read.
func (l *Log) All(pages events.Pages) []events.Recorded {
	l.t.Helper()
	read, err := Collect(pages)
	require.NoError(l.t, err)
	return read
}

// Follow starts a follower. The function that it returns waits until that has seen count events, and returns them.
func (l *Log) Follow(after events.Position, count int) func() []events.Recorded {
	return l.followWith(after, count, func() {})
}

func (l *Log) followWith(after events.Position, count int, onPage func()) func() []events.Recorded {
	var read []events.Recorded
	ended := make(chan error, 1)
	go func() {
		var err error
		read, err = collect(l.Store.Follow(l.ctx, after), count, onPage)
		ended <- err
	}()
	return func() []events.Recorded {
		l.t.Helper()
		err := <-ended
		require.NoError(l.t, err, "the follower saw %d of %d events", len(read), count)
		require.GreaterOrEqual(l.t, len(read), count, "the follower ended without an error")
		return read
	}
}

// Resuming follows a log from its start, and goes on after each transient error.
func Resuming(ctx context.Context, store events.Store) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for after := (events.Position{}); wait.For(ctx, 20*time.Millisecond); {
			for page, err := range store.Follow(ctx, after) {
				if errors.Is(err, events.ErrUnreadable) || errors.Is(err, events.ErrForeignPosition) {
					yield(nil, err)
					return
				}
				if err != nil {
					break
				}
				if after = page[len(page)-1].Position; !yield(page, nil) {
					return
				}
			}
		}
		yield(nil, ctx.Err())
	}
}

// Collect returns the events of a read, and the error that ended it.
func Collect(pages events.Pages) ([]events.Recorded, error) {
	return collect(pages, math.MaxInt, func() {})
}

// Drain reads to the end, calls onPage after each page, and returns the error that ended the read.
func Drain(pages events.Pages, onPage func()) error {
	for _, err := range pages {
		if err != nil {
			return err
		}
		onPage()
	}
	return nil
}

// FirstError is the error of a read that fails before its first page, or nil.
func FirstError(pages events.Pages) error {
	_, err := collect(pages, 1, func() {})
	return err
}

// collect leaves the read once it has count events.
func collect(pages events.Pages, count int, onPage func()) (read []events.Recorded, _ error) {
	for page, err := range pages {
		if err != nil {
			return read, err
		}
		if len(page) == 0 {
			return read, errors.New("the store yielded an empty page")
		}
		onPage()
		if read = append(read, page...); len(read) >= count {
			break
		}
	}
	return read, nil
}
