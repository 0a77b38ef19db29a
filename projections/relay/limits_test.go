package relay_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/projections/relay"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/kafkarig"
)

// testSizeLimit has a topic that takes less than a batch of a rush, and less than two of the events.
func testSizeLimit(t *testing.T, broker *kafkarig.Broker) {
	const topic, usualLimit = "flashsale.events", 1048588
	setCheckpoint(t, broker, "start")
	store := newLog(t)
	node := join(t, broker, store)
	broker.LimitBytes(t, topic, 10_000)
	defer broker.LimitBytes(t, topic, usualLimit)
	before := awaitTopic(t, broker, grow(t, store, "limited", 300))

	appendLarge := func(sale string) events.Event {
		var noise strings.Builder
		for range 1000 {
			noise.WriteString(rand.Text())
		}
		large := events.New(&pb.SaleCreated{Terms: &pb.Terms{Name: noise.String()}}, time.Now())
		require.NoError(t, events.Commit(t.Context(), store, events.SaleStream(sale), events.NoStream, []events.Event{large}, events.Guard{}))
		rig.Await(t, "the error to name the event", func() error {
			if err := node.Health(); err == nil || !strings.Contains(err.Error(), large.ID.String()+" (SaleCreated, 26") {
				return errors.Join(errors.New("it does not"), err)
			}
			return nil
		})
		return large
	}
	large := appendLarge("too-large")
	log := grow(t, store, "limited", 2)
	require.ErrorContains(t, node.Health(), "flashsale webhooks skip kafka")
	skipped, _, err := relay.Cursor(store).Skip(t.Context(), uuid.Nil)
	require.NoError(t, err)
	require.Equal(t, large.ID, skipped.ID())
	log = slices.DeleteFunc(log, func(e events.Recorded) bool { return e.ID == large.ID })
	require.Equal(t, before, awaitTopic(t, broker, log), "nothing is repeated while the relay waits")

	taken := appendLarge("taken-later")
	broker.LimitBytes(t, topic, usualLimit)
	node.awaitPassed(t, store)
	rig.Await(t, "the relay to recover", node.Health)
	records := fmt.Sprint(broker.Records(t, topic))
	require.True(t, strings.Contains(records, taken.ID.String()))
	require.False(t, strings.Contains(records, large.ID.String()))
}
