package rowlog

import (
	"context"
	"errors"
	"sync"
	"time"

	"flashsale/events"
)

// ErrReadOnly refuses a change to a log that was opened for reading.
var ErrReadOnly = errors.New("the event log is open for reading only")

var errClosed = errors.New("the event log is closed")

// Options say how a Table is used.
type Options struct {
	ReadOnly bool
	// Poll is how often followers look for other processes' appends. It is zero if there can be none.
	Poll time.Duration
}

// Log is an events.Store on a Table.
type Log struct {
	table   Table
	options Options
	tail    *tail

	committer committer
	// encoder and outcomes belong to the committer's goroutine.
	encoder  encoder
	outcomes []error

	life  context.Context
	close func() error
}

// New starts a Log, which owns table from then on.
func New(table Table, options Options) *Log {
	life, stop := context.WithCancel(context.Background())
	l := &Log{table: table, options: options, tail: newTail(options.Poll), life: life}
	l.committer.write, l.committer.confirm = l.commit, l.findResent
	l.committer.start(life)
	l.close = sync.OnceValue(func() error {
		stop()
		l.committer.running.Wait()
		return table.Close()
	})
	return l
}

// Head implements events.Store.
func (l *Log) Head(ctx context.Context, stream events.Stream) (events.Ref, error) {
	head, err := l.table.Head(ctx, stream.String())
	return events.Ref{Stream: stream, Revision: head}, err
}

// Last implements events.Store.
func (l *Log) Last(ctx context.Context) (events.Position, error) {
	return l.table.Last(ctx)
}

// Shared implements events.Store.
func (l *Log) Shared() bool {
	return l.options.Poll > 0
}

// Close ends the calls in progress with an error and releases the database.
func (l *Log) Close() error {
	return l.close()
}
