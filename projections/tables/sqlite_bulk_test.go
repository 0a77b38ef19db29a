package tables

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

var intoMine = bulk{head: `INSERT INTO mine`, columns: "n, late, same, raw"}

func upTo(count int64) (numbers []int64) {
	for n := range count {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestABulkStatementNoticesAColumnThatBeginsToVary(t *testing.T) {
	db := openOn(t, t.TempDir(), "")
	exec(t, db.writers, `CREATE TABLE mine (n, late, same, raw)`)
	const rows, odd = 4*rowsPerBulk + 1, 3*rowsPerBulk - 1
	require.NoError(t, db.write(t.Context(), func(ctx context.Context, tx writeTx) error {
		return execBulk(ctx, tx, intoMine, upTo(rows), func(args []any, n int64) []any {
			var late *bool
			if n == odd {
				late = new(true)
			}
			return append(args, n, late, n/rowsPerBulk, []byte{1})
		})
	}))
	require.EqualValues(t, rows, count(t, db.readers, `SELECT count(DISTINCT n) FROM mine WHERE same = n / 128 AND raw = x'01'`))
	require.EqualValues(t, odd, count(t, db.readers, `SELECT sum(n) FROM mine WHERE late IS NOT NULL`))
}

func TestABulkStatementWritesNothingOnceItsTransactionIsCancelled(t *testing.T) {
	db := openOn(t, t.TempDir(), "")
	exec(t, db.writers, `CREATE TABLE mine (n, late, same, raw)`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := db.write(ctx, func(ctx context.Context, tx writeTx) error {
		require.NoError(t, tx.Rollback()) // As database/sql does, at some time after the cancellation.
		cancel()
		return execBulk(ctx, tx, intoMine, upTo(3), func(args []any, n int64) []any { return append(args, n, n, n, n) })
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Zero(t, count(t, db.readers, `SELECT count(*) FROM mine`))
}

func TestBulkStatementsLookTheirRowsUp(t *testing.T) {
	db := openOn(t, t.TempDir(), "")
	for b, want := range map[bulk]string{
		bulkUpdate("orders", "status"): `SEARCH o USING INTEGER PRIMARY KEY (rowid=?)`,
		dropVacantEntries(Live):        `SEARCH order_statuses USING PRIMARY KEY (status=? AND block=?)`,
	} {
		for _, rows := range []int{1, 2, rowsPerBulk} {
			for _, varies := range []bool{false, true} {
				run := bulkRun{bulk: b, varies: []bool{true, varies}}
				plan := sqlitePlan(t, db, run.text(rows), make([]any, 2*rows))
				require.Contains(t, plan, want)
				require.NotRegexp(t, `SCAN o(rder\w+)?\b`, plan)
			}
		}
	}
}
