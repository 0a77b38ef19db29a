package rowlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"flashsale/events"
	"flashsale/events/codec"
)

// writeBytes is about the most that one write carries. It also bounds the buffer that the encoder keeps.
const writeBytes = 4 << 20

// errNotWritten is the outcome of an append whose stream or guard was not as it expected.
var errNotWritten = errors.New("the append was not written")

// Append is a row on its way into a Table. Its memory is used again after the commit.
type Append struct {
	Stream   string
	Expected events.Revision
	Data     []byte
	// Guard is set only for a Table that checks it.
	Guard   events.Guard
	Written bool

	events []events.Recorded
	// outcome is where a commit's error for it goes.
	outcome *error
}

// Count is the number of its events.
func (a *Append) Count() int64 {
	return int64(len(a.events))
}

// LastID is the id of its last event.
func (a *Append) LastID() []byte {
	return a.events[len(a.events)-1].ID[:]
}

// encoder turns a group of appends into rows, in buffers that it keeps.
type encoder struct {
	data  []byte
	rows  []Append
	group []*Append
	// recorded is new for each group, since the tail keeps it.
	recorded []events.Recorded
}

func (e *encoder) begin(appends, count int) {
	e.dropRows()
	e.rows, e.recorded = slices.Grow(e.rows, appends), make([]events.Recorded, 0, count)
}

func (e *encoder) dropRows() {
	clear(e.rows)
	e.data, e.rows, e.group = e.data[:0], e.rows[:0], e.group[:0]
}

// add survives a panic, which on the committer's goroutine would end the process for one actor's event.
func (e *encoder) add(a *events.Append, outcome *error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: its encoding panicked: %v", events.ErrBadAppend, cause)
		}
	}()
	if err := events.CheckAppend(a.Events); err != nil {
		return err
	}
	if !a.Stream.Valid() {
		return fmt.Errorf("%w: no reader would know the stream %q", events.ErrBadAppend, a.Stream)
	}
	data, err := codec.AppendBinary(e.data, a.Events)
	if err != nil {
		return fmt.Errorf("%w: %w", events.ErrBadAppend, err)
	}
	first := len(e.recorded)
	for i := range a.Events {
		e.recorded = append(e.recorded, events.Recorded{Event: a.Events[i], Stream: a.Stream, Revision: a.Expected + 1 + events.Revision(i)})
	}
	e.rows = append(e.rows, Append{
		Stream: a.Stream.String(), Expected: a.Expected, Data: slices.Clip(data[len(e.data):]), Guard: a.Guard,
		events: e.recorded[first:], outcome: outcome,
	})
	e.data, e.group = data, append(e.group, &e.rows[len(e.rows)-1])
	return nil
}

// encodeRuns takes another log's events.
func (l *Log) encodeRuns(runs [][]events.Recorded) ([]*Append, error) {
	if l.options.ReadOnly {
		return nil, ErrReadOnly
	}
	var e encoder
	e.begin(len(runs), 0)
	for _, run := range runs {
		if err := e.add(&events.Append{Stream: run[0].Stream, Expected: run[0].Revision - 1, Events: events.Batch(run)}, nil); err != nil {
			return nil, err
		}
	}
	return e.group, nil
}

// Submit implements events.Store.
func (l *Log) Submit(appends []events.Append) {
	if l.options.ReadOnly {
		fail(appends, ErrReadOnly)
		return
	}
	l.committer.submit(appends)
}

// findResent succeeds if the batch is in the stream already, right after the expected revision.
func (l *Log) findResent(a events.Append) error {
	ctx, cancel := context.WithTimeout(l.life, events.AppendTimeout)
	defer cancel()
	stream, expected, batch := a.Stream, a.Expected, a.Events
	if expected < events.NoStream {
		return events.ErrConflict
	}
	for page, err := range l.ReadStream(ctx, stream, expected+1) {
		if errors.Is(err, events.ErrPurged) {
			break
		} else if err != nil {
			return err
		}
		for _, stored := range page {
			if stored.ID != batch[0].ID {
				return events.ErrConflict
			}
			if batch = batch[1:]; len(batch) == 0 {
				return nil
			}
		}
	}
	return events.ErrConflict
}

// commit runs on the committer's goroutine.
func (l *Log) commit(appends []events.Append) []error {
	count := 0
	for i := range appends {
		count += len(appends[i].Events)
	}
	l.outcomes = slices.Grow(l.outcomes[:0], len(appends))[:len(appends)]
	l.encoder.begin(len(appends), count)
	for i := range appends {
		l.outcomes[i] = l.encoder.add(&appends[i], &l.outcomes[i])
		if len(l.encoder.data) >= writeBytes || i == len(appends)-1 && len(l.encoder.group) > 0 {
			l.settle(l.encoder.group)
			l.encoder.dropRows()
		}
	}
	return l.outcomes
}

// settle writes rows, and gives each its outcome. One that the database rejects fails no other.
func (l *Log) settle(group []*Append) {
	_, _, err := l.write(l.life, group, nil)
	for i, a := range group {
		switch {
		case errors.Is(err, events.ErrBadAppend) && len(group) > 1:
			l.settle(group[i : i+1])
		case err != nil:
			*a.outcome = fmt.Errorf("append to %s: %w", a.Stream, err)
		case !a.Written:
			*a.outcome = errNotWritten
		}
	}
}

// write commits a group and hands it to the followers. It returns the log's new end and how many events it wrote.
func (l *Log) write(ctx context.Context, group []*Append, onlyAfter *events.Position) (events.Position, int, error) {
	before, err := l.table.Write(ctx, group, onlyAfter)
	if err != nil {
		l.tail.forget() // The group may have landed all the same.
		return before, 0, err
	}
	end, readable := before, true
	var written []chunk
	for _, a := range group {
		if !a.Written {
			continue
		}
		if len(written) == 0 || !written[len(written)-1].extend(a.events, len(a.Data)) {
			written = append(written, chunk{after: end, events: a.events, bytes: len(a.Data)})
		}
		for i := range a.events {
			end = events.Position{Major: end.Major + 1, Event: a.events[i].ID}
			a.events[i].Position = end
		}
		readable = readable && a.events[0].Stream.Kind != events.KindFormat
	}
	if readable {
		l.tail.addWritten(written)
	} else {
		l.tail.forget() // Only decoding checks a format version.
	}
	return end, int(end.Major - before.Major), nil
}

// Import implements events.Store, in one transaction.
func (l *Log) Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error) {
	group, err := l.encodeRuns(runs)
	if err != nil {
		return after, err
	}
	total := 0
	for _, run := range runs {
		total += len(run)
	}
	end, count, err := l.write(ctx, group, &after)
	l.tail.forget() // Whoever reads an import back to check it must see what the table holds.
	switch {
	case err != nil:
		return after, fmt.Errorf("import events: %w", err)
	case count < total:
		return after, events.ErrConflict
	}
	return end, nil
}

// ImportPurge implements events.Store.
func (l *Log) ImportPurge(ctx context.Context, after events.Position, e events.Recorded) (events.Position, error) {
	group, err := l.encodeRuns([][]events.Recorded{{e}})
	if err != nil {
		return after, err
	}
	a := group[0]
	row := Row{Number: int64(after.Major) + 1, ID: a.LastID(), Stream: a.Stream, Revision: int64(e.Revision), Data: a.Data}
	written, err := l.table.Insert(ctx, after, row)
	l.tail.forget()
	switch {
	case err != nil:
		return after, fmt.Errorf("import a purge: %w", err)
	case !written:
		return after, events.ErrConflict
	}
	return row.Position(), nil
}
