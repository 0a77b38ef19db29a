package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/postgres"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
	"flashsale/test/rig/proxy"
)

func TestTheLogLeavesAFormerPrimary(t *testing.T) {
	t.Parallel()
	former, next := pgrig.Start(t), pgrig.Start(t)
	formerURL, nextURL := former.Database(t), next.Database(t)
	promoted := open(t, nextURL)
	promoted.Append(promoted.Stream(0), storetest.Purchases(3))
	both := strings.Replace(formerURL, former.Address, former.Address+","+next.Address, 1)
	writer, reader := open(t, both), open(t, both)
	require.True(t, reader.Last().IsZero())

	former.Set(t, "default_transaction_read_only", "on")
	rig.Await(t, "an append to reach the new primary", func() error {
		return events.Commit(t.Context(), writer.Store, promoted.Stream(0), 2, storetest.Purchases(1), events.Guard{})
	})
	rig.Await(t, "a node that only reads to move too", func() error {
		if last, err := reader.Store.Last(t.Context()); err != nil || last != promoted.Last() {
			return fmt.Errorf("its log ends at %s: %w", last, err)
		}
		return nil
	})

	_, err := postgres.Open(t.Context(), formerURL)
	require.ErrorContains(t, err, "read only")
	standby, err := postgres.OpenReadOnly(t.Context(), formerURL)
	require.NoError(t, err)
	require.NoError(t, standby.Close())
}

func TestNoAppendSucceedsWithoutItsSynchronousReplica(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	url := server.Database(t)
	node, leaving := open(t, url), open(t, url).Store
	server.Set(t, "synchronous_standby_names", "absent")
	server.Restart(t) // Only then is every process sure to have the setting.
	stream, watcher := node.Stream(0), connect(t, url)
	begin := func(store events.Store, expected events.Revision, batch []events.Event) (outcome chan error, session int) {
		outcome = make(chan error, 1)
		go func() { outcome <- events.Commit(t.Context(), store, stream, expected, batch, events.Guard{}) }()
		rig.Await(t, "the append to wait for the replica", func() error {
			require.Empty(t, outcome, "it ended without the replica")
			return watcher.QueryRow(t.Context(), "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'").Scan(&session)
		})
		return outcome, session
	}
	requireHead := func(want events.Revision) {
		head, err := node.Store.Head(t.Context(), stream)
		require.NoError(t, err)
		require.Equal(t, want, head.Revision)
	}
	cancel := func(session int) { execute(t, url, fmt.Sprintf("SELECT pg_cancel_backend(%d)", session)) }
	for _, store := range []events.Store{node.Store, leaving} {
		rig.Await(t, "the store to reconnect", func() error {
			_, err := store.Head(t.Context(), stream)
			return err
		})
	}

	batch := storetest.Purchases(1)
	outcome, session := begin(node.Store, events.NoStream, batch)
	cancel(session)
	require.ErrorContains(t, <-outcome, "synchronous standby")
	requireHead(0)

	outcome, session = begin(node.Store, events.NoStream, batch)
	cancel(session)
	require.ErrorContains(t, <-outcome, "synchronous standby", "a resend waits like a fresh commit")

	second := storetest.Purchases(1)
	outcome, _ = begin(leaving, 0, second)
	require.NoError(t, leaving.Close())
	require.Error(t, <-outcome)
	requireHead(0) // Giving up has not shown the commit to readers.

	server.Set(t, "synchronous_standby_names", "")
	require.NoError(t, events.Commit(t.Context(), node.Store, stream, events.NoStream, batch, events.Guard{}))
	require.NoError(t, events.Commit(t.Context(), node.Store, stream, 0, second, events.Guard{}))
	requireHead(1)
}

func TestAStoreThatHasMetAPromotedStandbyNeverGoesBack(t *testing.T) {
	t.Parallel()
	former := pgrig.Start(t)
	address := proxy.Start(t, former.Address)
	log := open(t, strings.Replace(former.Database(t), former.Address, address.Address, 1))
	before := log.Store.Epochs().State().Current
	require.NotZero(t, before.System)
	require.EqualValues(t, 1, before.Timeline)
	standby := former.StartStandby(t)
	standby.Promote(t)

	address.Redirect(standby.Address)
	rig.Await(t, "the store to reconnect", func() error {
		_, err := log.Store.Head(t.Context(), log.Stream(0))
		return err
	})
	err := events.Commit(t.Context(), log.Store, log.Stream(0), events.NoStream, storetest.Purchases(1), events.Guard{Epoch: before})
	require.ErrorIs(t, err, events.ErrConflict)
	log.Append(log.Stream(0), storetest.Purchases(1))

	address.Redirect(former.Address)
	for range 3 {
		err = events.Commit(t.Context(), log.Store, log.Stream(1), events.NoStream, storetest.Purchases(1), events.Guard{})
		require.Error(t, err)
	}
	require.ErrorContains(t, err, events.ErrEpochEnded.Error())
}
