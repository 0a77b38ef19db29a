package sqlitefile_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/sqlitefile"
)

func execute(t *testing.T, db *sql.DB, statements string) {
	t.Helper()
	_, err := db.Exec(statements)
	require.NoError(t, err)
}

// fill makes a table of so many rows, whose names begin with kept- and gone- in turn.
func fill(table string, rows int) string {
	return fmt.Sprintf(`CREATE TABLE %[1]s (name TEXT, filler BLOB);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %[2]d)
		INSERT INTO %[1]s SELECT iif(i %% 2, 'kept-', 'gone-') || '%[1]s', zeroblob(200) FROM n;`, table, rows)
}

// vacuumingFile has been set up by a program that does not zero what it deletes.
func vacuumingFile(t *testing.T, mode string, pageBytes int, statements string) (*sql.DB, string) {
	path := filepath.Join(t.TempDir(), "test.db")
	other, err := sqlitefile.Open(path, "rwc", "synchronous(OFF)")
	require.NoError(t, err)
	execute(t, other, fmt.Sprintf("PRAGMA page_size = %d; PRAGMA auto_vacuum = %s; %s", pageBytes, mode, statements))
	require.NoError(t, other.Close())
	return openWriter(t, path, sqlitefile.SecureDelete), path
}

func requireSoundWithout(t *testing.T, db *sql.DB, path, trace string) {
	t.Helper()
	var verdict string
	require.NoError(t, db.QueryRow("PRAGMA integrity_check(1)").Scan(&verdict))
	require.Equal(t, "ok", verdict)
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Zero(t, bytes.Count(file, []byte(trace)))
}

func TestAScrubLeavesAFileWithAutoVacuumSound(t *testing.T) {
	for _, mode := range []string{"INCREMENTAL", "FULL"} {
		for _, pageBytes := range []int{1024, 2048} {
			t.Run(fmt.Sprint(mode, pageBytes), func(t *testing.T) {
				db, path := vacuumingFile(t, mode, pageBytes, fill("t", 8000)+"DELETE FROM t WHERE name = 'gone-t'")
				var s sqlitefile.Scrubber
				s.NoteFile()
				scrub(t, db, &s)
				requireSoundWithout(t, db, path, "gone-t")

				execute(t, db, "DELETE FROM t WHERE rowid > 100")
				s.NoteCommit(db, path)
				scrub(t, db, &s)
				requireSoundWithout(t, db, path, "gone-t")
			})
		}
	}
}

// With auto_vacuum = FULL, any commit that frees pages fills them with those from the end of the file.
func TestAScrubMissesNoPageThatAnotherCommitMoves(t *testing.T) {
	tables := fill("early", 2000) + fill("middle", 6000) + fill("late", 2000)
	t.Run("in mid-sweep", func(t *testing.T) {
		db, path := vacuumingFile(t, "FULL", 4096, tables+"DELETE FROM late WHERE rowid % 8 = 0; UPDATE late SET name = 'x' WHERE name = 'gone-late'")
		var s sqlitefile.Scrubber
		s.NoteFile()
		tx, err := db.Begin()
		require.NoError(t, err)
		done, err := s.Step(tx, func() error { return nil })
		require.NoError(t, err)
		require.False(t, done)
		require.NoError(t, tx.Commit())
		execute(t, db, "DELETE FROM early")
		scrub(t, db, &s)
		requireSoundWithout(t, db, path, "gone-late")
	})
	t.Run("after it was noted", func(t *testing.T) {
		db, path := vacuumingFile(t, "FULL", 4096, tables)
		// This stands for the copies that SQLite leaves when it moves rows between pages.
		execute(t, db, "PRAGMA secure_delete = 0; DELETE FROM late WHERE name = 'gone-late'; PRAGMA secure_delete = 1")
		var s sqlitefile.Scrubber
		s.NoteCommit(db, path)
		execute(t, db, "DELETE FROM early")
		scrub(t, db, &s)
		requireSoundWithout(t, db, path, "gone-late")
	})
}
