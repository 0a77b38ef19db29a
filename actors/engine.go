// Package actors hosts every sale and every stock segment as a Proto.Actor virtual actor, and routes commands to them.
// What the actors decide is in package rules, how they commit it in package machine, and what runs them in package runtime.
package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/cluster"
	"github.com/prometheus/client_golang/prometheus"

	"flashsale/actors/demand"
	"flashsale/actors/drand"
	"flashsale/actors/lists"
	"flashsale/actors/runtime"
	"flashsale/actors/scheduler"
	"flashsale/events"
	"flashsale/events/standing"
	"flashsale/internal/beacon"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// Config is what an Engine runs on. Only Store is required.
type Config struct {
	Store   events.Store
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Peers makes the node one of a cluster. The Engine closes them.
	Peers Peers
	// IdleTime is how long an unused actor stays in memory. The default is five minutes.
	IdleTime time.Duration
	// KeepHoldsUntil holds back expiry: a hold that comes due before then is extended to that time. After a restore,
	// it gives the shop time to replay its payments.
	KeepHoldsUntil time.Time
	// DemandInterval is how often the node logs the purchases that it has refused. Without it they are not counted.
	DemandInterval time.Duration
	// Followers, if set, hold back the removal of a purged sale's events.
	Followers Followers
	// BeaconURLs are the relays from which draws by beacon get their rounds. Without any, those draws wait for DrawSale.
	BeaconURLs []string
	// BeaconChain is for tests. The default is quicknet.
	BeaconChain *beacon.Chain
}

// Followers are the scheduler's.
type Followers = scheduler.Followers

// Engine takes commands for any sale, wherever its actors live. Its methods expect valid input with the defaults
// filled in, answer within a few seconds, and fail only with a *pb.Refusal.
type Engine struct {
	*parts
	// by is who the events of this Engine's commands to a sale name. See As.
	by string
}

// parts is what all the Engines of a node share.
type parts struct {
	store     events.Store
	logger    *slog.Logger
	standing  *standing.Watcher
	catalog   *catalog
	registry  *runtime.Registry
	peers     Peers
	scheduler *scheduler.Scheduler
	chain     *beacon.Chain
	// demand is nil unless refusals are counted.
	demand *demand.Counter

	stopTasks context.CancelFunc
	tasks     sync.WaitGroup
}

// leaveTimeout bounds how long a closing node tries to tell its peers.
const leaveTimeout = 3 * time.Second

// Start opens for commands. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Engine, error) {
	if config.Peers != nil && !config.Store.Shared() {
		return nil, errors.New("a cluster needs an event log that all its nodes share")
	}
	e := &Engine{parts: &parts{store: config.Store, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), peers: config.Peers}}
	e.chain = cmp.Or(config.BeaconChain, beacon.Quicknet())
	relays, err := drand.New(e.chain, config.BeaconURLs)
	if err != nil {
		return nil, err
	}
	if e.standing, err = standing.Watch(ctx, e.store, e.logger); err != nil {
		return nil, err
	}
	e.registry = runtime.NewRegistry(runtime.Config{
		Store: e.store, Standing: e.standing, Logger: e.logger, Owns: e.owns, Send: e.send, Inform: e.inform, KeepHoldsUntil: config.KeepHoldsUntil,
		Openings: func(sale string) lists.Opening { return e.catalog.opening(sale) },
	})
	notice := e.registry.Log().Notice
	e.catalog = newCatalog(e.store, notice)
	e.scheduler = scheduler.New(scheduler.Config{
		Store: e.store, Logger: e.logger, Owns: e.owns, Deliver: e.registry.Deliver, Followers: config.Followers,
		Awake: e.registry.Has, Purged: e.notePurged, Rewind: e.rewind, Notice: notice, Recovering: e.standing.Recovering,
		Beacon: scheduler.Beacon{Fetch: relays.Fetch, Draw: func(sale string, round int64, signature []byte) error {
			_, err := e.drawFrom(sale, round, signature)
			return err
		}},
	})
	err = e.registerMetrics(config.Metrics)
	if err == nil && e.peers != nil {
		err = e.peers.Join(ctx, e.registry.Member(), e.registry, e.store)
	}
	if err != nil {
		e.registry.Shutdown()
		return nil, err
	}

	ctx, e.stopTasks = context.WithCancel(context.WithoutCancel(ctx))
	e.tasks.Go(func() { e.scheduler.Run(ctx) })
	e.tasks.Go(func() { e.standing.Run(ctx, notice) })
	if config.DemandInterval > 0 {
		e.demand = demand.NewCounter()
		e.tasks.Go(func() { e.keepLoggingDemand(ctx, config.DemandInterval) })
	}
	idleTime := cmp.Or(config.IdleTime, 5*time.Minute)
	e.tasks.Go(func() { wait.Every(ctx, idleTime, e.registry.Sweep) })
	return e, nil
}

func (e *Engine) registerMetrics(metrics prometheus.Registerer) error {
	if metrics == nil {
		return nil
	}
	purges := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flashsale_purges_pending", Help: "Purged sales whose events have not all been removed from the log.",
	}, e.scheduler.PendingPurges)
	recovering := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flashsale_recovering", Help: "1 while the log is a backup that an operator has yet to let sell.",
	}, func() float64 { return map[bool]float64{true: 1}[e.standing.Recovering()] })
	if err := errors.Join(metrics.Register(e.registry), metrics.Register(purges), metrics.Register(recovering)); err != nil {
		return fmt.Errorf("register the actors' metrics: %w", err)
	}
	return nil
}

func (e *Engine) notePurged(purge events.Purge) {
	e.catalog.notePurged(purge.Sale)
	e.registry.Retire(purge.Streams())
}

// rewind drops all that the node has read from a log that has gone back in time. The guards on appends are what keep
// that from overselling; this spares each actor finding it out alone.
func (e *Engine) rewind(ctx context.Context, cause error) error {
	if !e.store.Shared() {
		return fmt.Errorf("the event log was wiped or restored under this node, which must start again: %w", cause)
	}
	e.registry.Log().Notice(e.standing.Refresh(ctx)) // It may now be a backup.
	e.catalog.forget()
	e.registry.Rewind()
	e.inform(ctx, e.store.Epochs().State()) // Until they hear of it, the others may sell from the former history.
	e.logger.Warn("the event log was promoted, restored or wiped, and may lack its last events; loading every sale again")
	return nil
}

func (e *Engine) inform(ctx context.Context, state events.EpochState) {
	if e.peers != nil {
		e.peers.AwaitInformed(ctx, state)
	}
}

func (e *Engine) owns(actor events.Stream) bool {
	return e.peers == nil || e.peers.Owns(actor)
}

// send makes one attempt, and calls answer exactly once.
func (e *Engine) send(actor events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	if e.owns(actor) {
		e.registry.Deliver(actor, request, answer)
	} else {
		e.peers.Send(actor, request, answer)
	}
}

// Health fails while the event log does not take writes.
func (e *Engine) Health() error {
	return e.registry.Log().Health()
}

// Failed reports a log that this release cannot work with. The node must then stop.
func (e *Engine) Failed() <-chan error {
	return e.registry.Log().Failed()
}

// Close hands the actors to the peers, if any, and lets them finish what they have begun. It leaves the store open.
func (e *Engine) Close() error {
	e.stopTasks()
	e.tasks.Wait()
	if e.peers == nil {
		e.registry.Shutdown()
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	left := e.peers.Leave(ctx)
	e.registry.Shutdown()
	return errors.Join(left, e.peers.Close())
}

// Peers are the other nodes of a cluster. A single node has none.
type Peers interface {
	// Join completes member's configuration with a provider and a transport, and starts it. The member already has
	// its kinds and its identity lookup, which activates actors on this node only. A node does not stay with peers
	// that write to another log.
	Join(ctx context.Context, member *cluster.Cluster, local Local, log events.Store) error

	// Owns reports whether this node should run an actor. Every request asks, so it must be quick.
	Owns(actor events.Stream) bool

	// Send passes a request to the actor's owner without blocking, and calls answer exactly once. If the request
	// cannot have arrived, the reply is busy; if it may have, outcome_unknown. Both set Resend where another
	// attempt may find a new owner.
	Send(actor events.Stream, request *pb.Request, answer func(*pb.Reply))

	// AwaitInformed returns once the others know which epochs have ended, or have had their time to. They then sell
	// nothing more from a history that this node has left.
	AwaitInformed(ctx context.Context, state events.EpochState)

	// Leave gives up this node's actors to the others. Send works until Close.
	Leave(ctx context.Context) error

	Close() error
}

// Local is this node's runtime.Registry, as its peers see it.
type Local interface {
	Deliver(actor events.Stream, request *pb.Request, answer func(*pb.Reply))
	Together(deliver func())
	Rebalance()
}
