package sqlite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/internal/sqlitefile"
)

const (
	selectExtents = `SELECT number, length(data) FROM json_each(?1) AS asked CROSS JOIN appends ON number = asked.value
		WHERE stream != ?2 ORDER BY asked.rowid`
	selectWithHoles = `SELECT number, last_id, stream, revision, data FROM appends WHERE number IN (
		SELECT value FROM json_each(?1)
		UNION SELECT number FROM appends WHERE stream = ?2 AND number IN (
			SELECT (SELECT max(number) FROM appends WHERE number < value) FROM json_each(?1)
			UNION SELECT (SELECT min(number) FROM appends WHERE number > value) FROM json_each(?1))
		) ORDER BY number`
	deleteRow = `DELETE FROM appends WHERE number = ? AND stream = ? AND length(data) = ?`
)

var errRowChanged = errors.New("another removal has changed the row")

// RemoveSales implements events.Store. A sale is done once the files have nothing of the removed events.
func (s *Store) RemoveSales(ctx context.Context, purges ...events.Purge) (done []events.Purge, err error) {
	if len(purges) > 1 && s.table.owesErasure() {
		purges = purges[:1] // None is done before the erasure is, so the others need not be looked at in each of its steps.
	}
	if done, err = s.Log.RemoveSales(ctx, purges...); len(done) == 0 {
		return nil, err
	}
	switch erased, err := s.table.erase(ctx); {
	case err != nil:
		return nil, fmt.Errorf("erase the events of %s from the file: %w", purges[0].Sale, err)
	case !erased:
		return nil, nil
	}
	return done, nil
}

func (w *writer) owesErasure() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.erasure != erased
}

// erase takes one step. Appends move no rows between pages, so after one sweep of the file, which covers what earlier
// processes left, only the pages that removals have written need scrubbing.
func (w *writer) erase(ctx context.Context) (done bool, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return false, err
	}
	switch w.erasure {
	case pagesOwed:
		var scrubbed bool
		err = w.transact(func() (err error) {
			scrubbed, err = w.scrubber.Step(w.sql, w.stamp)
			return err
		})
		if err != nil {
			w.scrubber.NoteFile()
		} else if scrubbed {
			w.erasure = walOwed
		}
	case walOwed:
		var emptied bool
		if emptied, err = sqlitefile.EmptyWAL(w.db); emptied {
			w.erasure = erased
		}
	case erased:
	}
	return w.erasure == erased, err
}

// erasure is how far the files are from having nothing of removed events.
type erasure int

const (
	pagesOwed erasure = iota
	walOwed
	erased
)

func (t *table) Oldest(ctx context.Context, streams []string, each int) (extents []rowlog.Extent, err error) {
	find := func() (all []entry, err error) {
		extents = nil
		for _, stream := range streams {
			entries, err := t.entries(stream, 0, func([]entry) int { return each })
			if err != nil {
				return nil, err
			}
			all = append(all, entries...)
		}
		slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.number, b.number) })
		return all, nil
	}
	err = t.readFound(ctx, find, func(found []entry) (bool, error) {
		extents, err = t.extentsOf(found)
		return len(extents) == len(found), err
	})
	return extents, t.verify(err)
}

func (t *table) extentsOf(entries []entry) (extents []rowlog.Extent, err error) {
	cursor, err := t.extents.Query(numbersOf(entries), rowlog.HoleStream)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	for cursor.Next() {
		var extent rowlog.Extent
		if err := cursor.Scan(&extent.Number, &extent.Bytes); err != nil {
			return nil, err
		}
		extents = append(extents, extent)
	}
	return extents, cursor.Err()
}

func (t *table) WithHolesBeside(ctx context.Context, numbers []int64) ([]rowlog.Row, error) {
	list, err := json.Marshal(numbers)
	if err != nil {
		return nil, err
	}
	rows, err := queryRows(ctx, t.withHoles, rowlog.LogColumns, string(list), rowlog.HoleStream)
	return rows, t.verify(err)
}

// Replace need not look for the purge: this log cannot go back while it is open.
func (w *writer) Replace(ctx context.Context, _ events.Position, old, replacements []rowlog.Row) error {
	if len(old) == 0 {
		return ctx.Err()
	}
	if err := w.indexThrough(ctx, old[len(old)-1].Number); err != nil {
		return err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	w.erasure = pagesOwed
	switch err := w.transact(func() error { return w.replaceRows(old, replacements) }); {
	case errors.Is(err, errRowChanged):
		return nil
	case err != nil:
		w.scrubber.NoteFile() // It may have been committed all the same.
		return err
	}
	w.scrubber.NoteCommit(w.db, w.path)
	w.wal.bound()
	return nil
}

func (w *writer) replaceRows(old, replacements []rowlog.Row) error {
	if err := w.stamp(); err != nil {
		return err
	}
	for _, row := range old {
		delete(w.heads, row.Stream)
		result, err := w.sql.Exec(deleteRow, row.Number, row.Stream, len(row.Data))
		if err != nil {
			return err
		}
		if deleted, _ := result.RowsAffected(); deleted != 1 {
			return errRowChanged
		}
	}
	removed := slices.Clone(old)
	for _, row := range replacements {
		if err := w.insert(row); err != nil {
			return err
		}
		if row.Stream != rowlog.HoleStream {
			removed = slices.DeleteFunc(removed, func(r rowlog.Row) bool { return r.Number == row.Number })
		}
	}
	if err := w.rows.flush(); err != nil {
		return err
	}
	return w.unindex(removed)
}

func (w *writer) Insert(ctx context.Context, after events.Position, row rowlog.Row) (written bool, err error) {
	err = w.change(ctx, func() error {
		if err := w.load(); err != nil || w.end != after {
			return err
		}
		if head, err := w.headOf(row.Stream); err != nil || int64(head) >= row.Revision {
			return err
		}
		written = true
		if err := w.add(row); err != nil {
			return err
		}
		return w.finishAdding()
	})
	return written, err
}
