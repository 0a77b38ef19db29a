package tables

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"strconv"
	"strings"
)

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

// asText replaces what a Postgres text cannot hold.
func asText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
