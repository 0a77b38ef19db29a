package logcopy

import (
	"context"
	"errors"
	"fmt"

	"flashsale/events"
)

// loadBytes is how much is gathered, by events.SizeBound, before it is written.
const loadBytes = 4 * events.MaxAppendBytes

// importer is a store that can add many appends in one commit and keep their order, as the SQL stores can.
type importer interface {
	Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error)
}

// load is events on their way to the target, cut into runs that each make one append.
type load struct {
	runs            [][]events.Recorded
	bytes, runBytes int
	count           int64
}

func (l *load) add(e events.Recorded) {
	size := events.SizeBound(e.Event)
	if len(l.runs) == 0 || l.runs[len(l.runs)-1][0].Stream != e.Stream || l.runBytes+size > events.MaxAppendBytes {
		l.runs, l.runBytes = append(l.runs, nil), 0
	}
	l.runs[len(l.runs)-1] = append(l.runs[len(l.runs)-1], e)
	l.bytes, l.runBytes, l.count = l.bytes+size, l.runBytes+size, l.count+1
}

// transfer adds from's events at the end of to, and returns how many it has written.
func transfer(ctx context.Context, from, to span, report func(int64, events.Position)) (copied int64, err error) {
	var gathered load
	for page, err := range from.pages(ctx) {
		if err != nil {
			return copied, err
		}
		for _, e := range page {
			if gathered.add(e); gathered.bytes < loadBytes && e.Position != from.through {
				continue
			}
			if err := to.extend(ctx, gathered.runs); errors.Is(err, events.ErrConflict) {
				return copied, fmt.Errorf("something else is writing to the target: %w", err)
			} else if err != nil {
				return copied, fmt.Errorf("write to the target: %w", err)
			}
			copied, gathered = copied+gathered.count, load{}
			report(copied, e.Position)
		}
	}
	return copied, nil
}

func (s *span) extend(ctx context.Context, runs [][]events.Recorded) (err error) {
	if bulk, ok := s.store.(importer); ok {
		s.through, err = bulk.Import(ctx, s.through, runs)
		return err
	}
	// One after the other, since nothing else keeps the order between streams.
	for _, run := range runs {
		batch := make([]events.Event, len(run))
		for i, e := range run {
			batch[i] = e.Event
		}
		if err := s.store.Append(ctx, run[0].Stream, run[0].Revision-1, batch); err != nil {
			return err
		}
	}
	return nil
}
