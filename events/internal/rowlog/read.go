package rowlog

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"flashsale/events"
)

// pageEvents is the span of one query. It is more than any append can hold, so a span always has a whole row.
const pageEvents = 4096

// decoder turns rows into events, reusing its buffers.
type decoder struct {
	page  []events.Recorded
	batch []events.Event
}

// add appends a row's events to the page.
func (d *decoder) add(row Row, stream events.Stream) error {
	batch, err := events.DecodeBinary(d.batch[:0], row.Data)
	if err != nil {
		return fmt.Errorf("%s, revision %d: %w", stream, row.Revision, err)
	}
	if len(batch) == 0 {
		return fmt.Errorf("%w: %s has an empty row at revision %d", events.ErrUnreadable, stream, row.Revision)
	}
	d.batch = batch
	for i, e := range batch {
		later := int64(len(batch) - 1 - i)
		d.page = append(d.page, events.Recorded{
			Event:    e,
			Stream:   stream,
			Revision: events.Revision(row.Revision - later),
			Position: events.Position{Major: uint64(row.Number - later), Event: e.ID},
		})
	}
	return nil
}

// ReadStream implements events.Store.
func (l *Log) ReadStream(ctx context.Context, stream events.Stream, from events.Revision, visit events.Visitor) error {
	// Small pages stay in the processor's cache, and spare a visitor that stops early the decoding of the rest.
	const visitEvents = 256
	name := stream.String()
	head, err := l.table.Head(ctx, name)
	if err != nil {
		return err
	}
	var d decoder
	for from = max(from, 0); from <= head; {
		rows, err := l.table.StreamRows(ctx, name, from, from+pageEvents)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			if now, err := l.table.Head(ctx, name); err != nil || now != head {
				return cmp.Or(err, fmt.Errorf("the event log went back in time while %s was being read", stream))
			}
			return missingRevision(stream, from)
		}
		for i, row := range rows {
			start := len(d.page)
			if err := d.add(row, stream); err != nil {
				return err
			}
			early := int(from - d.page[start].Revision)
			if early < 0 {
				return missingRevision(stream, from)
			}
			if early > 0 {
				d.page = append(d.page[:start], d.page[start+early:]...)
			}
			from = events.Revision(row.Revision) + 1
			if len(d.page) >= visitEvents || i == len(rows)-1 {
				if err := visit(d.page); err != nil {
					return err
				}
				d.page = d.page[:0]
			}
		}
	}
	return nil
}

func missingRevision(stream events.Stream, revision events.Revision) error {
	return fmt.Errorf("%w: %s lacks revision %d", events.ErrUnreadable, stream, revision)
}

// readAfter reads the next events from the table, and checks each time that the position is still in it.
func (l *Log) readAfter(ctx context.Context, after events.Position) (chunk, error) {
	if after.Minor != 0 || after.Major > math.MaxInt64-pageEvents || after.Major == 0 && !after.IsZero() {
		return chunk{}, events.ErrForeignPosition
	}
	rows, err := l.table.Rows(ctx, int64(after.Major), int64(after.Major)+pageEvents)
	if err != nil {
		return chunk{}, err
	}
	found := after.IsZero()
	if len(rows) > 0 && rows[0].Position().Major == after.Major {
		if found, rows = rows[0].Position() == after, rows[1:]; !found {
			return chunk{}, events.ErrForeignPosition
		}
	}
	read, err := decodeAfter(after, rows, found)
	if len(read.events) > 0 {
		return read, nil // The next read begins at the fault, if there was one.
	}
	return read, err
}

// decodeAfter returns the events up to the first fault. Unless found, the event at after must be in the first row.
func decodeAfter(after events.Position, rows []Row, found bool) (chunk, error) {
	read := chunk{after: after}
	var d decoder
	if len(rows) > 0 {
		d.page = make([]events.Recorded, 0, uint64(rows[len(rows)-1].Number)-after.Major)
	}
	for next := after.Major + 1; len(rows) > 0; rows = rows[1:] {
		stream, err := events.ParseStream(rows[0].Stream)
		if err == nil {
			err = d.add(rows[0], stream)
		}
		if err != nil {
			return read, err
		}
		first := d.page[len(read.events)].Position.Major
		switch {
		case !found && (first > after.Major || d.page[after.Major-first].Position != after):
			return read, events.ErrForeignPosition
		case !found:
			d.page, found = d.page[next-first:], true
		case first != next:
			return read, fmt.Errorf("%w: it lacks event number %d", events.ErrUnreadable, next)
		}
		next = uint64(rows[0].Number) + 1
		read.events, read.bytes = d.page, read.bytes+len(rows[0].Data)
	}
	if !found {
		return read, events.ErrForeignPosition
	}
	return read, nil
}
