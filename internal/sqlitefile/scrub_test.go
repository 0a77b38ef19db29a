package sqlitefile_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/sqlitefile"
)

func openWriter(t *testing.T, path string, pragmas ...string) *sql.DB {
	db, err := sqlitefile.Open(path, "rwc", append(pragmas, "journal_mode(WAL)", "synchronous(OFF)")...)
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func scrub(t *testing.T, db *sql.DB, s *sqlitefile.Scrubber) (steps int) {
	for done := false; !done; steps++ {
		tx, err := db.Begin()
		require.NoError(t, err)
		done, err = s.Step(tx, func() error { return nil })
		require.NoError(t, err)
		require.NoError(t, tx.Commit())
	}
	emptied, err := sqlitefile.EmptyWAL(db)
	require.NoError(t, err)
	require.True(t, emptied)
	return steps
}

func TestAScrubLeavesNothingOfDeletedRowsAndAllOfTheOthers(t *testing.T) {
	const groups, rows = 8, 6000
	path := filepath.Join(t.TempDir(), "test.db")
	onDisk := func(group int) int {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		wal, _ := os.ReadFile(sqlitefile.WAL(path))
		return bytes.Count(append(file, wal...), fmt.Appendf(nil, "group-%d-", group))
	}
	exec := func(db *sql.DB, statement string, arguments ...any) {
		_, err := db.Exec(statement, arguments...)
		require.NoError(t, err)
	}
	careless, random := openWriter(t, path), rand.New(rand.NewPCG(1, 2))
	exec(careless, "CREATE TABLE t (g INTEGER, name TEXT, filler TEXT); CREATE INDEX by_name ON t (name); BEGIN")
	for i := range rows {
		exec(careless, "INSERT INTO t VALUES (?, ?, ?)", i%groups, fmt.Sprintf("%x-group-%d-", random.Uint32(), i%groups), strings.Repeat("x", random.IntN(900)))
	}
	exec(careless, "COMMIT; DELETE FROM t WHERE g < 3")
	require.NoError(t, careless.Close())
	require.Positive(t, onDisk(0))

	db := openWriter(t, path, sqlitefile.SecureDelete)
	var s sqlitefile.Scrubber
	s.NoteFile()
	require.Greater(t, scrub(t, db, &s), 3)
	require.Zero(t, onDisk(0)+onDisk(1)+onDisk(2))
	for group := 3; group < groups-1; group++ {
		exec(db, "DELETE FROM t WHERE g = ?", group)
		s.NoteCommit(db, path)
		scrub(t, db, &s)
		require.Zero(t, onDisk(group))
	}
	var verdict string
	var left int
	require.NoError(t, db.QueryRow("SELECT integrity_check, (SELECT count(*) FROM t WHERE name LIKE '%-group-7-') FROM pragma_integrity_check").Scan(&verdict, &left))
	require.Equal(t, "ok", verdict)
	require.Equal(t, rows/groups, left)

	exec(db, "DELETE FROM t WHERE rowid = 8")
	s.NoteCommit(db, path)
	require.Equal(t, 1, scrub(t, db, &s), "a small change does not cost the whole file")
}
