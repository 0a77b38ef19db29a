package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

const (
	selectHead       = `SELECT coalesce(max(revision), -1) FROM stream_index WHERE stream = ?`
	selectRuns       = `SELECT revision, number, earlier FROM stream_index WHERE stream = ? AND revision >= ? ORDER BY revision`
	selectStreamRows = `SELECT number, revision, data FROM json_each(?1) AS asked CROSS JOIN appends ON number = asked.value
		WHERE stream = ?2 ORDER BY asked.rowid`

	// indexedSchema is the first with the table stream_index.
	indexedSchema = 3
	// olderIndex shows SQLite's own index of an earlier schema as one that is complete, with a run for each row.
	olderIndex = `WITH stream_index AS NOT MATERIALIZED (SELECT stream, revision, number, x'' AS earlier FROM appends),
		indexed AS (SELECT coalesce(max(number), 0) AS through FROM appends) `
)

func (t *table) Head(ctx context.Context, stream string) (events.Revision, error) {
	if err := t.catchUp(ctx); err != nil {
		return events.NoStream, t.verify(err)
	}
	head, err := findHead(t.recent, t.head, stream)
	return head, t.verify(err)
}

func findHead(r *recent, indexed *sql.Stmt, stream string) (events.Revision, error) {
	if entries := r.of(stream); len(entries) > 0 {
		return events.Revision(entries[len(entries)-1].revision), nil
	}
	return queryHead(indexed, stream)
}

func (t *table) StreamRows(ctx context.Context, stream string, from, through events.Revision) (rows []rowlog.Row, err error) {
	find := func() ([]entry, error) {
		return t.entries(stream, int64(from), func(entries []entry) int {
			return len(entries) - len(fromRevision(entries, int64(through))) + 1
		})
	}
	err = t.readFound(ctx, find, func(found []entry) (bool, error) {
		rows, err = queryRows(ctx, t.streamRows, rowlog.StreamColumns, numbersOf(found), stream)
		return len(rows) > 0, err
	})
	return rows, t.verify(err)
}

// catchUp makes sure that a stream has every row that another read can have seen.
func (t *table) catchUp(ctx context.Context) error {
	if err := ctx.Err(); err != nil || t.recent.complete.Load() {
		return err
	}
	return t.recent.catchUp(t.selectRecent, math.MaxInt64)
}

// entries are a stream's from a revision on. Given the first of them, wanted says how many to return at most.
func (t *table) entries(stream string, from int64, wanted func([]entry) int) (entries []entry, err error) {
	// These first: by the time that they are dropped, the index has them.
	latest := t.recent.of(stream)
	if len(latest) == 0 || latest[0].revision > from {
		entries, err = scanRuns(t.selectRuns, func(read []entry) bool {
			read = fromRevision(read, from)
			return len(read) >= wanted(read)
		}, stream, from)
		if err != nil {
			return nil, err
		}
	}
	if entries = fromRevision(entries, from); len(entries) == 0 {
		entries = fromRevision(latest, from)
	} else if len(entries) < wanted(entries) {
		entries = append(entries, fromRevision(latest, entries[len(entries)-1].revision+1)...)
	}
	return entries[:min(len(entries), wanted(entries))], nil
}

// readFound reads the rows that find names, if any. It starts over if a purge has removed them in between.
func (t *table) readFound(ctx context.Context, find func() ([]entry, error), read func([]entry) (there bool, err error)) error {
	for missed := []entry(nil); ; {
		if err := t.catchUp(ctx); err != nil {
			return err
		}
		found, err := find()
		if err != nil || len(found) == 0 {
			return err
		}
		if slices.Equal(found, missed) {
			return fmt.Errorf("%w: it lacks a row from number %d on", events.ErrUnreadable, found[0].number)
		}
		if there, err := read(found); err != nil || there {
			return err
		}
		missed = found
	}
}

// numbersOf is a JSON array.
func numbersOf(entries []entry) string {
	const usualNumberBytes = 9
	list := append(make([]byte, 0, usualNumberBytes*len(entries)), '[')
	for _, e := range entries {
		list = append(strconv.AppendInt(list, e.number, 10), ',')
	}
	list[len(list)-1] = ']'
	return string(list)
}
