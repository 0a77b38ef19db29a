package sqlite

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"time"

	"flashsale/events/internal/rowlog"
)

const (
	// roundEvents that the index lacks begin a round. The more they are, the more of a stream's appends share a run.
	roundEvents = 128 << 10
	// paceEvents are appended while a round lasts. Their commits share its work, so none is slow and it needs no sync.
	paceEvents = roundEvents / 2
	// A commit takes no fewer runs than fewestRuns, which share pages. One that does nothing else takes stepRuns.
	fewestRuns, stepRuns = 16, 512
	// backlogEvents are more than commits leave out of the index.
	backlogEvents = 2 * roundEvents

	deleteRuns = `DELETE FROM stream_index WHERE stream = ?1 AND revision BETWEEN ?2 AND
		(SELECT min(revision) FROM stream_index WHERE stream = ?1 AND revision >= ?3) RETURNING revision, number, earlier`
)

// round brings the index up to a number, over several commits.
type round struct {
	through int64
	runs    []run
	written int
}

func (w *writer) beginRound() {
	w.round = new(round)
	w.round.runs, w.round.through = w.recent.runs()
}

// indexShare does the part of a round that falls to a commit of appends.
func (w *writer) indexShare() error {
	if w.round == nil {
		if indexed, end := w.recent.span(); end-indexed < roundEvents {
			return nil
		}
		w.beginRound()
	}
	all := len(w.round.runs)
	due := int(int64(all) * min(int64(w.end.Major)-w.round.through, paceEvents) / paceEvents)
	if due < all && due < w.round.written+fewestRuns {
		return nil
	}
	return w.writeRuns(due)
}

// indexThrough commits steps until the index has a row. Appends go on between them.
func (w *writer) indexThrough(ctx context.Context, number int64) error {
	step := func() error {
		if w.round == nil {
			w.beginRound()
		}
		return w.writeRuns(min(w.round.written+stepRuns, len(w.round.runs)))
	}
	for {
		if indexed, end := w.recent.span(); indexed >= min(number, end) {
			return nil
		}
		if err := w.change(ctx, step); err != nil {
			return err
		}
	}
}

// writeRuns goes on with the round until so many of its runs are written.
func (w *writer) writeRuns(due int) error {
	if err := w.stamp(); err != nil {
		return err
	}
	for ; w.round.written < due; w.round.written++ {
		next := w.round.runs[w.round.written]
		if w.interrupted {
			head, err := queryHead(w.head, next.stream)
			if err != nil {
				return err
			}
			if next.entries = fromRevision(next.entries, int64(head)+1); len(next.entries) == 0 {
				continue
			}
		}
		if err := next.insert(&w.runs); err != nil {
			return err
		}
	}
	if err := w.runs.flush(); err != nil || due < len(w.round.runs) {
		return err
	}
	_, err := w.sql.Exec("UPDATE indexed SET through = ?", w.round.through)
	return err
}

// settleRound follows a commit.
func (w *writer) settleRound() {
	if w.round != nil && w.round.written == len(w.round.runs) {
		w.recent.dropThrough(w.round.through)
		w.round, w.interrupted = nil, false
	}
}

// unindex takes rows out of the index, which must have them.
func (w *writer) unindex(rows []rowlog.Row) error {
	revisions := map[string][]int64{}
	for _, row := range rows {
		revisions[row.Stream] = append(revisions[row.Stream], row.Revision)
	}
	delete(revisions, rowlog.HoleStream)
	for stream, gone := range revisions {
		entries, err := scanRuns(w.removeRuns, func([]entry) bool { return false }, stream, slices.Min(gone), slices.Max(gone))
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e entry) bool { return slices.Contains(gone, e.revision) })
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.revision, b.revision) })
		for _, kept := range appendRuns(nil, stream, entries) {
			if err := kept.insert(&w.runs); err != nil {
				return err
			}
		}
	}
	return w.runs.flush()
}

// indexBacklog indexes what an earlier release or a kill has left, a part at a time. After a kill it goes on where it was.
func (w *writer) indexBacklog(ctx context.Context, logger *slog.Logger) error {
	const reportInterval = 2 * time.Second
	last, err := queryLast(w.last)
	if err != nil {
		return err
	}
	if err := w.recent.catchUp(w.selectRecent, 0); err != nil {
		return err
	}
	var reported time.Time
	total := int64(last.Major)
	for indexed, _ := w.recent.span(); total-indexed > backlogEvents || !reported.IsZero() && indexed < total; indexed, _ = w.recent.span() {
		if time.Since(reported) >= reportInterval {
			reported = time.Now()
			logger.InfoContext(ctx, "indexing the event log", "indexed", indexed, "events", total)
		}
		if err := w.recent.catchUp(w.selectRecent, indexed+backlogEvents); err != nil {
			return err
		}
		if _, end := w.recent.span(); end == indexed {
			break // Rows are missing, which those who read them will report.
		}
		w.interrupted = true // Finishing a part clears this, but a killed round may have written runs of later parts too.
		if err := w.indexThrough(ctx, math.MaxInt64); err != nil {
			return err
		}
	}
	if !reported.IsZero() {
		logger.InfoContext(ctx, "indexed the event log", "events", total)
	}
	return nil
}
