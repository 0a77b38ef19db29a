//go:build unix

package sqlite_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
)

// sell spreads appends over streams. Some 400 of them fill the WAL, which then starts over.
func sell(log *storetest.Log, appends int) (sent []events.Event) {
	for i := range appends {
		sent = append(sent, log.Append(log.Stream(i%10), storetest.Purchases(1+i%7))...)
	}
	return sent
}

func TestABackupIsRefusedBesideTheWALOfALaterRun(t *testing.T) {
	folder := t.TempDir()
	log := open(t, folder)
	sent := sell(log, 50)
	require.NoError(t, log.Store.Close())
	stopped := snapshot(t, folder)["events.db"]

	log = open(t, folder)
	sell(log, 3)
	soon := snapshot(t, folder)
	sell(log, 600)
	later := snapshot(t, folder)

	for name, c := range map[string]struct {
		killed map[string][]byte
		backup []byte
	}{
		"a stopped node's file, soon after": {soon, stopped},
		"a stopped node's file, later":      {later, stopped},
		"a running node's file":             {later, soon["events.db"]},
		"an empty file":                     {later, nil},
	} {
		t.Run(name, func(t *testing.T) {
			folder := put(t, put(t, t.TempDir(), c.killed), map[string][]byte{"events.db": c.backup})
			wal := filepath.Join(folder, "events.db-wal")
			for _, open := range []func(context.Context, string) (*sqlite.Store, error){sqlite.Open, sqlite.OpenReadOnly} {
				_, err := open(t.Context(), folder)
				require.ErrorIs(t, err, events.ErrUnreadable)
				require.ErrorContains(t, err, wal)
			}
			left := snapshot(t, folder)
			require.True(t, bytes.Equal(c.backup, left["events.db"]), "the backup has changed")
			require.True(t, bytes.Equal(c.killed["events.db-wal"], left["events.db-wal"]), "the WAL has changed")
			if c.backup != nil {
				require.NoError(t, os.Remove(wal))
				storetest.RequireEvents(t, sent, open(t, folder).After(events.Position{}))
			}
		})
	}
}

func TestACopyMadeByVacuumIsRefusedBesideTheWALThatFollowedIt(t *testing.T) {
	folder, backup := t.TempDir(), t.TempDir()
	log := open(t, folder)
	sell(log, 100)
	tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
	tamper(t, folder, "VACUUM INTO '"+filepath.Join(backup, "events.db")+"'")
	sell(log, 3)
	_, err := sqlite.Open(t.Context(), put(t, put(t, t.TempDir(), snapshot(t, folder)), snapshot(t, backup)))
	require.ErrorContains(t, err, "events.db-wal")
}

func TestATornCommitIsNoRestore(t *testing.T) {
	folder := t.TempDir()
	log := open(t, folder)
	sent := sell(log, 2)
	tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
	sell(log, 1)
	killed := snapshot(t, folder)
	clear(killed["events.db-wal"][100:200])
	storetest.RequireEvents(t, sent, open(t, put(t, t.TempDir(), killed)).After(events.Position{}))
}

func TestAKillAtAnyPointOfACheckpointIsNoRestore(t *testing.T) {
	const pageBytes = 4096
	folder := t.TempDir()
	log := open(t, folder)
	sent := sell(log, 40)
	tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
	sent = append(sent, sell(log, 40)...)
	killed := snapshot(t, folder)
	tamper(t, folder, "PRAGMA wal_checkpoint(PASSIVE)")
	before, after := killed["events.db"], snapshot(t, folder)["events.db"]
	require.Greater(t, len(after), len(before))

	for written := 0; written <= len(after); written += pageBytes {
		killed["events.db"] = slices.Concat(after[:written], before[min(written, len(before)):])
		reopened := open(t, put(t, t.TempDir(), killed))
		storetest.RequireEvents(t, sent, reopened.After(events.Position{}))
		require.NoError(t, reopened.Store.Close())
	}
}
