//go:build linux

package powercut

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	"flashsale/test/rig"
)

func TestAPowerCutOrAKillInAMigrationLosesNothing(t *testing.T) {
	rig.Slow(t)
	for version := 1; version <= len(rig.Releases); version++ {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) {
			content, streams := longLog(t, version)
			folder, r := recordFolder(t)
			require.NoError(t, os.WriteFile(filepath.Join(folder, "events.db"), content, 0o600))
			r.operations = []operation{
				{kind: create, file: "events.db"}, {kind: write, file: "events.db", data: content}, {kind: syncFile, file: "events.db"}, {kind: syncFolder},
			}
			began := r.length()
			require.NoError(t, openLog(t, sqlite.Open, folder).Store.Close())

			// After a kill, all that was written survives.
			chances := func(random *rand.Rand) []float64 { return []float64{tornChance(random), 1} }
			r.cutAt(t, r.syncs(began), chances, func(t *testing.T, folder string, _ int) {
				for _, open := range []opener{sqlite.OpenReadOnly, sqlite.Open} {
					log := openLog(t, open, folder)
					for stream, want := range streams {
						require.Equal(t, want, positionsOf(log.Read(stream, 0)), stream)
					}
					require.NoError(t, log.Store.Close())
				}
			})
		})
	}
}

type opener func(context.Context, string) (*sqlite.Store, error)

func openLog(t *testing.T, open opener, folder string) *storetest.Log {
	store, err := open(t.Context(), folder)
	require.NoError(t, err)
	return storetest.On(t, store)
}

func positionsOf(read []events.Recorded) (positions []events.Position) {
	for _, e := range read {
		positions = append(positions, e.Position)
	}
	return positions
}

// longLog is the log that a release wrote, made so long that its migration takes several commits, and where its streams'
// events are. Most of its length is holes, which keep the file small.
func longLog(t *testing.T, version int) (content []byte, streams map[events.Stream][]events.Position) {
	const sales, rowsEach, holeEvents = 520, 2, 500
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(fmt.Sprint("../formats/testdata/v", version))))
	path := filepath.Join(folder, "events.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)")
	require.NoError(t, err)
	var number int
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT max(number) FROM appends").Scan(&number))
	for i := range sales * rowsEach {
		batch := storetest.Purchases(1)
		data, err := codec.AppendBinary(nil, batch)
		require.NoError(t, err)
		number += holeEvents + 1
		_, err = db.ExecContext(t.Context(), `INSERT INTO appends VALUES (?1 - 1, ?2, 'removed', ?1 - 1, zeroblob(2 * ?3)), (?1, ?4, ?5, ?6, ?7)`,
			number, uuid.Nil[:], holeEvents, batch[0].ID[:], events.SegmentStream(fmt.Sprint("long-", i%sales), 0).String(), i/sales, data)
		require.NoError(t, err)
	}
	require.NoError(t, db.Close())
	content, err = os.ReadFile(path)
	require.NoError(t, err)

	streams = map[events.Stream][]events.Position{}
	for _, e := range openLog(t, sqlite.OpenReadOnly, folder).After(events.Position{}) {
		streams[e.Stream] = append(streams[e.Stream], e.Position)
	}
	require.Greater(t, len(streams), sales)
	return content, streams
}
