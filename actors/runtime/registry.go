// Package runtime hosts the machines of one node as Proto.Actor actors: their mailboxes, their timers, and their calls
// of the store.
package runtime

import (
	"context"
	"hash/crc32"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"

	"flashsale/actors/machine"
	"flashsale/events"
	"flashsale/events/standing"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// The cluster kinds. An actor's identity is the name of its stream.
var kindNames = map[events.StreamKind]string{events.KindSale: "sale", events.KindSegment: "segment"}

var replyElsewhere = &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_busy, Resend: true, Detail: "the stock is moving to another node"}}

// Registry holds the actors that live on this node. It is the cluster's identity lookup, so a single node needs
// no provider and no socket.
type Registry struct {
	member *cluster.Cluster
	log    *Log
	logger *slog.Logger
	owns   func(events.Stream) bool
	send   func(events.Stream, *pb.Request, func(*pb.Reply))
	// keepHoldsUntil is Config.KeepHoldsUntil.
	keepHoldsUntil time.Time
	openings       machine.Openings
	// rivals is set if a stream may have a writer besides its actor here.
	rivals atomic.Bool
	// freed counts how often stock has come free. Sales that share a counter only cost each other a round.
	freed [1024]atomic.Uint64

	// mu is held for reading while a request is admitted, so none is admitted to an actor that has been removed.
	mu       sync.RWMutex
	byStream map[events.Stream]*mailbox
	lists    listsBySale
	// spawning is the grain that its kind's Props are making an actor of.
	spawning *grain
	closed   bool
	running  sync.WaitGroup
}

// Config is what a Registry runs on.
type Config struct {
	Store    events.Store
	Standing *standing.Watcher
	Logger   *slog.Logger
	// Owns reports whether an actor may live on this node.
	Owns func(events.Stream) bool
	// Send passes a request to an actor on any node, and calls answer exactly once.
	Send func(actor events.Stream, request *pb.Request, answer func(*pb.Reply))
	// Inform returns once the other nodes know of the epochs that have ended.
	Inform func(context.Context, events.EpochState)
	// KeepHoldsUntil and Openings are the machines'.
	KeepHoldsUntil time.Time
	Openings       machine.Openings
}

// NewRegistry has no actors until a request is delivered.
func NewRegistry(config Config) *Registry {
	log, logger := newLog(config), config.Logger
	reg := &Registry{
		log: log, logger: logger, owns: config.Owns, send: config.Send, keepHoldsUntil: config.KeepHoldsUntil,
		openings: config.Openings, byStream: map[events.Stream]*mailbox{}, lists: listsBySale{},
	}
	reg.rivals.Store(config.Store.Shared())
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(warningsOnly{logger.Handler()}).With("library", "protoactor")
	}))
	// Process ids otherwise repeat after a restart, and a late reply could reach another caller.
	system.ProcessRegistry.SequenceID = uint64(time.Now().UnixNano())
	// cluster.NewKind would wrap every message in an envelope, for the sake of a cache of pids that the registry replaces.
	props := actor.PropsFromProducer(func() actor.Actor { return reg.spawning },
		actor.WithMailbox(func() actor.Mailbox { return &reg.spawning.queue }))
	var kinds []*cluster.Kind
	for _, name := range kindNames {
		kinds = append(kinds, &cluster.Kind{Kind: name, Props: props})
	}
	reg.member = cluster.New(system, cluster.Configure("flashsale", nil, reg, nil, cluster.WithKinds(kinds...)))
	reg.member.IdentityLookup = reg
	return reg
}

// Log is the store as the actors use it.
func (reg *Registry) Log() *Log { return reg.log }

// Member is this node in Proto.Actor's cluster. It has its kinds and its identity lookup, and has not been started.
func (reg *Registry) Member() *cluster.Cluster { return reg.member }

func (reg *Registry) freedOf(sale string) *atomic.Uint64 {
	return &reg.freed[crc32.ChecksumIEEE([]byte(sale))%uint32(len(reg.freed))]
}

// Deliver passes a request to an actor of this node, and runs the actor's turn if that is brief. It calls answer, which
// must not block, exactly once. For an actor that the node does not own, the reply is busy with Resend.
func (reg *Registry) Deliver(stream events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	d := &delivery{request: request, answer: answer}
	d.lane, d.room = domain.LaneOf(request)
	for {
		reg.mu.RLock()
		r := reg.byStream[stream]
		admitted := r != nil && r.admit(d)
		reg.mu.RUnlock()
		switch {
		case admitted:
			r.post(d)
		case r != nil:
			answer(lanes[d.lane].full)
		case reg.activate(stream) != nil:
			continue
		default:
			answer(replyElsewhere)
		}
		return
	}
}

// Together lets the requests that deliver passes on share one commit.
func (reg *Registry) Together(deliver func()) { reg.log.Together(deliver) }

// activate returns nil if the actor may not live here.
func (reg *Registry) activate(stream events.Stream) *mailbox {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	kind := reg.member.Config.Kinds[kindNames[stream.Kind]]
	if reg.closed || kind == nil || !reg.owns(stream) {
		return nil
	}
	r := reg.byStream[stream]
	if r == nil {
		g := newGrain(reg, stream)
		r, reg.spawning = &g.mailbox, g
		r.pid = reg.member.ActorSystem.Root.Spawn(kind.Props)
		reg.spawning = nil
		reg.byStream[stream] = r
		reg.running.Add(1)
	}
	return r
}

// remove takes a mailbox out of the lookup if may allows, and reports whether it is out.
func (reg *Registry) remove(r *mailbox, may func() bool) bool {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.byStream[r.stream] == r && may() {
		delete(reg.byStream, r.stream)
		reg.lists.leave(r.stream)
	}
	return reg.byStream[r.stream] != r
}

func (reg *Registry) evict(within time.Duration, leaves func(*mailbox) bool) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	for stream, r := range reg.byStream {
		if leaves(r) {
			delete(reg.byStream, stream)
			reg.lists.leave(stream)
			r.post(drain{deadline: time.Now().Add(within)})
		}
	}
}

func (reg *Registry) each(visit func(*mailbox)) {
	reg.mu.RLock()
	defer reg.mu.RUnlock()
	for _, r := range reg.byStream {
		visit(r)
	}
}

// Sweep passivates the actors that nobody has used since the last sweep.
func (reg *Registry) Sweep() {
	reg.each(func(r *mailbox) { r.post(sweep{}) })
}

// Has reports whether an actor is in memory.
func (reg *Registry) Has(stream events.Stream) bool {
	reg.mu.RLock()
	defer reg.mu.RUnlock()
	return reg.byStream[stream] != nil
}

// Retire passivates the actors of a purged sale soon, so that they do not pile up until a sweep.
func (reg *Registry) Retire(streams []events.Stream) {
	if !slices.ContainsFunc(streams, reg.Has) {
		return
	}
	time.AfterFunc(retireAfter, func() {
		reg.mu.RLock()
		defer reg.mu.RUnlock()
		for _, stream := range streams {
			if r := reg.byStream[stream]; r != nil {
				r.post(sweep{purged: true})
			}
		}
	})
}

// Rebalance drains and stops the actors that this node no longer owns. It does not wait for them.
func (reg *Registry) Rebalance() {
	reg.evict(drainTimeout, func(r *mailbox) bool { return !reg.owns(r.stream) })
}

// Rewind follows a restore of the log. It ends every actor at once, with whatever it has decided and not yet written.
func (reg *Registry) Rewind() {
	reg.log.raisedIn.Store(nil)
	reg.evict(0, func(*mailbox) bool { return true })
}

// Shutdown implements cluster.IdentityLookup. It returns when every actor has stopped.
func (reg *Registry) Shutdown() {
	reg.mu.Lock()
	reg.closed = true
	reg.mu.Unlock()
	reg.evict(drainTimeout, func(*mailbox) bool { return true })
	reg.running.Wait()
	reg.log.close()
}

// Get implements cluster.IdentityLookup.
func (reg *Registry) Get(identity *cluster.ClusterIdentity) *actor.PID {
	if stream, err := events.ParseStream(identity.GetIdentity()); err == nil {
		if r := reg.activate(stream); r != nil {
			return r.pid
		}
	}
	return nil
}

// RemovePid implements cluster.IdentityLookup. An actor removes itself before it stops, so nothing is left to do.
func (*Registry) RemovePid(*cluster.ClusterIdentity, *actor.PID) {}

// Setup implements cluster.IdentityLookup.
func (*Registry) Setup(*cluster.Cluster, []string, bool) {}

// warningsOnly drops the library's routine messages, which print whole commands.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
