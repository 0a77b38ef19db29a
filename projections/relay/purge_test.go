package relay_test

import (
	"errors"
	"testing"
	"time"

	"flashsale/projections/relay"
	"flashsale/test/rig"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/kafkarig"
)

// testPurge upgrades a log and purges its first sale, so that a copy lacks the first event, and a backup the upgrade.
func testPurge(t *testing.T, broker *kafkarig.Broker) {
	setCheckpoint(t, broker, "start")
	copyOf := func(log []events.Recorded, keep func(events.Recorded) bool) events.Store {
		store := newLog(t)
		for _, e := range log {
			if keep(e) {
				require.NoError(t, events.Commit(t.Context(), store, e.Stream, e.Revision-1, []events.Event{e.Event}, events.Guard{}))
			}
		}
		return store
	}
	relayAll := func(store events.Store) {
		require.NoError(t, events.RaiseFormat(t.Context(), store)) // As a node does before it relays.
		node := join(t, broker, store)
		node.awaitPassed(t, store)
		require.Positive(t, node.metric(t, "flashsale_relay_events_total"))
		purge, _, err := events.ReadPurge(t.Context(), store, "purged")
		require.NoError(t, err)
		rig.Await(t, "the log to know that the purge is in Kafka", func() error {
			if !relay.Cursor(store).Passed(t.Context(), purge.Position) {
				return errors.New("it does not")
			}
			return nil
		})
		require.NoError(t, relay.Cursor(store).Forget(t.Context())) // A log that is not shared calls no roll.
		rig.Await(t, "a relay that still runs to be known again", func() error {
			if known, err := relay.Cursor(store).Look(t.Context()); !known {
				return errors.Join(errors.New("it is not"), err)
			}
			return nil
		})
		require.NoError(t, node.Close())
	}
	original := newLog(t)
	backup := copyOf(grow(t, original, "purged", 2), func(events.Recorded) bool { return true })
	require.NoError(t, events.RaiseFormat(t.Context(), original))
	purged := events.New(&pb.SalePurged{Segments: 4}, time.Now())
	require.NoError(t, events.Commit(t.Context(), original, events.SaleStream("purged"), events.NoStream, []events.Event{purged}, events.Guard{}))
	log := grow(t, original, "kept", 1)
	relayAll(original)

	relayAll(copyOf(log, func(e events.Recorded) bool { return e.Stream.Sale != "purged" || e.ID == purged.ID }))
	relayAll(backup)
}
