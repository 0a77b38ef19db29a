// Package relay publishes the event log to Kafka: every event, in its stream's order, at least once.
package relay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events/follow"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"flashsale/events"
	"flashsale/internal/kafka"
	"flashsale/internal/wait"
)

var eventsTopic = kafka.Topic{Name: "flashsale.events", Partitions: 16}

const (
	retryPause = time.Second
	// checkpointInterval bounds what is published twice after a crash.
	checkpointInterval = time.Second
	claimInterval      = 50 * time.Millisecond
)

// Config is what a relay needs. Logger and Metrics may be nil.
type Config struct {
	Store   events.Store
	Kafka   kafka.Settings
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Payments, if set, goes back with the relay when the log does.
	Payments Payments
}

// Relay is one node's candidate for relaying. It only reads the log, so selling never waits for it.
type Relay struct {
	store      events.Store
	connection *kafka.Connection
	payments   Payments
	logger     *slog.Logger
	health     *follow.Health
	lag        *follow.Lag
	cursor     *follow.Cursor
	foreign    atomic.Pointer[error]
	// checkpoint is the position of the latest one that was of this log.
	checkpoint atomic.Pointer[events.Position]
	stop       context.CancelFunc
	stopped    chan struct{}

	active              prometheus.Gauge
	published, failures prometheus.Counter
}

// Start connects to Kafka, and relays in the background whenever this node is the chosen one.
func Start(ctx context.Context, config Config) (*Relay, error) {
	connection, err := kafka.Connect(ctx, config.Kafka, eventsTopic, checkpointTopic)
	if err != nil {
		return nil, err
	}
	cursor := Cursor(config.Store)
	if err := errors.Join(connection.Register(config.Metrics), cursor.Begin(ctx, events.Position{})); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	running, stop := context.WithCancel(context.Background())
	metrics, logger := promauto.With(config.Metrics), cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	r := &Relay{
		store: config.Store, connection: connection, payments: config.Payments, stop: stop, stopped: make(chan struct{}),
		logger: logger, cursor: cursor, lag: follow.NewLag(config.Store),
		health: follow.NewHealth(logger, "cannot relay events to Kafka; selling goes on, and the relay keeps trying", "the relay to Kafka has recovered"),
		active: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "flashsale_relay_active", Help: "1 on the node that publishes the log to Kafka.",
		}),
		published: metrics.NewCounter(prometheus.CounterOpts{
			Name: "flashsale_relay_events_total", Help: "Events that this node has published to Kafka, repeats included.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "flashsale_relay_failures_total", Help: "Attempts to relay that failed.",
		}),
	}
	r.foreign.Store(&errUnread)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flashsale_relay_lag_seconds", Help: "Age of the oldest event that the checkpoint in Kafka does not cover.",
	}, func() float64 { return r.lag.Latest().Seconds() })
	go r.run(running)
	return r, nil
}

// Cursor is how far the relay has got, for the nodes that have no Kafka to ask. It moves only when a purge has been
// published, since that is all that they wait for. It also names an event that Kafka refuses, for an operator to skip.
func Cursor(store events.Store) *follow.Cursor {
	return follow.NewCursor(store, "relay", "kafka", follow.Timing{Lease: 3 * checkpointInterval}, nil) // A relay writes or answers well within that.
}

func (r *Relay) run(ctx context.Context) {
	defer close(r.stopped)
	lease := &groupLease{relay: r, offers: make(chan grant)}
	var tasks sync.WaitGroup
	tasks.Go(func() { r.watchCheckpoints(ctx) })
	tasks.Go(func() { wait.Every(ctx, checkpointInterval, func() { r.measureLag(ctx) }) })
	tasks.Go(func() { wait.Every(ctx, checkpointInterval, func() { r.stayKnown(ctx) }) })
	tasks.Go(func() { kafka.Unless(ctx, r.Foreign, lease.stand) })
	follow.Hold(ctx, lease, claimInterval, func(error) {}, r.publishAll) // A claim only reads memory, and cannot fail.
	tasks.Wait()
}

// stayKnown keeps a node without Kafka from forgetting the relay while this one still runs it, also during an outage.
func (r *Relay) stayKnown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	_ = r.cursor.Begin(ctx, events.Position{}) // The next round tries again.
}

// measureLag holds the checkpoint against the log, on every node. While it cannot, the lag grows.
func (r *Relay) measureLag(ctx context.Context) {
	if r.Foreign() == nil {
		_, _ = r.lag.Measure(ctx, *r.checkpoint.Load())
	}
}

// Passed reports whether Kafka is known to have every event up to a position, whichever node published them.
func (r *Relay) Passed(ctx context.Context, position events.Position) bool {
	if r.Foreign() != nil {
		return false
	}
	// The log may have lost its end since the checkpoint was last judged.
	published := *r.checkpoint.Load()
	return published.Compare(position) >= 0 && follow.Check(ctx, r.store, published) == nil
}

func (r *Relay) fail(err error) {
	r.failures.Inc()
	r.health.Report(err)
}

// Health says why events are not reaching Kafka, as far as this node knows.
func (r *Relay) Health() error {
	return cmp.Or(r.health.Err(), r.connection.Health())
}

// Close saves the checkpoint and hands over to another node. What is not yet published waits in the log.
func (r *Relay) Close() error {
	r.stop()
	r.connection.CloseAfter(r.stopped)
	return nil
}
