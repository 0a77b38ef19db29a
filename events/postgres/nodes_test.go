package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/storetest"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

// atCommit runs PL/pgSQL for each new row, after it has its number and before its commit is visible.
func atCommit(t *testing.T, url, body string) {
	execute(t, url, `CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+body+` RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON flashsale_log.appends INITIALLY DEFERRED
		FOR EACH ROW EXECUTE FUNCTION at_commit()`)
}

func followerNeverSkipsLateCommit(t *testing.T, url string) {
	nodes := []*storetest.Log{open(t, url), open(t, url), open(t, url)}
	atCommit(t, url, "IF NEW.number % 17 = 0 THEN PERFORM pg_sleep(0.05); END IF;") // Longer than a poll.
	storetest.RaceFollowers(nodes...)
}

func rivalsNeverShareARevision(t *testing.T, url string) {
	const rivals, wins = 4, 20
	stream := events.SaleStream("contested")
	var racing errgroup.Group
	for range rivals {
		store := open(t, url).Store
		racing.Go(func() error {
			for won := 0; won < wins; {
				head, err := store.Head(t.Context(), stream)
				if err != nil {
					return err
				}
				if err = events.Commit(t.Context(), store, stream, head.Revision, storetest.Purchases(1+won%2), events.Guard{}); err == nil {
					won++
				} else if !errors.Is(err, events.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, racing.Wait())
	all := open(t, url).After(events.Position{})
	require.Len(t, all, rivals*wins*3/2)
	storetest.RequireOrdered(t, all)
}

func laxSettingsDoNotApply(t *testing.T, url string) {
	lax := url + "&synchronous_commit=off&default_transaction_isolation=serializable"
	nodes := []*storetest.Log{open(t, lax), open(t, lax)}
	atCommit(t, url, "ASSERT current_setting('synchronous_commit') = 'on';")
	storetest.RaceFollowers(nodes...)
}

// The client stops between executing an append and the Sync message that would normally commit it.
func stalledClientHoldsNoLock(t *testing.T, url string) {
	node := open(t, url)
	stalled := storetest.Purchases(1)
	data, err := codec.AppendBinary(nil, stalled)
	require.NoError(t, err)
	following := node.Follow(events.Position{}, 1)

	wire := connect(t, url).PgConn().Frontend()
	wire.SendParse(&pgproto3.Parse{Query: `CALL flashsale_log.append(
		'{sale-stalled}', '{1}', '{-1}', '{1}', ARRAY[$1::bytea], ARRAY[$2::bytea], '{0}', '{0}', ARRAY[''::bytea],
		NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`})
	wire.SendBind(&pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{stalled[0].ID[:], data}})
	wire.SendExecute(new(pgproto3.Execute))
	require.NoError(t, wire.Flush())

	storetest.RequireEvents(t, stalled, following())
	node.Append(node.Stream(0), storetest.Purchases(1))
}

func followerNoticesRestoredLog(t *testing.T, url string) {
	node, other := open(t, url), open(t, url)
	node.Append(node.Stream(0), storetest.Purchases(2))
	backup := node.Last()
	node.Append(node.Stream(0), storetest.Purchases(2))
	var sinceRestore []events.Event
	err := storetest.Drain(node.Store.Follow(t.Context(), backup), func() {
		require.Empty(t, sinceRestore, "the follower went on into another history")
		execute(t, url, "DELETE FROM flashsale_log.appends WHERE number > 2")
		sinceRestore = other.Append(node.Stream(0), storetest.Purchases(5))
	})
	require.ErrorIs(t, err, events.ErrForeignPosition)
	storetest.RequireEvents(t, sinceRestore, node.After(backup))
}

func mergedHeadsAreFresh(t *testing.T, url string) {
	writer, reader := open(t, url), open(t, url)
	var checking errgroup.Group
	for i := range 12 {
		checking.Go(func() error {
			for want := events.NoStream; want < 60; {
				if err := events.Commit(t.Context(), writer.Store, writer.Stream(i), want, storetest.Purchases(i+1), events.Guard{}); err != nil {
					return err
				}
				want += events.Revision(i + 1)
				if head, err := reader.Store.Head(t.Context(), writer.Stream(i)); err != nil || head.Revision != want {
					return errors.Join(err, fmt.Errorf("stream %d is at %d, want %d", i, head.Revision, want))
				}
			}
			return nil
		})
	}
	require.NoError(t, checking.Wait())
}

func TestTheStoreSurvivesACrashOfPostgres(t *testing.T) {
	const writers, appends = 4, 20
	server := pgrig.Start(t)
	url := server.Database(t)
	node := open(t, url)
	// The crash comes while a commit is under way, which only the first run of the server holds up.
	atCommit(t, url, "IF NEW.number = 30 AND pg_postmaster_start_time() = (SELECT at FROM first_start) THEN PERFORM pg_sleep(600); END IF;")
	execute(t, url, "CREATE TABLE first_start AS SELECT pg_postmaster_start_time() AS at")

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var writing sync.WaitGroup
	var failures atomic.Int64
	for writer := range writers {
		writing.Go(func() {
			for i := range appends {
				batch := storetest.Purchases(1)
				for ctx.Err() == nil && events.Commit(ctx, node.Store, node.Stream(writer), events.Revision(i-1), batch, events.Guard{}) != nil {
					failures.Add(1)
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	var followed []events.Recorded
	ended := make(chan error, 1)
	go func() {
		for page, err := range storetest.Resuming(ctx, node.Store) {
			if err != nil {
				ended <- err
				return
			}
			if followed = append(followed, page...); len(followed) >= writers*appends {
				cancel()
			}
		}
	}()

	watcher := connect(t, url)
	rig.Await(t, "a commit to be held up", func() error {
		return watcher.QueryRow(ctx, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'").Scan(new(int))
	})
	server.Restart(t)

	require.ErrorIs(t, <-ended, context.Canceled)
	writing.Wait()
	require.Positive(t, failures.Load())
	storetest.RequireOrdered(t, followed)
	storetest.RequireSame(t, open(t, url).After(events.Position{}), followed)
}
