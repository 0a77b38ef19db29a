// Package webhooks posts the event log to URLs: in order, at least once, and signed as Standard Webhooks says.
// Each URL's progress is a cursor beside the log, which is also the lease of the one node that delivers to it.
package webhooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"flashsale/events"
	"flashsale/events/follow"
)

// Config is what webhooks need. Logger and Metrics may be nil.
type Config struct {
	Settings
	Store   events.Store
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// checkpointPrefix comes before a URL's name.
const checkpointPrefix = "webhook-"

type timing struct {
	follow.Timing
	look                              time.Duration
	attempt, firstRetry, longestRetry time.Duration
	finish                            time.Duration
}

var usualTiming = timing{
	look: 500 * time.Millisecond, Timing: follow.Timing{Renewal: time.Second, Lease: 3 * time.Second, Takeover: 4 * time.Second},
	attempt: 15 * time.Second, firstRetry: 200 * time.Millisecond, longestRetry: 10 * time.Second,
	finish: 2 * time.Second,
}

// Status is how delivery to one URL stands, whichever node does it.
type Status struct {
	// URL is the scheme, host and port.
	Name, URL, State string
	LagSeconds       float64
	Failures         int64
	Error            string
	// Refused is the event that holds up the rest, if the receiver has refused it alone.
	Refused follow.Refused
	Skips   int64
	// Gone says that the last answer was 410.
	Gone bool
}

const (
	stateLive     = "live"
	stateStandby  = "standby"
	stateRetrying = "retrying"
	stateFailing  = "failing"
	// stateAbsent is for a URL that the log knows, and this node was not given.
	stateAbsent = "absent"
	// stateForgotten is for a URL of this node that an operator has dropped. It is not listed.
	stateForgotten = "forgotten"
)

// Webhooks are one node's. They only read events, so selling never waits for them.
type Webhooks struct {
	store   events.Store
	logger  *slog.Logger
	all     []*webhook
	timing  timing
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// absent keeps cursors by name, since a cursor remembers how far it has searched a copied log.
	absent map[string]*follow.Cursor
}

// Start returns once every URL has a place in the log, and delivers in the background. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Webhooks, error) {
	return start(ctx, config, usualTiming)
}

func start(ctx context.Context, config Config, timing timing) (*Webhooks, error) {
	settings, err := config.parse()
	if err != nil {
		return nil, err
	}
	h := &Webhooks{
		store: config.Store, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), timing: timing, absent: map[string]*follow.Cursor{},
	}
	for _, target := range settings.targets {
		logger := h.logger.With("webhook", target.name, "url", target.origin)
		w := &webhook{
			store: h.store, receiver: newReceiver(target, settings.signers, timing.attempt), types: settings.types, timing: timing, logger: logger,
			cursor:   follow.NewCursor(h.store, checkpointPrefix+target.name, target.origin, timing.Timing, logger),
			claiming: follow.NewHealth(logger, "a webhook's progress cannot be read or saved", "a webhook's progress is saved again"),
			reading:  follow.NewHealth(logger, "a webhook is held up by the event log", "a webhook reads the event log again"),
		}
		w.register(config.Metrics)
		h.all = append(h.all, w)
	}
	for _, w := range h.all {
		if err := h.begin(ctx, w); err != nil {
			return nil, fmt.Errorf("keep the place of the webhook at %s in the event log: %w", w.receiver.origin, err)
		}
	}
	running, stop := context.WithCancel(context.Background())
	h.stop = stop
	for _, w := range h.all {
		h.running.Go(func() { w.run(running) })
	}
	return h, nil
}

// replacesWithin is how recently a URL must have failed for a new URL to be taken for its correction.
const replacesWithin = 24 * time.Hour

// begin gives a new URL its place: the end of the log, or else the place of a failing URL that this node no longer has.
// A mistyped or revoked URL can never catch up, so its events would otherwise reach nobody.
func (h *Webhooks) begin(ctx context.Context, w *webhook) error {
	last, err := h.store.Last(ctx)
	if err != nil {
		return err
	}
	names, err := h.names(ctx)
	if err != nil {
		return err
	}
	var former *follow.Progress
	for _, name := range names {
		p, known, _ := h.cursor(name).Stored(ctx) // Another URL's damaged checkpoint must not stop the start.
		if known && name == w.receiver.name {
			return w.cursor.Begin(ctx, last)
		}
		replaced := h.own(name) == nil && time.Since(time.Unix(p.FailedAt, 0)) < replacesWithin
		if replaced && (former == nil || p.At.Position.Compare(former.At.Position) < 0) {
			former = &p
		}
	}
	if former == nil {
		return w.cursor.Begin(ctx, last)
	}
	w.logger.Info("a new webhook begins with the events that a failing one did not accept", "former", former.Label)
	return w.cursor.BeginLike(ctx, *former)
}

func (w *webhook) register(registry prometheus.Registerer) {
	metrics, labels := promauto.With(registry), prometheus.Labels{"webhook": w.receiver.name}
	w.accepted = metrics.NewCounter(prometheus.CounterOpts{
		Name: "flashsale_webhook_events_total", Help: "Events that the webhook has accepted from this node, repeats included.", ConstLabels: labels,
	})
	w.failures = metrics.NewCounter(prometheus.CounterOpts{
		Name: "flashsale_webhook_failures_total", Help: "This node's attempts to deliver to the webhook that failed.", ConstLabels: labels,
	})
	w.limit = metrics.NewGauge(prometheus.GaugeOpts{
		Name: "flashsale_webhook_delivery_limit_bytes", Help: "The most bytes in a delivery, on the node that delivers to the webhook.", ConstLabels: labels,
	})
	metrics.NewCounterFunc(prometheus.CounterOpts{
		Name: "flashsale_webhook_skipped_total", Help: "Events that an operator has had the webhook skip, through any node.", ConstLabels: labels,
	}, func() float64 { return float64(w.status().Skips) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flashsale_webhook_lag_seconds", Help: "Age of the oldest event that the webhook has not accepted from any node.", ConstLabels: labels,
	}, func() float64 { return w.status().LagSeconds })
}

func statusOf(name string, cursor *follow.Cursor) Status {
	p, _ := cursor.State()
	return Status{
		Name: name, URL: p.Label, State: stateAbsent, LagSeconds: cursor.Lag().Round(time.Millisecond).Seconds(), Failures: p.Failures, Error: p.Error,
		Refused: p.Refused, Skips: p.Skips, Gone: p.Gone,
	}
}

// Statuses are those of this node's URLs, in their order. They are from memory, and so do not wait for the log.
func (h *Webhooks) Statuses() []Status {
	statuses := make([]Status, len(h.all))
	for i, w := range h.all {
		statuses[i] = w.status()
	}
	return slices.DeleteFunc(statuses, func(s Status) bool { return s.State == stateForgotten })
}

// Health says why events are not reaching a receiver.
func (h *Webhooks) Health() (err error) {
	for _, s := range h.Statuses() {
		if s.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s (%s): %s", s.URL, s.Name, s.Error))
		}
	}
	return err
}

// Absent describes the URLs that the log knows, and this node was not given.
func (h *Webhooks) Absent(ctx context.Context) (statuses []Status, err error) {
	names, err := h.names(ctx)
	for _, name := range names {
		if h.own(name) == nil {
			cursor := h.cursor(name)
			known, failure := cursor.Look(ctx)
			if s := statusOf(name, cursor); failure != nil {
				s.Error = failure.Error()
				statuses = append(statuses, s)
			} else if known {
				statuses = append(statuses, s)
			}
		}
	}
	return statuses, err
}

// Behind names a URL that is not known to have passed a position, of all that the log knows. It is empty if all have.
func (h *Webhooks) Behind(ctx context.Context, position events.Position) (name string, err error) {
	names, err := h.names(ctx)
	for _, name := range names {
		if !h.cursor(name).Passed(ctx, position) {
			return name, nil
		}
	}
	return "", err
}

// Cursor is the progress of a URL that the log knows, for an operator's commands. An unknown name is a *pb.Refusal.
func (h *Webhooks) Cursor(ctx context.Context, name string) (*follow.Cursor, error) {
	switch names, err := h.names(ctx); {
	case err != nil:
		return nil, fmt.Errorf("list the webhooks: %w", err)
	case !slices.Contains(names, name):
		return nil, follow.UnknownFollower()
	}
	return h.cursor(name), nil
}

// names are those of every URL that the log has a checkpoint for, even a forgotten one.
func (h *Webhooks) names(ctx context.Context) (names []string, err error) {
	checkpoints, err := h.store.CheckpointNames(ctx, checkpointPrefix)
	for _, checkpoint := range checkpoints {
		names = append(names, strings.TrimPrefix(checkpoint, checkpointPrefix))
	}
	return names, err
}

// own is nil unless this node has the URL.
func (h *Webhooks) own(name string) *webhook {
	for _, w := range h.all {
		if w.receiver.name == name {
			return w
		}
	}
	return nil
}

func (h *Webhooks) cursor(name string) *follow.Cursor {
	if w := h.own(name); w != nil {
		return w.cursor
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.absent[name] == nil {
		h.absent[name] = follow.NewCursor(h.store, checkpointPrefix+name, "", h.timing.Timing, h.logger)
	}
	return h.absent[name]
}

// Close gives the receivers a moment to catch up, and hands over to other nodes. What is left waits in the log.
func (h *Webhooks) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), h.timing.finish)
	defer cancel()
	for _, w := range h.all {
		w.finish(ctx)
	}
	h.stop()
	h.running.Wait()
	for _, w := range h.all {
		w.receiver.transport.CloseIdleConnections()
	}
	return nil
}
