package rowlog

import (
	"context"
	"fmt"

	"flashsale/events"
)

// Import adds runs of another log's events in one transaction, in order, and returns the log's new end. Each run
// must be a valid append. It fails with ErrConflict unless this log ends at after.
func (l *Log) Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error) {
	group := make([]*Append, len(runs))
	var batch []events.Event
	total := 0
	for i, run := range runs {
		batch = batch[:0]
		for _, e := range run {
			batch = append(batch, e.Event)
		}
		var err error
		if group[i], err = l.encode(run[0].Stream, run[0].Revision-1, batch); err != nil {
			return after, err
		}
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

// ImportPurge adds another log's SalePurged at its own revision, whatever of its stream this log lacks, and returns
// the log's new end. It fails with ErrConflict unless this log ends at after.
func (l *Log) ImportPurge(ctx context.Context, after events.Position, e events.Recorded) (events.Position, error) {
	a, err := l.encode(e.Stream, e.Revision-1, []events.Event{e.Event})
	if err != nil {
		return after, err
	}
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
