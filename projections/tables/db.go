// Package tables stores the views in SQLite or Postgres. Rows and their checkpoint always change together.
package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"flashsale/internal/pgconfig"
	"flashsale/internal/sqlitefile"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// View names a projection.
type View string

// The views.
const (
	Orders View = "orders"
	Stock  View = "stock"
)

// Copy tells a view's serving tables from those that a rebuild fills.
type Copy string

// The copies.
const (
	Live Copy = "live"
	Next Copy = "next"
)

func (c Copy) of(table string) string {
	if c == Next {
		return table + "_next"
	}
	return table
}

// writeTimeout frees a writer whose connection has gone silent.
const writeTimeout = 2 * time.Minute

// names are those of the live tables, with the schema if there is one.
type names struct{ checkpoints, orders, sales, stock string }

// dialect is what differs between the databases.
type dialect interface {
	// beginMigration keeps other nodes from migrating or writing until the transaction ends.
	beginMigration(ctx context.Context, tx *sql.Tx) error
	// replaceTables drops our tables, and has create make them anew.
	replaceTables(ctx context.Context, tx *sql.Tx, create func() error) error
	// claim takes a lease that is this node's, or has been free for a while.
	claim(ctx context.Context, freeFor time.Duration) (bool, error)
	release(ctx context.Context) error
	// beginWrite and beginRead run first in their transactions.
	beginWrite(ctx context.Context, tx *sql.Tx) error
	beginRead(ctx context.Context, tx *sql.Tx, view View) error
	clearNext(ctx context.Context, tx *sql.Tx, view View) error
	swap(ctx context.Context, tx *sql.Tx, view View) error

	// updateStockCounts returns how many of the sales have a row.
	updateStockCounts(ctx context.Context, tx *sql.Tx, table string, rows []stock.Row) (int64, error)

	// writeOrders takes the batch's rows and updates from changes.
	writeOrders(ctx context.Context, tx writeTx, to Copy, batch *orders.Batch, changes orders.Changes) error
	// unindexOrders follows the deletion of some of a purged sale's rows.
	unindexOrders(ctx context.Context, tx *sql.Tx, in Copy, deleted orders.Range) error
	// selectOrders visits the rows that match in the order of their keys, until limit of them if that is above 0.
	selectOrders(ctx context.Context, tx *sql.Tx, s selection, visit orderVisitor) error
	auditOrders(ctx context.Context, tx *sql.Tx, sale orders.Sale, s selection, a OrderAudit) error
	// traceRemover is for sales, by number, whose rows have been deleted.
	traceRemover(in Copy, numbers map[int64]bool) traceRemover
}

// writeTx has the connection too, for what only the driver can do.
type writeTx struct {
	*sql.Tx
	conn *sql.Conn
}

type orderVisitor func(orders.Key, *pb.Reservation)

// DB is the views' database. It is safe for concurrent use.
type DB struct {
	dialect          dialect
	migrations       *migrations
	names            names
	writers, readers *sql.DB
	// guard is nil on Postgres.
	guard *sqlitefile.Guard
	// corrupt is set once SQLite has met a page that it cannot read, until Migrate has emptied the file.
	corrupt atomic.Bool
}

// table is the full name of one that both databases call alike.
func (db *DB) table(in Copy, name string) string { return db.migrations.prefix + in.of(name) }

// Claim takes or renews the right to write the views for LeaseTime, and reports whether this node has it.
func (db *DB) Claim(ctx context.Context) (bool, error) { return db.claim(ctx, 0) }

// ClaimAbandoned is Claim, but leaves other nodes AbandonedAfter to claim first.
func (db *DB) ClaimAbandoned(ctx context.Context) (bool, error) { return db.claim(ctx, AbandonedAfter) }

func (db *DB) claim(ctx context.Context, freeFor time.Duration) (bool, error) {
	held, err := db.dialect.claim(ctx, freeFor)
	if err = db.classify(err); !errors.Is(err, ErrDamaged) && isRefusal(err) {
		err = fmt.Errorf("%w: %w", ErrClaimRefused, err)
	}
	return held, pgconfig.OneLine(err)
}

// Release lets another node claim at once.
func (db *DB) Release(ctx context.Context) error { return db.dialect.release(ctx) }

// Close closes the connections.
func (db *DB) Close() error {
	return db.guard.Close(func() error { return errors.Join(db.readers.Close(), db.writers.Close()) })
}

func (db *DB) write(ctx context.Context, work func(context.Context, writeTx) error) (err error) {
	defer func() { err = db.classify(err) }()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	conn, err := db.writers.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := db.dialect.beginWrite(ctx, tx); err != nil {
		return err
	}
	if err := work(ctx, writeTx{tx, conn}); err != nil {
		return err
	}
	return tx.Commit()
}

// read runs work on one snapshot of a view.
func (db *DB) read(ctx context.Context, view View, work func(*sql.Tx) error) (err error) {
	defer func() { err = db.classify(err) }()
	tx, err := db.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := db.dialect.beginRead(ctx, tx, view); err != nil {
		return err
	}
	return work(tx)
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func eachRow(ctx context.Context, q querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// queryNumber is 0 if there is no row.
func queryNumber(ctx context.Context, q querier, query string, args ...any) (n int64, err error) {
	err = eachRow(ctx, q, query, args, func(rows *sql.Rows) error { return rows.Scan(&n) })
	return n, err
}

// swapNames is the statements that give a table and its twin each other's name.
func swapNames(schema, table string) string {
	return fmt.Sprintf(`ALTER TABLE %[1]s%[2]s RENAME TO %[2]s_old;
		ALTER TABLE %[1]s%[2]s_next RENAME TO %[2]s;
		ALTER TABLE %[1]s%[2]s_old RENAME TO %[2]s_next;`, schema, table)
}

const rowsPerStatement = 64

// insertAll runs "head VALUES (...), (...) tail" for all items, many to a statement.
// values appends one item's arguments.
func insertAll[T any](ctx context.Context, tx *sql.Tx, head, tail string, items []T, values func([]any, *T) []any) error {
	var args []any
	for len(items) > 0 {
		count := min(len(items), rowsPerStatement)
		args = args[:0]
		for i := range count {
			args = values(args, &items[i])
		}
		query := head + valuesClause(count, len(args)/count, func(n int) string { return "$" + strconv.Itoa(n) }) + tail
		if _, err := tx.ExecContext(ctx, query, args...); err != nil {
			return err
		}
		items = items[count:]
	}
	return nil
}

func valuesClause(rows, columns int, placeholder func(n int) string) string {
	var clause strings.Builder
	clause.WriteString(" VALUES (")
	for i := range rows * columns {
		switch {
		case i%columns > 0:
			clause.WriteString(", ")
		case i > 0:
			clause.WriteString("), (")
		}
		clause.WriteString(placeholder(i + 1))
	}
	return clause.String() + ") "
}

// inLists yields "($1, $2)" with its arguments, for a few hundred texts at a time.
func inLists(texts []string) iter.Seq2[string, []any] {
	const perList = 500
	return func(yield func(string, []any) bool) {
		for some := range slices.Chunk(texts, perList) {
			marks, args := make([]string, len(some)), make([]any, len(some))
			for i, text := range some {
				marks[i], args[i] = "$"+strconv.Itoa(i+1), asText(text)
			}
			if !yield("("+strings.Join(marks, ", ")+")", args) {
				return
			}
		}
	}
}

// orNull is the argument for a column that is null in place of empty.
func orNull[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return string(text)
}

// nullIfZero is orNull for a number.
func nullIfZero(n int64) any {
	if n == 0 {
		return nil
	}
	return n
}

// nullIfUnset is the argument for an optional value.
func nullIfUnset[T string | int64](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

// zeroIfNull is where to scan a column that is null in place of zero or empty.
func zeroIfNull[T string | int64](into *T) sql.Scanner { return nullable[T]{into} }

type nullable[T string | int64] struct{ into *T }

func (n nullable[T]) Scan(value any) error {
	var read sql.Null[T]
	err := read.Scan(value)
	*n.into = read.V
	return err
}

// asText replaces what a Postgres text cannot hold.
func asText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
