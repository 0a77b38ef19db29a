package node

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"flashsale/events/follow"

	"flashsale/events"
	"flashsale/gateway/payments"
	"flashsale/projections"
	"flashsale/projections/relay"
	"flashsale/projections/webhooks"
)

// relayName stands for the relay to Kafka, where a webhook's name could.
const relayName = "kafka"

// followers are all that must have read a purge before its sale's events are removed, whichever node runs them.
type followers struct {
	*Node
	// relayCursor is what the log knows of a relay.
	relayCursor *follow.Cursor
	complain    rate.Sometimes
	// held is the purge that has been waiting since heldSince. Only the goroutine that removes sales uses them.
	held      events.Position
	heldSince time.Time
}

func (n *Node) followers() *followers {
	return &followers{Node: n, relayCursor: relay.Cursor(n.log), complain: rate.Sometimes{Interval: time.Minute}}
}

// usualWait is how long followers that work may take to pass a purge, which is not worth a line in the log.
const usualWait = 3 * time.Second

func (f *followers) Passed(ctx context.Context, position events.Position) bool {
	follower, remedy := f.behind(ctx, position)
	if follower == "" {
		return true
	}
	if position != f.held {
		f.held, f.heldSince = position, time.Now()
	}
	if time.Since(f.heldSince) > usualWait {
		f.complain.Do(func() {
			f.config.Logger.Warn("the removal of a purged sale's events waits for a follower", "follower", follower, "remedy", remedy)
		})
	}
	return false
}

// behind names a follower that is not known to have passed a position, and what an operator can do about it.
func (f *followers) behind(ctx context.Context, position events.Position) (follower, remedy string) {
	const forget = "; if it is gone for good, run: flashsale webhooks forget "
	switch name, err := f.webhooks.Behind(ctx, position); {
	case err != nil:
		return "webhooks", "mend the event log: " + err.Error()
	case name != "":
		return "webhook " + name, "see what holds it up with flashsale webhooks" + forget + name
	case f.relay != nil && !f.relay.Passed(ctx, position):
		return relayName, "see kafka_events in /readyz"
	case f.relay == nil && !f.relayCursor.Passed(ctx, position):
		return relayName, "run a node with --kafka" + forget + relayName
	case !f.views.Passed(ctx, position):
		return "views", "see views_database in /readyz, and GET /v1/projections"
	}
	return "", ""
}

func (n *Node) startViews(ctx context.Context) (err error) {
	n.views, err = projections.Start(ctx, projections.Config{
		Store: n.log, Folder: n.config.Data, URL: n.config.Views, Logger: n.config.Logger, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.views.Close)
	n.watch(n.views.Failed())
	n.vital("stock_view", n.views.Ready)
	n.vital("views_lease", n.views.Lease)
	n.optional("views_database", n.views.Health)
	return nil
}

func (n *Node) startRelay(ctx context.Context) error {
	if !n.config.usesKafka() {
		return nil
	}
	config := relay.Config{Store: n.log, Kafka: n.config.Kafka, Logger: n.config.Logger, Metrics: n.metrics}
	config.Payments.Group, config.Payments.Topic = payments.Subscription()
	r, err := relay.Start(ctx, config)
	if err != nil {
		return err
	}
	n.relay = r
	n.closers = append(n.closers, r.Close)
	n.optional("kafka_events", r.Health)
	return nil
}

// WebhookSettings are the URLs to post events to, the secrets that sign them, and the types to post.
type WebhookSettings = webhooks.Settings

// startWebhooks comes before the actors, so that a new URL gets their first event, and their last at a stop.
func (n *Node) startWebhooks(ctx context.Context) (err error) {
	n.webhooks, err = webhooks.Start(ctx, webhooks.Config{
		Settings: n.config.Webhooks, Store: n.log, Logger: n.config.Logger, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.webhooks.Close)
	if len(n.config.Webhooks.URLs) > 0 {
		n.optional("webhooks", n.webhooks.Health)
	}
	return nil
}
