package relay_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/payments"
	"flashsale/internal/kafka"
	"flashsale/test/rig"
	"flashsale/test/rig/kafkarig"
)

// testUnnoticedLoss promotes a standby that has all that the relay had read, but lacks the effect of the last payment.
func testUnnoticedLoss(t *testing.T, broker *kafkarig.Broker) {
	setCheckpoint(t, broker, "start")
	store, paid := newLog(t), &till{taken: map[string]int{}}
	require.NoError(t, store.Epochs().Meet(events.Epoch{System: 7, Timeline: 1}))
	node := join(t, broker, store)
	consumer, err := payments.Start(t.Context(), payments.Config{
		Engine: paid, Kafka: kafka.Settings{Brokers: []string{broker.Address}}, Barred: node.Foreign,
	})
	require.NoError(t, err)
	defer consumer.Close()
	log := grow(t, store, "promoted", 1)
	awaitRecord(t, broker, "flashsale.events.checkpoint", `"position":"`+log[len(log)-1].Position.String())
	broker.Produce(t, "flashsale.payments", "promoted", `{"reservation_id": "r", "outcome": "paid", "reference": "unnoticed"}`)
	paid.await(t, "unnoticed", 1)
	before := awaitTopic(t, broker, log)

	require.NoError(t, store.Epochs().Meet(events.Epoch{System: 7, Timeline: 2}))
	paid.await(t, "unnoticed", 2)
	require.Equal(t, before, awaitTopic(t, broker, grow(t, store, "promoted", 1)))
	rig.Await(t, "the relay to recover", func() error { return errors.Join(node.Health(), node.Foreign()) })
}
