package actors

import (
	"context"
	"hash/crc32"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// The cluster kinds. An actor's identity is the name of its stream.
var kindNames = map[events.StreamKind]string{events.KindSale: "sale", events.KindSegment: "segment"}

var replyElsewhere = &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_busy, Resend: true, Detail: "the stock is moving to another node"}}

// residents are the actors that live on this node. They are the cluster's identity lookup, so a single node needs
// no provider and no socket.
type residents struct {
	member *cluster.Cluster
	log    *eventLog
	logger *slog.Logger
	owns   func(events.Stream) bool
	send   func(events.Stream, *pb.Request, func(*pb.Reply))
	// keepHoldsUntil is Config.KeepHoldsUntil.
	keepHoldsUntil time.Time
	// rivals is set if a stream may have a writer besides its resident.
	rivals atomic.Bool
	// freed counts how often stock has come free. Sales that share a counter only cost each other a round.
	freed [1024]atomic.Uint64

	// mu is held for reading while a request is admitted, so none is admitted to an actor that has been removed.
	mu       sync.RWMutex
	byStream map[events.Stream]*resident
	closed   bool
	running  sync.WaitGroup
}

func newResidents(log *eventLog, logger *slog.Logger, owns func(events.Stream) bool, send func(events.Stream, *pb.Request, func(*pb.Reply))) *residents {
	rs := &residents{log: log, logger: logger, owns: owns, send: send, byStream: map[events.Stream]*resident{}}
	rs.rivals.Store(log.store.Shared())

	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(warningsOnly{logger.Handler()}).With("library", "protoactor")
	}))
	// Process ids otherwise repeat after a restart, and a late reply could reach another caller.
	system.ProcessRegistry.SequenceID = uint64(time.Now().UnixNano())
	var kinds []*cluster.Kind
	for _, name := range kindNames {
		kinds = append(kinds, cluster.NewKind(name, actor.PropsFromProducer(func() actor.Actor { return new(grain) })))
	}
	rs.member = cluster.New(system, cluster.Configure("flashsale", nil, rs, nil, cluster.WithKinds(kinds...)))
	rs.member.IdentityLookup = rs
	return rs
}

func (rs *residents) freedOf(sale string) *atomic.Uint64 {
	return &rs.freed[crc32.ChecksumIEEE([]byte(sale))%uint32(len(rs.freed))]
}

// Deliver implements Local.
func (rs *residents) Deliver(stream events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	d := &delivery{request: request, answer: answer}
	d.lane, d.room = laneOf(request)
	for {
		rs.mu.RLock()
		r := rs.byStream[stream]
		admitted := r != nil && r.admit(d)
		rs.mu.RUnlock()
		switch {
		case admitted:
			r.post(d)
		case r != nil:
			answer(lanes[d.lane].full)
		case rs.activate(stream) != nil:
			continue
		default:
			answer(replyElsewhere)
		}
		return
	}
}

// activate returns nil if the actor may not live here.
func (rs *residents) activate(stream events.Stream) *resident {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	kind := rs.member.Config.Kinds[kindNames[stream.Kind]]
	if rs.closed || kind == nil || !rs.owns(stream) {
		return nil
	}
	r := rs.byStream[stream]
	if r == nil {
		r = &resident{home: rs, stream: stream}
		identity := cluster.NewClusterIdentity(stream.String(), kind.Kind)
		r.pid = rs.member.ActorSystem.Root.Spawn(cluster.WithClusterIdentity(kind.Props, identity))
		r.post(r)
		rs.byStream[stream] = r
		rs.running.Add(1)
	}
	return r
}

// remove takes a resident out of the lookup if may allows, and reports whether it is out.
func (rs *residents) remove(r *resident, may func() bool) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byStream[r.stream] == r && may() {
		delete(rs.byStream, r.stream)
	}
	return rs.byStream[r.stream] != r
}

func (rs *residents) evict(within time.Duration, leaves func(*resident) bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for stream, r := range rs.byStream {
		if leaves(r) {
			delete(rs.byStream, stream)
			r.post(drain{deadline: time.Now().Add(within)})
		}
	}
}

func (rs *residents) each(visit func(*resident)) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	for _, r := range rs.byStream {
		visit(r)
	}
}

// sweep passivates the actors that nobody has used since the last sweep.
func (rs *residents) sweep() {
	rs.each(func(r *resident) { r.post(sweep{}) })
}

// Rebalance implements Local.
func (rs *residents) Rebalance() {
	rs.evict(drainPatience, func(r *resident) bool { return !rs.owns(r.stream) })
}

// abandonAll ends every actor at once, with whatever it has decided and not yet written.
func (rs *residents) abandonAll() {
	rs.evict(0, func(*resident) bool { return true })
}

// Shutdown implements cluster.IdentityLookup. It returns when every actor has stopped.
func (rs *residents) Shutdown() {
	rs.mu.Lock()
	rs.closed = true
	rs.mu.Unlock()
	rs.evict(drainPatience, func(*resident) bool { return true })
	rs.running.Wait()
}

// Get implements cluster.IdentityLookup.
func (rs *residents) Get(identity *cluster.ClusterIdentity) *actor.PID {
	if stream, err := events.ParseStream(identity.GetIdentity()); err == nil {
		if r := rs.activate(stream); r != nil {
			return r.pid
		}
	}
	return nil
}

// RemovePid implements cluster.IdentityLookup. An actor removes itself before it stops, so nothing is left to do.
func (*residents) RemovePid(*cluster.ClusterIdentity, *actor.PID) {}

// Setup implements cluster.IdentityLookup.
func (*residents) Setup(*cluster.Cluster, []string, bool) {}

// warningsOnly drops the library's routine messages, which print whole commands.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
