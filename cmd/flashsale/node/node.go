// Package node joins the log, the actors, the projections and the gateway into one running node.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"flashsale/actors"
	"flashsale/actors/cluster"
	"flashsale/actors/scheduler"
	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/gateway"
	"flashsale/gateway/payments"
	"flashsale/projections"
	"flashsale/projections/relay"
	"flashsale/projections/webhooks"
)

// Node is a running node.
type Node struct {
	config  Config
	metrics *prometheus.Registry

	port   *net.TCPListener
	log    events.Store
	relay  *relay.Relay
	views  *projections.Views
	engine *actors.Engine
	// peers is nil unless the node is one of a cluster.
	peers  *cluster.Peers
	server *gateway.Server
	checks []gateway.Check

	webhooks *webhooks.Webhooks

	// closers are in the order in which their parts started.
	closers []func() error
	failed  chan error
	closed  chan struct{}
	once    sync.Once
}

// shutdownTimeout is above the longest that the actors take to answer.
const shutdownTimeout = 10 * time.Second

// Start returns once the node listens. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Kafka.Logger = config.Logger
	relaxCollector()
	n := &Node{config: config, metrics: prometheus.NewRegistry(), failed: make(chan error, 1), closed: make(chan struct{})}
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, start := range []func(context.Context) error{
		n.yieldToMove, n.bind, n.claimFolder, n.checkCluster, n.openLog, n.checkStanding, n.raiseFormat, n.measureSpace,
		n.startViews, n.startRelay, n.startWebhooks, n.startActors, n.startRetention, n.startPayments, n.startGateway,
	} {
		if err := start(ctx); err != nil {
			_ = n.Close() // The first error is the one to act on.
			return nil, err
		}
	}
	return n, nil
}

// bind comes before all else. Connections wait in the port's backlog until the gateway serves.
func (n *Node) bind(ctx context.Context) (err error) {
	if n.port, err = gateway.Bind(n.config.Listen, n.config.Access); err != nil {
		if _, missing := os.Stat(n.lockFile()); missing == nil {
			return cmp.Or(n.claimFolder(ctx), err) // If the same command is running, that says more than a taken port.
		}
		return err
	}
	n.closers = append(n.closers, func() error {
		_ = n.port.Close() // A gateway that has served has closed it.
		return nil
	})
	return nil
}

// checkCluster comes before the stores are opened, since opening migrates them.
func (n *Node) checkCluster(ctx context.Context) (err error) {
	if !n.config.clustered() {
		return nil
	}
	n.config.Cluster.Logger, n.config.Cluster.Metrics = n.config.Logger, n.metrics
	if n.peers, err = cluster.New(n.config.Cluster); err != nil {
		return err
	}
	n.closers = append(n.closers, n.peers.Close)
	return n.peers.CheckFormats(ctx)
}

func (n *Node) startActors(ctx context.Context) (err error) {
	config := actors.Config{
		Store: n.log, Logger: n.config.Logger, Metrics: n.metrics, KeepHoldsUntil: n.config.KeepHoldsUntil, DemandInterval: actors.DemandInterval,
		Followers: n.followers(), BeaconURLs: n.config.BeaconURLs,
	}
	if peers := n.peers; peers != nil {
		config.Peers = peers
		n.watch(peers.Failed())
		n.vital("peers", peers.Ready)
		n.optional("cluster", peers.Health)
	}
	if n.engine, err = actors.Start(ctx, config); err != nil {
		return err
	}
	n.closers = append(n.closers, n.engine.Close)
	n.watch(n.engine.Failed())
	n.checks = append(n.checks, gateway.Check{Name: "log_writes", Vital: true, Run: n.checkLogWrites})
	n.optional("beacon", n.engine.BeaconHealth)
	n.optional("draws", n.engine.DrawHealth)
	return nil
}

func (n *Node) startRetention(ctx context.Context) error {
	if n.config.Retain == 0 {
		return nil
	}
	retention := &scheduler.Retention{After: n.config.Retain, Log: n.log, Views: n.views, Purge: n.engine.Purge, Logger: n.config.Logger}
	stop := follow.Spawn(context.WithoutCancel(ctx), retention.Run)
	n.closers = append(n.closers, func() error {
		stop()
		return nil
	})
	return nil
}

func (n *Node) startPayments(ctx context.Context) error {
	if !n.config.usesKafka() {
		return nil
	}
	p, err := payments.Start(ctx, payments.Config{
		Engine: n.engine, Kafka: n.config.Kafka, Barred: n.relay.Foreign, Logger: n.config.Logger, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, p.Close)
	n.optional("kafka_payments", p.Health)
	return nil
}

func (n *Node) startGateway(context.Context) (err error) {
	n.server, err = gateway.New(gateway.Config{
		Engine: n.engine, Views: n.views, Log: n.log, Access: n.config.Access, Checks: n.checks, Logger: n.config.Logger, Metrics: n.metrics,
		Webhooks: webhookControls{n}, NoEventLoop: n.config.NoEventLoop, IdleTimeout: n.config.IdleTimeout,
	})
	if err != nil {
		return err
	}
	n.server.Serve(n.port)
	n.closers = append(n.closers, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		return n.server.Shutdown(ctx)
	})
	return nil
}

// vital is a check without which the node should get no traffic.
func (n *Node) vital(name string, check func() error) {
	n.checks = append(n.checks, gateway.Check{Name: name, Vital: true, Run: func(context.Context) error { return check() }})
}

// optional is a check of something that selling does not wait for.
func (n *Node) optional(name string, check func() error) {
	n.checks = append(n.checks, gateway.Check{Name: name, Run: func(context.Context) error { return check() }})
}

func (n *Node) watch(failed <-chan error) {
	go func() {
		select {
		case err := <-failed:
			select {
			case n.failed <- err:
			default:
			}
		case <-n.closed:
		}
	}()
}

// URL is where the gateway listens.
func (n *Node) URL() string {
	return n.server.URL()
}

// Failed reports the first fault that the node cannot get over. It must then be closed.
func (n *Node) Failed() <-chan error {
	return n.failed
}

// Drain asks load balancers and clients to go elsewhere. The node serves as before until it is closed.
func (n *Node) Drain() {
	n.server.Drain()
}

// Close answers the requests that have begun, and stops.
func (n *Node) Close() (err error) {
	n.once.Do(func() {
		close(n.closed)
		for _, closePart := range slices.Backward(n.closers) {
			err = errors.Join(err, closePart())
		}
	})
	return err
}
