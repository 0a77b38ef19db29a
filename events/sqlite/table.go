package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/gofrs/flock"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

const (
	selectLast = `SELECT number, last_id FROM appends ORDER BY number DESC LIMIT 1`
	selectRows = `SELECT number, last_id, stream, revision, iif(number > ?1, data, NULL) FROM appends
		WHERE number BETWEEN ?1 AND ?2 ORDER BY number`
)

// table is the rowlog.Table. Every read is one short statement, so no reader keeps the WAL from being reused.
type table struct {
	path string
	lock *flock.Flock
	*writer
	readers *sql.DB
	recent  *recent

	head, last, rows, selectRecent, selectRuns, streamRows, extents, withHoles *sql.Stmt
}

func newTable() *table {
	return &table{recent: &recent{streams: map[string][]entry{}}}
}

func (t *table) prepare(ctx context.Context, schema int64) error {
	var with string
	if schema < indexedSchema {
		with = olderIndex
	}
	return prepareAll(ctx, t.readers.PrepareContext, map[string]**sql.Stmt{
		with + selectHead: &t.head, with + selectRecent: &t.selectRecent, with + selectRuns: &t.selectRuns,
		selectLast: &t.last, selectRows: &t.rows, selectStreamRows: &t.streamRows, selectExtents: &t.extents, selectWithHoles: &t.withHoles,
	})
}

func prepareAll(ctx context.Context, prepare func(context.Context, string) (*sql.Stmt, error), statements map[string]**sql.Stmt) (err error) {
	for query, statement := range statements {
		if *statement, err = prepare(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) Last(ctx context.Context) (events.Position, error) {
	if err := ctx.Err(); err != nil {
		return events.Position{}, err
	}
	last, err := queryLast(t.last)
	return last, t.verify(err)
}

func (t *table) Rows(ctx context.Context, from, through int64) ([]rowlog.Row, error) {
	rows, err := queryRows(ctx, t.rows, rowlog.LogColumns, from, through)
	return rows, t.verify(err)
}

// verify follows a read, for which a new connection may have opened other files than the writer's.
func (t *table) verify(err error) error {
	if t.writer == nil {
		return err
	}
	return cmp.Or(t.checkFiles(), err)
}

// Statements run without a context: they are short, and interrupting one costs a goroutine and the connection.

func queryHead(statement *sql.Stmt, stream string) (events.Revision, error) {
	var head int64
	if err := statement.QueryRow(stream).Scan(&head); err != nil {
		return events.NoStream, fmt.Errorf("read the head of %s: %w", stream, err)
	}
	return events.Revision(head), nil
}

func queryLast(statement *sql.Stmt) (events.Position, error) {
	var row rowlog.Row
	if err := statement.QueryRow().Scan(&row.Number, &row.ID); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return events.Position{}, fmt.Errorf("read the end of the event log: %w", err)
	}
	return row.Position(), nil
}

func queryRows(ctx context.Context, statement *sql.Stmt, columns func(*rowlog.Row) []any, arguments ...any) ([]rowlog.Row, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cursor, err := statement.Query(arguments...) //nolint:rowserrcheck // ScanRows checks it.
	if err != nil {
		return nil, fmt.Errorf("read the event log: %w", err)
	}
	defer cursor.Close()
	return rowlog.ScanRows(cursor, columns)
}

// Close releases whatever has been opened. The writer goes last, so that it folds the WAL into the file.
func (t *table) Close() (err error) {
	if t.readers != nil {
		err = t.readers.Close()
	}
	if t.writer != nil {
		err = errors.Join(err, t.close())
	}
	if t.lock != nil {
		err = errors.Join(err, t.lock.Close())
	}
	return err
}
