package rowlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"flashsale/events"
)

var errGap = errors.New("the stream lacks the next revision")

// ReadStream implements events.Store.
func (l *Log) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		var d decoder
		name := stream.String()
		head, rows, err := l.start(ctx, name, max(from, 0))
		for next := max(from, 0); err == nil && next <= head; {
			if len(rows) == 0 {
				if rows, err = l.table.StreamRows(ctx, name, next, next+pageEvents); err != nil {
					break
				}
			}
			rows, next, err = d.fill(rows, stream, next)
			if len(d.page) > 0 && !yield(d.page, nil) {
				return
			}
			if errors.Is(err, errGap) {
				next, err = l.passGap(ctx, stream, next, head)
				head = max(head, next)
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// fill makes the next page from the first of the rows, and stops at a fault. It returns the rows that are left, and the
// revision that is due next.
func (d *decoder) fill(rows []Row, stream events.Stream, from events.Revision) ([]Row, events.Revision, error) {
	// Small pages stay in the processor's cache, and spare a reader that stops early the decoding of the rest.
	const enoughEvents = 256
	d.page = d.page[:0]
	if len(rows) == 0 {
		return nil, from, errGap
	}
	for ; len(rows) > 0 && len(d.page) < enoughEvents; rows = rows[1:] {
		if err := d.addFrom(rows[0], stream, from); err != nil {
			return nil, from, err
		}
		from = events.Revision(rows[0].Revision) + 1
	}
	return rows, from, nil
}

// addFrom appends a row's events from a revision on, or fails with errGap if it begins after that.
func (d *decoder) addFrom(row Row, stream events.Stream, from events.Revision) error {
	start := len(d.page)
	if err := d.add(row, stream); err != nil {
		return err
	}
	switch early := int(from - d.page[start].Revision); {
	case early < 0:
		d.page = d.page[:start]
		return errGap
	case early > 0:
		d.page = append(d.page[:start], d.page[start+early:]...)
	}
	return nil
}

// passGap finds out why a stream lacks a revision. If it is a purged sale's own, the read goes on at the purge.
func (l *Log) passGap(ctx context.Context, stream events.Stream, lacking, head events.Revision) (events.Revision, error) {
	purge, purged, err := l.readPurge(ctx, stream.Sale)
	switch {
	case err != nil:
		return lacking, err
	case purged && stream.Kind == events.KindSegment:
		return lacking, events.ErrPurged
	case purged && lacking < purge.Revision:
		return purge.Revision, nil
	}
	if now, err := l.table.Head(ctx, stream.String()); err != nil || now < head {
		return lacking, cmp.Or(err, fmt.Errorf("the event log went back in time while %s was being read", stream))
	}
	return lacking, fmt.Errorf("%w: %s lacks revision %d", events.ErrUnreadable, stream, lacking)
}

// readPurge is events.ReadPurge without the ReadStream that would come back here.
func (l *Log) readPurge(ctx context.Context, sale string) (purge events.Purge, found bool, err error) {
	stream := events.SaleStream(sale)
	head, err := l.table.Head(ctx, stream.String())
	if err != nil || head == events.NoStream {
		return purge, false, err
	}
	rows, err := l.table.StreamRows(ctx, stream.String(), head, head)
	if err != nil || len(rows) == 0 {
		return purge, false, err
	}
	var d decoder
	if err := d.add(rows[0], stream); err != nil {
		return purge, false, err
	}
	purge, found = events.PurgeOf(&d.page[len(d.page)-1])
	return purge, found, nil
}

// ReadPage implements events.Store.
func (l *Log) ReadPage(ctx context.Context, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	through := from + events.Revision(limit) - 1
	rows, err := l.table.StreamRows(ctx, stream.String(), from, through)
	if err != nil {
		return nil, err
	}
	var d decoder
	for i, row := range rows {
		switch err := d.addFrom(row.within(from, through), stream, from); {
		case errors.Is(err, errGap) && i > 0:
			return d.page, nil // The next read begins at the gap.
		case errors.Is(err, errGap):
			if from, err = l.passGap(ctx, stream, from, from); err != nil {
				return nil, err
			}
			return l.ReadPage(ctx, stream, from, limit)
		case err != nil:
			return nil, err
		}
		from = d.page[len(d.page)-1].Revision + 1
	}
	return d.page, nil
}

// within cuts a row down to a range of revisions, without decoding its events. It leaves a row that is damaged or
// outside the range as it is. The ID stays that of the whole row.
func (r Row) within(from, through events.Revision) Row {
	const eventsField = 1
	var starts []int
	for at := 0; at < len(r.Data); {
		field, _, size := protowire.ConsumeField(r.Data[at:])
		if size < 0 {
			return r
		}
		if field == eventsField {
			starts = append(starts, at)
		}
		at += size
	}
	count := int64(len(starts))
	early, late := max(int64(from)-(r.Revision-count+1), 0), max(r.Revision-int64(through), 0)
	if early+late >= count {
		return r
	}
	r.Data = r.Data[starts[early]:append(starts, len(r.Data))[count-late]]
	r.Number, r.Revision = r.Number-late, r.Revision-late
	return r
}
