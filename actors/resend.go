package actors

import (
	"crypto/rand"
	"sync"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// resendPatience is how long a command is resent while its actor moves.
	resendPatience = 3500 * time.Millisecond
	firstPause     = 2 * time.Millisecond
	longestPause   = 100 * time.Millisecond
)

var errInDoubt = pb.Refuse(pb.Refusal_outcome_unknown, "a node did not answer, and may yet carry this out; retry with the same key")

// resender paces the attempts at one command.
type resender struct {
	deadline time.Time
	pause    time.Duration
}

func newResender() resender {
	return resender{time.Now().Add(resendPatience), firstPause}
}

// again waits for the next attempt, or reports that there is none.
func (r *resender) again() bool {
	if time.Until(r.deadline) < r.pause {
		return false
	}
	time.Sleep(r.pause)
	r.pause = min(2*r.pause, longestPause)
	return true
}

func unknown(refusal *pb.Refusal) bool {
	return refusal.GetCode() == pb.Refusal_outcome_unknown
}

// mintKey makes a keyless command safe to resend to another node.
func mintKey() string {
	return "minted-" + rand.Text()
}

// caller waits for one reply at a time.
type caller struct {
	replies chan *pb.Reply
	answer  func(*pb.Reply)
}

var callers = sync.Pool{New: func() any {
	replies := make(chan *pb.Reply, 1)
	return &caller{replies, func(reply *pb.Reply) { replies <- reply }}
}}

func (e *Engine) attempt(actor events.Stream, request *pb.Request) *pb.Reply {
	c := callers.Get().(*caller)
	defer callers.Put(c)
	e.send(actor, request, c.answer)
	return <-c.replies
}

// ask sends a command that is safe to repeat until its actor answers. inDoubt means that an earlier attempt may have
// arrived, or may still.
func (e *Engine) ask(actor events.Stream, request *pb.Request) (reply *pb.Reply, inDoubt bool) {
	attempts := newResender()
	for {
		reply = e.attempt(actor, request)
		if !reply.GetRefusal().GetResend() || !attempts.again() {
			return reply, inDoubt
		}
		inDoubt = inDoubt || unknown(reply.GetRefusal())
	}
}
