// Package rowlog is what the SQL stores share: an event log kept as one row for each append. Events are numbered
// from 1 without gaps, in the order of their commits, and the number is Position.Major.
package rowlog

import (
	"context"

	"github.com/google/uuid"

	"flashsale/events"
)

// Table is the SQL of one database.
type Table interface {
	// Write commits, in one transaction and in order, the appends whose streams are at the expected revision, and
	// marks them as Written. It returns where the log ended before. If onlyAfter is set and the log ends elsewhere,
	// it writes nothing.
	Write(ctx context.Context, group []*Append, onlyAfter *events.Position) (events.Position, error)
	Head(ctx context.Context, stream string) (events.Revision, error)
	Last(ctx context.Context) (events.Position, error)
	// Rows reads the rows with a Number from one value through another, with ScanRows. A row whose Number is the
	// lower bound comes without its Data.
	Rows(ctx context.Context, from, through int64) ([]Row, error)
	// StreamRows reads a stream's rows with a Revision from one value on, with ScanRows, up to the first that has
	// reached another.
	StreamRows(ctx context.Context, stream string, from, through events.Revision) ([]Row, error)

	// Oldest lists up to so many of the first rows of each stream, all by Number.
	Oldest(ctx context.Context, streams []string, each int) ([]Extent, error)
	// WithHolesBeside reads rows, and the holes right before and after them, by Number and with ScanRows.
	WithHolesBeside(ctx context.Context, numbers []int64) ([]Row, error)
	// Replace swaps rows in one transaction. It does nothing if one of the old has changed, or the log lacks the purge.
	Replace(ctx context.Context, purge events.Position, old, replacements []Row) error
	// Insert adds a row of one event, if the log ends at a position and the row's stream before its Revision.
	Insert(ctx context.Context, after events.Position, row Row) (written bool, err error)

	Close() error
}

// Row is a stored append. Number, ID and Revision are those of its last event.
type Row struct {
	Number   int64
	ID       []byte
	Stream   string
	Revision int64
	Data     []byte
}

// Extent is a row's Number, and the size of its Data.
type Extent struct {
	Number, Bytes int64
}

// Cursor is a query's result, from database/sql or pgx.
type Cursor interface {
	Next() bool
	Scan(destinations ...any) error
	Err() error
}

// ScanRows reads rows until they end or fill a page. Columns names the fields that the query selects.
func ScanRows(cursor Cursor, columns func(*Row) []any) ([]Row, error) {
	const pageBytes = 4 << 20
	var rows []Row
	var row Row
	destinations := columns(&row)
	for size := 0; size < pageBytes && cursor.Next(); size += len(row.Data) {
		if err := cursor.Scan(destinations...); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, cursor.Err()
}

// LogColumns is the select list of Table.Rows.
func LogColumns(r *Row) []any {
	return []any{&r.Number, &r.ID, &r.Stream, &r.Revision, &r.Data}
}

// StreamColumns is the select list of Table.StreamRows.
func StreamColumns(r *Row) []any {
	return []any{&r.Number, &r.Revision, &r.Data}
}

// Position is that of the row's last event, and zero for the zero Row.
func (r Row) Position() events.Position {
	var id uuid.UUID
	copy(id[:], r.ID)
	return events.Position{Major: uint64(r.Number), Event: id}
}
