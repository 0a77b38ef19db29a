package postgres_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
	"flashsale/test/rig"
)

func readPassesLargeRows(t *testing.T, url string) {
	node := open(t, url)
	var sent []events.Event
	for _, size := range slices.Concat([]int{2, 200, 1}, slices.Repeat([]int{1}, 10)) {
		sent = append(sent, node.Append(node.Stream(0), storetest.Purchases(size))...)
	}
	for _, from := range []events.Revision{0, 1, 2, 201, 202, 210} {
		storetest.RequireEvents(t, sent[from:], node.Read(node.Stream(0), from))
	}
}

func appendsOfOneCommitMeet(t *testing.T, url string) {
	node := open(t, url)
	stream, other := node.Stream(0), node.Stream(1)
	stored, next := node.Append(stream, storetest.Purchases(1)), storetest.Purchases(2)
	lacking := events.Guard{Needs: []events.Ref{{Stream: stream, ID: uuid.New()}}}
	var group []events.Append
	var want []events.Event
	var answered sync.WaitGroup
	add := func(name string, outcome error, a events.Append) {
		if a.Events == nil {
			a.Events = storetest.Purchases(1)
		}
		if outcome == nil {
			want = append(want, a.Events...)
		}
		answered.Add(1)
		a.Done = func(err error) {
			assert.ErrorIs(t, err, outcome, name)
			answered.Done()
		}
		group = append(group, a)
	}
	add("a resend", nil, events.Append{Stream: stream, Expected: events.NoStream, Events: stored})
	add("one that lacks an event", events.ErrConflict, events.Append{Stream: stream, Guard: lacking})
	add("one after that", events.ErrConflict, events.Append{Stream: stream, Expected: 1})
	add("one at the head", nil, events.Append{Stream: stream, Events: next, Guard: events.Guard{After: stored[0].ID}})
	add("its rival", events.ErrConflict, events.Append{Stream: stream})
	add("another stream's", nil, events.Append{Stream: other, Expected: events.NoStream})
	add("one after another event", events.ErrConflict, events.Append{Stream: stream, Expected: 2, Guard: events.Guard{After: next[0].ID}})
	add("one that follows", nil, events.Append{Stream: stream, Expected: 2, Guard: events.Guard{After: next[1].ID}})
	add("one that follows that", nil, events.Append{Stream: stream, Expected: 3})
	node.Store.Submit(group)
	answered.Wait()
	read := open(t, url).After(events.Position{})
	storetest.RequireEvents(t, want, read)
	storetest.RequireOrdered(t, read)
}

// The planner prefers to scan a table that it knows to be small, and each connection keeps its plans.
func plansNeverScanTheLog(t *testing.T, url string) {
	first := open(t, url)
	first.Append(first.Stream(0), storetest.Purchases(200))
	execute(t, url, "ANALYZE flashsale_log.appends")
	watcher := connect(t, url)
	scansOnceClosed := func(node *storetest.Log) (scans int) {
		require.NoError(t, node.Store.Close())
		rig.Await(t, "its sessions to end, and so report", func() error {
			return watcher.QueryRow(t.Context(), `SELECT 0 WHERE NOT EXISTS (
				SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'flashsale log')`).Scan(new(int))
		})
		require.NoError(t, watcher.QueryRow(t.Context(), "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'appends'").Scan(&scans))
		return scans
	}
	before, node := scansOnceClosed(first), open(t, url)
	require.Len(t, node.Read(first.Stream(0), 0), 200)
	require.Len(t, node.After(events.Position{}), 200)
	node.Create("over", 1)
	node.Remove(node.Purge("over", 1))
	require.Equal(t, before, scansOnceClosed(node))
}
