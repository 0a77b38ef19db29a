package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/postgres"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

// writes are the calls that change the log, on a log in which the sale "over" has been purged.
var writes = map[string]func(context.Context, *storetest.Log, events.Purge) error{
	"an append": func(ctx context.Context, log *storetest.Log, _ events.Purge) error {
		return events.Commit(ctx, log.Store, log.Stream(0), events.NoStream, storetest.Purchases(1), events.Guard{})
	},
	"a checkpoint": func(ctx context.Context, log *storetest.Log, _ events.Purge) error {
		_, err := log.Store.WriteCheckpoint(ctx, events.Checkpoint{Name: "mark"})
		return err
	},
	"a removal": func(ctx context.Context, log *storetest.Log, purge events.Purge) error {
		_, err := log.Store.RemoveSales(ctx, purge)
		return err
	},
	"a copied purge": func(ctx context.Context, log *storetest.Log, _ events.Purge) error {
		e := events.Recorded{Event: storetest.Purchases(1)[0], Stream: events.SaleStream("copied"), Revision: 3}
		_, err := log.Store.ImportPurge(ctx, log.Last(), e)
		return err
	},
}

func TestNoSettingLetsAWriteSucceedWithoutItsSynchronousStandby(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	type write struct {
		url string
		run func() error
	}
	all := map[string]write{}
	for name, run := range writes {
		url := server.Database(t)
		log := open(t, url+"&synchronous_commit=local&client_min_messages=error")
		log.Create("over", 1)
		purge := log.Purge("over", 1)
		all[name] = write{url, func() error { return run(t.Context(), log, purge) }}
	}
	server.AwaitAbsentStandby(t)
	for name, w := range all {
		outcome := make(chan error, 1)
		go func() { outcome <- w.run() }()
		execute(t, w.url, fmt.Sprintf("SELECT pg_cancel_backend(%d)", awaitWaitForStandby(t, w.url, outcome)))
		require.ErrorContains(t, <-outcome, "synchronous standby", name)
	}
}

// awaitWaitForStandby returns the session of a write whose outcome is still to come.
func awaitWaitForStandby(t *testing.T, url string, outcome chan error) (session int) {
	t.Helper()
	watcher := connect(t, url)
	rig.Await(t, "the write to wait for the standby", func() error {
		require.Empty(t, outcome, "it ended without the standby")
		return watcher.QueryRow(t.Context(), "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'").Scan(&session)
	})
	return session
}

func TestAStatementTimeoutAcknowledgesNothingThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	direct, pooled := server.Database(t), pgrig.StartBouncer(t, server, 2).URL(server.Database(t))
	server.Set(t, "client_min_messages", "error")
	onOwnSession, behindPooler := open(t, direct), open(t, pooled)
	server.Set(t, "statement_timeout", "700ms")
	server.AwaitAbsentStandby(t)
	commit := func(log *storetest.Log) error {
		return events.Commit(t.Context(), log.Store, log.Stream(0), events.NoStream, storetest.Purchases(1), events.Guard{})
	}
	outcome := make(chan error, 1)
	go func() { outcome <- commit(onOwnSession) }()
	awaitWaitForStandby(t, direct, outcome)

	require.ErrorContains(t, commit(behindPooler), "synchronous standby")
	// The earlier append has now waited longer than the timeout.
	require.True(t, onOwnSession.Last().IsZero(), "followers see an event that a failover would lose")
	server.Set(t, "synchronous_standby_names", "")
	require.NoError(t, <-outcome)
}

func TestTheLogNeedsNoRightButToCreateItsSchema(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	url := server.Database(t)
	execute(t, url, `CREATE ROLE shop LOGIN; DO $$ DECLARE name text; BEGIN
		EXECUTE format('GRANT CREATE ON DATABASE %1$I TO shop; REVOKE TEMPORARY ON DATABASE %1$I FROM PUBLIC', current_database());
		FOR name IN SELECT oid::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message' LOOP
			EXECUTE 'REVOKE ALL ON FUNCTION ' || name || ' FROM PUBLIC';
		END LOOP;
	END $$`)
	server.StartStandby(t)
	server.MakeSynchronous(t)
	log := open(t, strings.Replace(url, "//postgres:", "//shop:", 1))
	batch := log.Append(log.Stream(0), storetest.Purchases(1))
	for range 2 {
		require.NoError(t, events.Commit(t.Context(), log.Store, log.Stream(0), events.NoStream, batch, events.Guard{}))
		require.ErrorIs(t, events.Commit(t.Context(), log.Store, log.Stream(0), events.NoStream, storetest.Purchases(1), events.Guard{}), events.ErrConflict)
	}
}

func TestNodesStartAtOnceBehindAPoolOfOne(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	server.Set(t, "default_transaction_isolation", "serializable")
	url := pgrig.StartBouncer(t, server, 1).URL(server.Database(t))
	var starting errgroup.Group
	for range 3 {
		starting.Go(func() error {
			store, err := postgres.Open(t.Context(), url)
			if err != nil {
				return err
			}
			return store.Close()
		})
	}
	require.NoError(t, starting.Wait())
}
