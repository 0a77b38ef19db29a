//go:build unix

package sqlite_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
)

// snapshot is the files of a folder, as a kill would leave them.
func snapshot(t *testing.T, folder string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = content
	}
	return files
}

// put writes files as cp does: into those of the same name, if there are any.
func put(t *testing.T, folder string, files map[string][]byte) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(folder, 0o700))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	return folder
}

func TestAWriterWhoseFilesAreReplacedStopsAndLeavesThemAlone(t *testing.T) {
	swap := func(name string) func(*testing.T, string, []byte) {
		return func(t *testing.T, folder string, _ []byte) {
			put(t, folder, map[string][]byte{"new": snapshot(t, folder)[name]})
			require.NoError(t, os.Rename(filepath.Join(folder, "new"), filepath.Join(folder, name)))
		}
	}
	for name, replace := range map[string]func(t *testing.T, folder string, backup []byte){
		"the folder, by a copy": func(t *testing.T, folder string, _ []byte) {
			require.NoError(t, os.Rename(folder, folder+".old"))
			put(t, folder, snapshot(t, folder+".old"))
		},
		"the folder, by nothing": func(t *testing.T, folder string, _ []byte) { require.NoError(t, os.RemoveAll(folder)) },
		"the database":           swap("events.db"),
		"the WAL":                swap("events.db-wal"),
		"the index of the WAL":   swap("events.db-shm"),
		"the lock":               swap("events.lock"),
		"the WAL, by nothing": func(t *testing.T, folder string, _ []byte) {
			require.NoError(t, os.Remove(filepath.Join(folder, "events.db-wal")))
		},
		"the database, overwritten in place": func(t *testing.T, folder string, backup []byte) {
			put(t, folder, map[string][]byte{"events.db": backup})
		},
	} {
		for _, next := range []string{"append", "read", "close"} {
			t.Run(name+", then "+next, func(t *testing.T) {
				folder := filepath.Join(t.TempDir(), "data")
				log := open(t, folder)
				log.Append(log.Stream(0), storetest.Purchases(2))
				require.NoError(t, log.Store.Close())
				backup := snapshot(t, folder)["events.db"]
				log = open(t, folder)
				log.Append(log.Stream(0), storetest.Purchases(2))

				replace(t, folder, backup)
				placed := snapshot(t, folder)
				switch next {
				case "append":
					err := events.Commit(t.Context(), log.Store, log.Stream(1), events.NoStream, storetest.Purchases(1), events.Guard{})
					require.ErrorIs(t, err, events.ErrUnreadable)
					require.ErrorContains(t, err, filepath.Join(folder, "events."))
				case "read":
					_, err := log.Store.Last(t.Context())
					require.ErrorIs(t, err, events.ErrUnreadable)
				}
				require.NoError(t, log.Store.Close())
				left := snapshot(t, folder)
				delete(placed, "events.db-shm") // Readers keep their marks there.
				delete(left, "events.db-shm")
				require.True(t, maps.EqualFunc(placed, left, bytes.Equal), "the files have changed")
			})
		}
	}
}

func TestAWriterWhoseWALIsOverwrittenWithAnOlderOneStops(t *testing.T) {
	const wal, index = "events.db-wal", "events.db-shm"
	type files = map[string][]byte
	for name, c := range map[string]struct {
		restarted bool
		overwrite func(older, newer files) files
	}{
		"alone":          {overwrite: func(older, _ files) files { return files{wal: older[wal]} }},
		"with its index": {overwrite: func(older, _ files) files { return files{wal: older[wal], index: older[index]} }},
		"padded to the same size": {overwrite: func(older, newer files) files {
			return files{wal: append(older[wal], make([]byte, len(newer[wal])-len(older[wal]))...)}
		}},
		"only at its start": {restarted: true, overwrite: func(older, newer files) files {
			return files{wal: append(older[wal], newer[wal][len(older[wal]):]...)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			log := open(t, folder)
			sell(log, 2)
			older := snapshot(t, folder)
			sell(log, 2)
			if c.restarted {
				tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
				for len(snapshot(t, folder)[wal]) < 2*len(older[wal]) {
					log.Append(log.Stream(5), storetest.Purchases(2))
				}
			}
			put(t, folder, c.overwrite(older, snapshot(t, folder)))
			err := events.Commit(t.Context(), log.Store, log.Stream(9), events.NoStream, storetest.Purchases(1), events.Guard{})
			require.ErrorIs(t, err, events.ErrUnreadable)
			require.ErrorContains(t, err, "events.db-wal was replaced")
		})
	}
}

func TestTheLogMayBeALinkToAnotherFolder(t *testing.T) {
	folder, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, open(t, elsewhere).Store.Close())
	require.NoError(t, os.Symlink(filepath.Join(elsewhere, "events.db"), filepath.Join(folder, "events.db")))
	log := open(t, folder)
	storetest.RequireEvents(t, sell(log, 2), log.After(events.Position{}))
}

func TestAnotherProgramMayCheckpointOrTouchTheLog(t *testing.T) {
	folder := t.TempDir()
	log := open(t, folder)
	sent := log.Append(log.Stream(0), storetest.Purchases(200))
	tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
	sent = append(sent, log.Append(log.Stream(0), storetest.Purchases(2))...)
	require.NoError(t, os.Chtimes(filepath.Join(folder, "events.db"), time.Time{}, time.Now().Add(time.Hour)))
	sent = append(sent, log.Append(log.Stream(0), storetest.Purchases(2))...)
	storetest.RequireEvents(t, sent, openReadOnly(t, folder).After(events.Position{}))
}
