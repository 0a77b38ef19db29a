package sqlite

import (
	"database/sql"
	"strings"
)

const statementRows = 32

// inserter adds rows to a table, many to a statement.
type inserter struct {
	db      *sql.DB
	table   string
	columns int
	values  []any
	// statements are by their number of rows, and prepared when first needed.
	statements [statementRows + 1]*sql.Stmt
}

// add may keep the row until flush.
func (in *inserter) add(row ...any) error {
	if in.values = append(in.values, row...); len(in.values) < statementRows*in.columns {
		return nil
	}
	return in.flush()
}

func (in *inserter) flush() (err error) {
	defer in.discard()
	rows := len(in.values) / in.columns
	if rows == 0 {
		return nil
	}
	if in.statements[rows] == nil {
		row := "(?" + strings.Repeat(",?", in.columns-1) + ")"
		// OR FAIL spares SQLite a journal to undo half a statement with. Any failure undoes the whole transaction.
		query := "INSERT OR FAIL INTO " + in.table + " VALUES " + row + strings.Repeat(","+row, rows-1) //nolint:gosec // All are constants.
		if in.statements[rows], err = in.db.Prepare(query); err != nil {
			return err
		}
	}
	_, err = in.statements[rows].Exec(in.values...)
	return err
}

func (in *inserter) discard() {
	clear(in.values)
	in.values = in.values[:0]
}
