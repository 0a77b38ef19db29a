package formats

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/postgres"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

func requireNewestFormat(t *testing.T, api *client.Client) {
	t.Helper()
	format, err := api.LogFormat(t.Context())
	require.NoError(t, err)
	require.Equal(t, events.FormatVersion, format.Format)
}

func read(t *testing.T, folder string) *storetest.Log {
	t.Helper()
	store, err := sqlite.OpenReadOnly(t.Context(), folder)
	require.NoError(t, err)
	return storetest.On(t, store)
}

func formatOf(t *testing.T, folder string) events.Format {
	t.Helper()
	log := read(t, folder)
	format, err := events.ReadFormat(t.Context(), log.Store)
	require.NoError(t, err)
	require.NoError(t, log.Store.Close())
	return format
}

func TestALogKeepsItsIdentityThroughARaiseAPurgeAndACopy(t *testing.T) {
	t.Parallel()
	seen := map[events.LogID]bool{"": true}
	for version := 1; version <= len(rig.Releases); version++ {
		folder, twin := copyOf(t, version), copyOf(t, version)
		before := formatOf(t, folder).Log
		node := rig.Serve(t, "--data", folder)
		raised := formatOf(t, folder)
		require.Equal(t, events.FormatVersion, raised.Version)
		require.False(t, seen[raised.Log], "each log has a name of its own")
		seen[raised.Log] = true
		if version > 1 {
			require.Equal(t, before, raised.Log)
		}
		stop(t, rig.Serve(t, "--data", twin))
		require.Equal(t, raised, formatOf(t, twin), "two copies of one backup")

		purgeOldestSale(t, connect(t, node), read(t, folder))
		node.Restart(t)
		require.Equal(t, raised, formatOf(t, folder), "after a purge and a restart")
		backup := t.TempDir()
		copyLog(t, rig.Command, folder, backup)
		require.Equal(t, raised, formatOf(t, backup), "a copy")
	}
}

func purgeOldestSale(t *testing.T, api *client.Client, log *storetest.Log) {
	all := log.After(events.Position{})
	oldest := all[slices.IndexFunc(all, func(e events.Recorded) bool { return e.Stream.Kind == events.KindSale })]
	_, err := api.End(t.Context(), oldest.Stream.Sale)
	require.NoError(t, err)
	require.NoError(t, api.Purge(t.Context(), oldest.Stream.Sale))
	rig.Await(t, "the removal", func() error {
		if first, _, err := events.ReadFirst(t.Context(), log.Store, oldest.Stream); err != nil || first.ID == oldest.ID {
			return fmt.Errorf("the sale's first event is still there: %w", err)
		}
		return nil
	})
}

func TestAnEmptyLogTakesTheNewestFormatWithItsFirstSale(t *testing.T) {
	t.Parallel()
	api := connect(t, rig.Serve(t))
	requireNewestFormat(t, api)
	log, err := api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	require.Empty(t, log)

	_, _, err = api.CreateSale(t.Context(), "first", client.Terms{Stock: 1})
	require.NoError(t, err)
	log, err = api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	require.Len(t, log, 2)
	require.Equal(t, "LogFormatRaised", log[0].Type())
}

func TestAFolderThatWasServedWithoutASaleTakesACopy(t *testing.T) {
	t.Parallel()
	source, target := storedInFolder(t, 1), t.TempDir()
	node := rig.Serve(t, "--data", target)
	api := connect(t, node)
	_, _, err := api.Reserve(t.Context(), "open", client.Purchase{UserID: "too early"})
	require.Error(t, err)
	stop(t, node)

	copyLog(t, rig.Command, source.log, target)
	node.Restart(t)
	_, err = api.EndRecovery(t.Context())
	require.NoError(t, err)
	source.requireWhole(t, api)
	source.requireSells(t, api)
}

// describeSchema has a row for each table, column, index, constraint, routine and migration of the log.
const describeSchema = `
	SELECT concat_ws(' ', relname, relkind, reloptions, attname, attnum, atttypid::regtype, attnotnull, attstorage, attcollation)
		FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid WHERE relnamespace = 'flashsale_log'::regnamespace
	UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'flashsale_log'::regnamespace
	UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'flashsale_log'::regnamespace
	UNION ALL SELECT 'migration ' || version_id FROM flashsale_log.migrations
	ORDER BY 1`

func TestNodesThatStartTogetherMigrateEveryDatabaseToOneSchema(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	migrated := func(url string) []string {
		var starting errgroup.Group
		for i := range 6 {
			starting.Go(func() error {
				store, err := postgres.Open(t.Context(), url)
				if err != nil {
					return err
				}
				defer store.Close()
				return events.Commit(t.Context(), store, events.SegmentStream("s", i), events.NoStream, storetest.Purchases(1), events.Guard{})
			})
		}
		require.NoError(t, starting.Wait())
		connection, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		defer func() { require.NoError(t, connection.Close(t.Context())) }()
		rows, err := connection.Query(t.Context(), describeSchema)
		require.NoError(t, err)
		schema, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		return schema
	}
	fresh := migrated(server.Database(t))
	for name, release := range rig.Releases {
		url := server.Database(t)
		stop(t, release.Serve(t, "--events", url))
		require.Equal(t, fresh, migrated(url), name)
	}
}

func TestCheckpointsOutliveTheMigrationThatTakesOverTheirTable(t *testing.T) {
	t.Parallel()
	url := pgrig.Database(t)
	stop(t, rig.Format2.Serve(t, "--events", url))
	folder := copyOf(t, 2)
	for _, c := range []struct {
		driver, address, table string
		open                   func() (events.Store, error)
	}{
		{"pgx", url, "flashsale_log.checkpoints", func() (events.Store, error) { return postgres.Open(t.Context(), url) }},
		{"sqlite", filepath.Join(folder, "events.db"), "checkpoints", func() (events.Store, error) { return sqlite.Open(t.Context(), folder) }},
	} {
		db, err := sql.Open(c.driver, c.address)
		require.NoError(t, err)
		_, err = db.ExecContext(t.Context(), "INSERT INTO "+c.table+" VALUES ('kept', 7, $1)", []byte("value"))
		require.NoError(t, err)
		require.NoError(t, db.Close())

		store, err := c.open()
		require.NoError(t, err)
		kept, err := storetest.On(t, store).Store.ReadCheckpoint(t.Context(), "kept")
		require.NoError(t, err)
		require.Equal(t, events.Checkpoint{Name: "kept", Version: 7, Value: []byte("value")}, kept)
	}
}
