package runtime

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// mailbox is an actor as others see it, and bounds its queue. Proto.Actor's own bounded mailboxes spin when full.
type mailbox struct {
	queue    queue
	registry *Registry
	stream   events.Stream
	pid      *actor.PID
	// admitted is the room taken by requests that have no answer yet. The actor does not stop while there is any.
	admitted [domain.LaneCount]atomic.Int64
}

// message is anything that a grain receives.
type message interface{ forGrain() }

type (
	// delivery is a request with its way back.
	delivery struct {
		request *pb.Request
		answer  func(*pb.Reply)
		lane    domain.Lane
		room    int64
		// slot is its index among the grain's unanswered deliveries.
		slot int
	}
	// turn continues the machine after an alarm, a read or a reply.
	turn func()
	// released ends a wait at the log's gate.
	released struct{}
	// sweep passivates the actor if it is unused. The actor of a purged sale need only be idle.
	sweep struct{ purged bool }
	// drain stops the actor once it has finished its work, or at the deadline.
	drain struct{ deadline time.Time }
)

func (*delivery) forGrain() {}
func (*appended) forGrain() {}
func (released) forGrain()  {}
func (turn) forGrain()      {}
func (sweep) forGrain()     {}
func (drain) forGrain()     {}

func (r *mailbox) post(m message) {
	r.queue.PostUserMessage(m)
}

func (r *mailbox) admit(d *delivery) bool {
	if r.admitted[d.lane].Add(d.room) > lanes[d.lane].bound {
		r.admitted[d.lane].Add(-d.room)
		return false
	}
	return true
}

func (r *mailbox) answer(d *delivery, reply *pb.Reply) {
	r.admitted[d.lane].Add(-d.room)
	d.answer(reply)
}

func (r *mailbox) owesNothing() bool {
	for l := range r.admitted {
		if r.admitted[l].Load() != 0 {
			return false
		}
	}
	return true
}

// lanes bound an actor's mailbox. A request takes up room from its arrival to its answer, which covers waiting for
// stock and for the log.
var lanes = [domain.LaneCount]struct {
	bound int64
	full  *pb.Reply
}{
	domain.LanePurchases: {16384, busy("too many purchases are waiting")},
	domain.LaneSteps:     {8192, busy("too many requests are waiting")},
	domain.LaneActors:    {4096, busy("too many messages between actors are waiting")},
}

func busy(detail string) *pb.Reply {
	return &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_busy, Detail: detail}}
}
