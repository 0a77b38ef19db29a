package tables

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
)

// rowsPerBulk is where longer statements stop paying.
const rowsPerBulk = 128

// bulk is a SQLite statement over many rows: head, then a SELECT that yields the rows, then tail.
type bulk struct {
	head, tail string
	// columns names what the SELECT yields, with ", " between.
	columns string
}

// execBulk runs a statement for all items. values appends one item's value for each column.
//
// Binding takes much of a write's time. So this binds a column only once for as long as all rows agree in it, and goes
// past database/sql, which would copy every value.
func execBulk[T any](ctx context.Context, tx writeTx, b bulk, items []T, values func([]any, T) []any) error {
	if len(items) == 0 {
		return nil
	}
	return tx.conn.Raw(func(conn any) error {
		run := bulkRun{bulk: b, conn: conn.(driver.ConnPrepareContext), varies: make([]bool, strings.Count(b.columns, ",")+1)}
		run.varies[0] = true // VALUES needs a column.
		defer run.discard()
		var cells []any
		for some := range slices.Chunk(items, rowsPerBulk) {
			// Once ctx has ended, the transaction may have been rolled back, and a statement would commit by itself.
			if err := ctx.Err(); err != nil {
				return err
			}
			cells = cells[:0]
			for _, item := range some {
				cells = values(cells, item)
			}
			// The driver starts a goroutine for each statement that can be cancelled, and these are short.
			if err := run.exec(context.WithoutCancel(ctx), cells); err != nil {
				return err
			}
		}
		return nil
	})
}

type bulkRun struct {
	bulk
	conn driver.ConnPrepareContext
	// varies marks the columns that are bound for each row. None is ever unmarked, so few statements are prepared.
	varies []bool
	// prepared, unless nil, fits varies and takes this many rows.
	prepared driver.Stmt
	rows     int
	args     []driver.NamedValue
}

// exec takes the values of some rows, one row after another.
func (r *bulkRun) exec(ctx context.Context, cells []any) error {
	if err := toDriverValues(cells); err != nil {
		return err
	}
	width := len(r.varies)
	if rows := len(cells) / width; r.markVarying(cells) || rows != r.rows {
		r.discard()
		prepared, err := r.conn.PrepareContext(ctx, r.text(rows))
		if err != nil {
			return err
		}
		r.prepared, r.rows = prepared, rows
	}
	r.args = r.args[:0]
	r.bind(cells[:width], false)
	for ; len(cells) > 0; cells = cells[width:] {
		r.bind(cells[:width], true)
	}
	_, err := r.prepared.(driver.StmtExecContext).ExecContext(ctx, r.args)
	return err
}

func toDriverValues(cells []any) (err error) {
	for i := 0; i < len(cells) && err == nil; i++ {
		switch cells[i].(type) {
		case nil, int64, string:
		default:
			cells[i], err = driver.DefaultParameterConverter.ConvertValue(cells[i])
		}
	}
	return err
}

// markVarying reports whether it has marked another column.
func (r *bulkRun) markVarying(cells []any) (marked bool) {
	for column, first := range cells[:len(r.varies)] {
		_, incomparable := first.([]byte)
		for i := column + len(r.varies); i < len(cells) && !r.varies[column]; i += len(r.varies) {
			if incomparable || cells[i] != first {
				r.varies[column], marked = true, true
			}
		}
	}
	return marked
}

func (r *bulkRun) bind(row []any, varying bool) {
	for column, value := range row {
		if r.varies[column] == varying {
			r.args = append(r.args, driver.NamedValue{Ordinal: len(r.args) + 1, Value: value})
		}
	}
}

func (r *bulkRun) text(rows int) string {
	terms, varying := strings.Split(r.columns, ", "), 0
	for column, name := range terms {
		if terms[column] = "? AS " + name; r.varies[column] {
			varying++
			terms[column] = fmt.Sprintf("column%d AS %s", varying, name)
		}
	}
	values := valuesClause(rows, varying, func(int) string { return "?" })
	return r.head + ` SELECT ` + strings.Join(terms, ", ") + ` FROM (` + values + `) ` + r.tail
}

func (r *bulkRun) discard() {
	if r.prepared != nil {
		_ = r.prepared.Close() // It can only repeat the error of its last run.
		r.prepared = nil
	}
}
