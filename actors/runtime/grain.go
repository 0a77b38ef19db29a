package runtime

import (
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"flashsale/actors/machine"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	drainTimeout = 3 * time.Second
	drainPoll    = 5 * time.Millisecond
	// nearAlarm keeps an actor in memory whose next hold ends this soon: loading it again would delay the release.
	nearAlarm = 15 * time.Minute
	// retireAfter is how long the actors of a purged sale stay, to answer the nodes that have yet to read of the purge.
	retireAfter = 2500 * time.Millisecond
)

var replyAbandoned = &pb.Reply{Refusal: pb.Refuse(pb.Refusal_outcome_unknown,
	"the actor stopped before the event log confirmed the write; retry with the same key")}

// grain is one activation of a sale or a segment. Its mailbox is all that guards its machine.
type grain struct {
	mailbox
	host host
	// machine is nil once the activation is over, and only waits for its mailbox to empty.
	machine    *machine.Machine
	unanswered []*delivery
	used       bool
	stopped    bool
}

// newGrain keeps all that a turn needs side by side, since among many sales each is a miss of the processor's cache.
func newGrain(reg *Registry, stream events.Stream) *grain {
	g := &grain{mailbox: mailbox{registry: reg, stream: stream}, used: true}
	g.queue.workers, g.queue.actor = reg.log.workers, g
	g.host.open(&g.mailbox, func() { g.machine.Wake() })
	g.machine = machine.New(&g.host, stream, reg.rivals.Load())
	g.machine.KeepHoldsUntil(reg.keepHoldsUntil)
	g.machine.StartFrom(reg.openings)
	g.machine.Share(reg.lists.join(stream))
	return g
}

// Receive implements actor.Actor.
func (g *grain) Receive(ctx actor.Context) {
	defer g.recoverPanic()
	switch m := ctx.Message().(type) {
	case *delivery:
		g.take(m)
	case turn:
		if g.machine != nil {
			m()
		}
	case *appended:
		if g.machine != nil {
			m.done(m.err)
		}
	case released:
		if g.machine != nil {
			g.host.held, g.host.releasing = false, true
			g.machine.Resume()
			g.host.releasing = false
		}
	case sweep:
		g.sweep(ctx, m)
	case drain:
		g.drain(ctx, m)
	}
}

// brief picks the turns that a sender may run: those of a purchase or a step, from its arrival to its answer. Others may
// be long, or are posted under the registry's lock.
func (g *grain) brief(e envelope) bool {
	switch m := e.message.(type) {
	case *delivery:
		if m.lane == domain.LaneActors {
			return false
		}
	case *appended, released:
	default:
		return false
	}
	return g.machine != nil && g.machine.Brief()
}

func (g *grain) take(d *delivery) {
	if g.machine == nil {
		g.answer(d, replyElsewhere)
		return
	}
	g.used, d.slot = true, len(g.unanswered)
	g.unanswered = append(g.unanswered, d)
	g.machine.Handle(d.request, func(reply *pb.Reply) {
		last := len(g.unanswered) - 1
		g.unanswered[d.slot], g.unanswered[last].slot = g.unanswered[last], d.slot
		g.unanswered[last] = nil
		g.unanswered = g.unanswered[:last]
		g.answer(d, reply)
	})
}

func (g *grain) sweep(ctx actor.Context, m sweep) {
	unused := g.machine != nil && g.machine.Idle() && (m.purged || !g.used && !g.host.alarmWithin(nearAlarm))
	g.used = false
	if unused && g.registry.remove(&g.mailbox, g.owesNothing) {
		g.drain(ctx, drain{})
	}
}

// drain stands in for Proto.Actor's poison pill, which neither waits for an append nor answers what is behind it.
func (g *grain) drain(ctx actor.Context, m drain) {
	if g.machine != nil && (g.owesNothing() && g.machine.Idle() || time.Now().After(m.deadline)) {
		g.abandon()
	}
	switch {
	case g.machine != nil || !g.owesNothing():
		time.AfterFunc(drainPoll, func() { g.post(m) })
	case !g.stopped:
		g.stopped = true
		ctx.Stop(ctx.Self())
		g.registry.running.Done()
	}
}

func (g *grain) abandon() {
	g.machine = nil
	g.host.close()
	for _, d := range g.unanswered {
		g.answer(d, replyAbandoned)
	}
	g.unanswered = nil
}

// recoverPanic ends an activation that met a bug, so that the next one starts from the log.
func (g *grain) recoverPanic() {
	if cause := recover(); cause != nil {
		g.registry.logger.Error("an actor panicked", "actor", g.stream.String(), "cause", cause, "stack", string(debug.Stack()))
		g.registry.rivals.Store(true) // Its last append may yet land.
		g.registry.remove(&g.mailbox, func() bool { return true })
		g.abandon()
		g.post(drain{})
	}
}
