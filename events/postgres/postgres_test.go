package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/postgres"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

func open(t *testing.T, url string) *storetest.Log {
	t.Helper()
	store, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	return storetest.On(t, store)
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	connection, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close(t.Context()) })
	return connection
}

func execute(t *testing.T, url, statements string) {
	t.Helper()
	_, err := connect(t, url).Exec(t.Context(), statements)
	require.NoError(t, err)
}

// TestOnOneServer shares a server among the tests that do it no harm.
func TestOnOneServer(t *testing.T) {
	server := pgrig.Start(t)
	for name, test := range map[string]func(*testing.T, string){
		"conformance":                                  conformance,
		"nodes start at once":                          nodesStartAtOnce,
		"a newer schema is refused":                    newerSchemaIsRefused,
		"a restored schema is migrated again":          restoredSchemaIsMigrated,
		"a reader creates and writes nothing":          readerWritesNothing,
		"unknown fields reach another node":            unknownFieldsReachAnotherNode,
		"a follower never skips a late commit":         followerNeverSkipsLateCommit,
		"rival nodes never share a revision":           rivalsNeverShareARevision,
		"lax database settings do not apply":           laxSettingsDoNotApply,
		"a stalled client holds no lock":               stalledClientHoldsNoLock,
		"a running follower notices a restored log":    followerNoticesRestoredLog,
		"a first purchase takes few round trips":       firstPurchaseTakesFewRoundTrips,
		"streams that open at once share their reads":  openingStreamsShareReads,
		"a read passes from small rows to large ones":  readPassesLargeRows,
		"the appends of one commit meet each other":    appendsOfOneCommitMeet,
		"no plan scans the log":                        plansNeverScanTheLog,
		"statistics hold no events":                    statisticsHoldNoEvents,
		"merged heads are each stream's own and fresh": mergedHeadsAreFresh,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.Database(t)) })
	}
}

func conformance(t *testing.T, url string) {
	storetest.Run(t, func(t *testing.T) events.Store {
		store, err := postgres.Open(t.Context(), url)
		require.NoError(t, err)
		return store
	})
}

func nodesStartAtOnce(t *testing.T, url string) {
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
	require.Len(t, open(t, url).After(events.Position{}), 6)
}

func newerSchemaIsRefused(t *testing.T, url string) {
	open(t, url)
	execute(t, url, "INSERT INTO flashsale_log.migrations (version_id, is_applied) VALUES (99, true)")
	_, err := postgres.Open(t.Context(), url)
	require.ErrorIs(t, err, events.ErrUnreadable)
}

func restoredSchemaIsMigrated(t *testing.T, url string) {
	node := open(t, url)
	sent := node.Append(node.Stream(0), storetest.Purchases(1))
	execute(t, url, `ALTER PROCEDURE flashsale_log.append RENAME TO append_guarded;
		DELETE FROM flashsale_log.migrations WHERE version_id > 1`) // As format 2 had it.
	next := storetest.Purchases(1)
	rig.Await(t, "an append", func() error { return events.Commit(t.Context(), node.Store, node.Stream(0), 0, next, events.Guard{}) })
	storetest.RequireEvents(t, append(sent, next...), node.After(events.Position{}))
}

func readerWritesNothing(t *testing.T, url string) {
	_, err := postgres.OpenReadOnly(t.Context(), url)
	require.ErrorContains(t, err, "holds no event log")

	writer := open(t, url)
	sent := writer.Append(writer.Stream(0), storetest.Purchases(2))
	store, err := postgres.OpenReadOnly(t.Context(), url+"&default_transaction_read_only=on")
	require.NoError(t, err)
	storetest.RequireEvents(t, sent, storetest.On(t, store).After(events.Position{}))
	require.ErrorContains(t, events.Commit(t.Context(), store, writer.Stream(0), 1, storetest.Purchases(1), events.Guard{}), "reading only")
}

func unknownFieldsReachAnotherNode(t *testing.T, url string) {
	writer := open(t, url)
	require.True(t, writer.Store.Shared())
	sent := writer.Append(writer.Stream(0), []events.Event{storetest.WithUnknownField(), storetest.WithUnknownMember()})
	storetest.RequireEvents(t, sent, open(t, url).After(events.Position{}))
}

func TestAnUnusableAddressIsNamedWithoutItsPassword(t *testing.T) {
	unused := rig.FreeAddress(t)
	for url, named := range map[string]string{
		"postgres://shop:hunter2@" + unused + "/sales":                unused,
		"postgres://" + unused + "/sales?user=shop&password=hunter2":  unused,
		"postgres://shop:hunter2@" + unused + "/sales?sslmode=please": "sslmode",
		"postgres://shop:hunter2/x@" + unused + "/sales":              "percent-encode",
		"postgres://shop:hunter2%@" + unused + "/sales":               "percent-encode",
		"postgres://" + unused + "/hunter2@" + unused + "/sales":      "percent-encode",
	} {
		_, err := postgres.Open(t.Context(), url)
		require.ErrorContains(t, err, named)
		require.NotContains(t, strings.ToLower(err.Error()), "hunter2")
	}
}

func BenchmarkStore(b *testing.B) {
	server := pgrig.Start(b, pgrig.Durable())
	storetest.Benchmark(b, func(b *testing.B) events.Store {
		store, err := postgres.Open(b.Context(), server.Database(b))
		require.NoError(b, err)
		return store
	})
}
