package relay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/sqlite"
	"flashsale/gateway/payments"
	"flashsale/internal/kafka"
	"flashsale/projections/relay"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/kafkarig"
)

// The subtests share a broker, and so a checkpoint. Each has its own log, and its own sale to know its events by.
func TestOnARealBroker(t *testing.T) {
	broker := kafkarig.Start(t)
	t.Run("one node relays, and another takes over", func(t *testing.T) { testTakeOver(t, broker) })
	t.Run("a node that is cut from the log makes way", func(t *testing.T) { testCutFromTheLog(t, broker) })
	t.Run("a foreign checkpoint is named, and can be reset", func(t *testing.T) { testForeignCheckpoint(t, broker) })
	t.Run("events and payments go back with the log", func(t *testing.T) { testLogGoesBack(t, broker) })
	t.Run("payments go back after a promotion that lost no published event", func(t *testing.T) { testUnnoticedLoss(t, broker) })
	t.Run("batches shrink to a topic's limit, and a larger event is named", func(t *testing.T) { testSizeLimit(t, broker) })
	t.Run("a copy takes over once its source has stopped", func(t *testing.T) { testCopy(t, broker) })
	t.Run("a copy after a purge and a backup before it are the same log", func(t *testing.T) { testPurge(t, broker) })
	t.Run("an upgrade goes on from a release's checkpoint", func(t *testing.T) { testReleasedCheckpoint(t, broker) })
	t.Run("a release's checkpoint names the log of a backup", func(t *testing.T) { testReleasedLineage(t, broker) })
	t.Run("another node takes over from one that was killed", func(t *testing.T) { testKilledRelay(t, broker) })
	t.Run("a node sells through an outage, and the topic ends up complete", func(t *testing.T) { testNode(t, broker) })
}

type member struct {
	*relay.Relay
	metrics *prometheus.Registry
}

func join(t *testing.T, broker *kafkarig.Broker, store events.Store) member {
	metrics := prometheus.NewRegistry()
	config := relay.Config{Store: store, Kafka: kafka.Settings{Brokers: []string{broker.Address}}, Metrics: metrics}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	config.Payments.Group, config.Payments.Topic = payments.Subscription()
	r, err := relay.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return member{r, metrics}
}

func (m member) metric(t *testing.T, name string) float64 {
	families, err := m.metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue() + family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	t.Fatalf("there is no metric %s", name)
	return 0
}

func (m member) awaitPassed(t *testing.T, store events.Store) {
	t.Helper()
	last, err := store.Last(t.Context())
	require.NoError(t, err)
	rig.Await(t, "the relay to pass the log's end", func() error {
		if !m.Passed(t.Context(), last) {
			return errors.Join(errors.New("it has not"), m.Foreign())
		}
		return nil
	})
	last.Major++
	require.False(t, m.Passed(t.Context(), last))
}

func (m member) awaitLag(t *testing.T, what string, reached func(float64) bool) {
	t.Helper()
	rig.Await(t, "the lag to "+what, func() error {
		if lag := m.metric(t, "flashsale_relay_lag_seconds"); !reached(lag) {
			return fmt.Errorf("it is %v", lag)
		}
		return nil
	})
}

func newLog(t *testing.T) events.Store {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// grow appends to several segments, and returns the whole log.
func grow(t *testing.T, store events.Store, sale string, perSegment int) (log []events.Recorded) {
	for segment := range 4 {
		stream := events.SegmentStream(sale, segment)
		head, err := store.Head(t.Context(), stream)
		require.NoError(t, err)
		batch := make([]events.Event, perSegment)
		for i := range batch {
			batch[i] = events.New(&pb.StockReserved{UserId: `"安"`, Quantity: 1}, time.Now())
		}
		require.NoError(t, events.Commit(t.Context(), store, stream, head.Revision, batch, events.Guard{}))
	}
	for page, err := range events.ReadAll(t.Context(), store, events.Position{}) {
		require.NoError(t, err)
		log = append(log, page...)
	}
	return log
}

type cloudEvent struct {
	SpecVersion, ID, Source, Type, Subject, DataContentType, SaleID, Stream, Position string

	Time     time.Time
	Revision events.Revision
	Data     json.RawMessage
}

// awaitTopic waits until the topic holds all of a one-sale log, checks it, and counts the repeats.
func awaitTopic(t *testing.T, broker *kafkarig.Broker, log []events.Recorded) (repeats int) {
	t.Helper()
	want := map[string]cloudEvent{}
	for _, e := range log {
		want[e.ID.String()] = cloudEvent{
			SpecVersion: "1.0", ID: e.ID.String(), Source: "/flashsale", Type: "flashsale.v1." + e.Type(),
			Subject: e.Stream.String(), DataContentType: "application/json", SaleID: e.Stream.Sale, Stream: e.Stream.String(),
			Position: e.Position.String(), Time: e.Time, Revision: e.Revision, Data: codec.AppendData(nil, e.Event),
		}
	}
	var read int64
	rig.Await(t, "the topic to be complete", func() error {
		// Reading it all is dear, so that is done only when it has grown.
		size, err := broker.Size("flashsale.events")
		if err != nil || size == read {
			time.Sleep(200 * time.Millisecond)
			return errors.Join(err, fmt.Errorf("it has stopped at %d records", read))
		}
		read = size
		next, distinct := map[string]events.Revision{}, 0
		repeats = 0
		for _, record := range broker.Records(t, "flashsale.events") {
			var got cloudEvent
			require.NoError(t, json.Unmarshal([]byte(record.Payload), &got))
			// The topic also has the other tests' logs, each of which may begin with its format.
			if _, own := want[got.ID]; !own && got.SaleID != log[len(log)-1].Stream.Sale {
				continue
			}
			require.Equal(t, want[got.ID], got)
			require.Equal(t, got.Stream, record.Key)
			require.Contains(t, record.Headers, "application/cloudevents+json; charset=UTF-8")
			require.LessOrEqual(t, got.Revision, next[got.Stream], "a gap in %s", got.Stream)
			if got.Revision < next[got.Stream] {
				repeats++
				continue
			}
			next[got.Stream]++
			distinct++
		}
		if distinct < len(log) {
			return fmt.Errorf("it has %d of %d events", distinct, len(log))
		}
		return nil
	})
	return repeats
}

func testTakeOver(t *testing.T, broker *kafkarig.Broker) {
	store := newLog(t)
	log := grow(t, store, "takeover", 300)
	active := join(t, broker, store)
	before := awaitTopic(t, broker, log)

	standby := join(t, broker, store)
	for range 3 {
		awaitTopic(t, broker, grow(t, store, "takeover", 10))
	}
	rig.Await(t, "exactly one node to relay", func() error {
		if standby.metric(t, "flashsale_relay_active") == 1 {
			active, standby = standby, active
		}
		if active.metric(t, "flashsale_relay_active")+standby.metric(t, "flashsale_relay_active") != 1 {
			return errors.New("none or both do")
		}
		return nil
	})
	for _, node := range []member{active, standby} {
		node.awaitPassed(t, store)
		node.awaitLag(t, "fall to zero", func(lag float64) bool { return lag == 0 })
	}
	require.NoError(t, active.Close())
	require.Equal(t, before, awaitTopic(t, broker, grow(t, store, "takeover", 10)), "an orderly hand-over repeats nothing")
	rig.Await(t, "the successor to be healthy", standby.Health)
}

// cutStore fails every read once it is cut.
type cutStore struct {
	events.Store
	cut context.Context
}

func (s cutStore) Last(ctx context.Context) (events.Position, error) {
	if s.cut.Err() != nil {
		return events.Position{}, errors.New("no route to the log")
	}
	return s.Store.Last(ctx)
}

func (s cutStore) Follow(ctx context.Context, after events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for page, err := range s.Store.Follow(ctx, after) {
			if err == nil {
				_, err = s.Last(ctx)
			}
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

func testCutFromTheLog(t *testing.T, broker *kafkarig.Broker) {
	setCheckpoint(t, broker, "start")
	store := newLog(t)
	cut, cutNow := context.WithCancel(t.Context())
	victim := join(t, broker, cutStore{store, cut})
	awaitTopic(t, broker, grow(t, store, "cut", 5))
	cutNow()
	log := grow(t, store, "cut", 5)
	rig.Await(t, "the node to leave the groups", func() error {
		if victim.Foreign() == nil {
			return errors.New("it has not")
		}
		return nil
	})
	require.Greater(t, victim.metric(t, "flashsale_relay_lag_seconds"), 4.0, "it has been without the log for 5 s")
	require.False(t, victim.Passed(t.Context(), log[len(log)-1].Position))
	join(t, broker, store)
	awaitTopic(t, broker, log)
}

func testForeignCheckpoint(t *testing.T, broker *kafkarig.Broker) {
	store := newLog(t)
	log := grow(t, store, "foreign", 5)
	elsewhere := grow(t, newLog(t), "elsewhere", 1)[0].Position.String()
	setCheckpoint(t, broker, elsewhere)
	r := join(t, broker, store)
	rig.Await(t, "the checkpoint to be refused", func() error {
		if err := r.Health(); !errors.Is(err, events.ErrForeignPosition) {
			return fmt.Errorf("its health is: %w", err)
		}
		return nil
	})
	require.ErrorContains(t, r.Health(), elsewhere)
	require.ErrorIs(t, r.Foreign(), events.ErrForeignPosition)
	require.Zero(t, r.metric(t, "flashsale_relay_events_total"))
	require.Positive(t, r.metric(t, "flashsale_relay_lag_seconds"))
	require.False(t, r.Passed(t.Context(), log[0].Position))

	setCheckpoint(t, broker, "start")
	awaitTopic(t, broker, log)
	rig.Await(t, "the relay to recover", r.Health)
	require.NoError(t, r.Foreign())
}

func setCheckpoint(t *testing.T, broker *kafkarig.Broker, value string) {
	connection, err := kafka.Connect(t.Context(), kafka.Settings{Brokers: []string{broker.Address}},
		kafka.Topic{Name: "flashsale.events.checkpoint", Partitions: 1, Compacted: true})
	require.NoError(t, err)
	require.NoError(t, connection.Close())
	broker.Produce(t, "flashsale.events.checkpoint", "relay", value)
}
