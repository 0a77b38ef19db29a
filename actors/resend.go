package actors

import (
	"crypto/rand"
	"sync"
	"time"

	"flashsale/actors/resend"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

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

// attempt also returns a time by which the request had been sent.
func (e *Engine) attempt(actor events.Stream, request *pb.Request) (*pb.Reply, time.Time) {
	c := callers.Get().(*caller)
	e.send(actor, request, c.answer)
	sent := time.Now()
	reply := <-c.replies
	callers.Put(c)
	return reply, sent
}

// sending holds a time by which some requests had been sent. A resend must know it, and an answer can come sooner.
type sending struct {
	mutex sync.Mutex
	ended time.Time
}

func (s *sending) run(send func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	send()
	s.ended = time.Now()
}

func (s *sending) endedAt() time.Time {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.ended
}

// ask is submit that waits. It writes the Engine's caller into the request, which must not be shared.
func (e *Engine) ask(actor events.Stream, request *pb.Request) *pb.Reply {
	request.By = e.by
	c := callers.Get().(*caller)
	e.submit(actor, request, c.answer)
	reply := <-c.replies
	callers.Put(c)
	return reply
}

// submit sends a command with one outcome until its actor answers. The command must be safe to repeat.
func (e *Engine) submit(actor events.Stream, request *pb.Request, done func(*pb.Reply)) {
	var first sending
	first.run(func() {
		e.send(actor, request, func(reply *pb.Reply) {
			if !refusalOf(reply).GetResend() {
				done(reply)
				return
			}
			go func() {
				last := &pb.Reply{Refusal: resend.ErrInDoubt}
				e.survive(func() { last = e.resend(actor, request, reply, first.endedAt()) })
				done(last)
			}()
		})
	})
}

// resend goes on from the reply to an attempt that had been sent by a time.
func (e *Engine) resend(actor events.Stream, request *pb.Request, reply *pb.Reply, sent time.Time) *pb.Reply {
	for attempts := resend.Begin(request, sent); ; reply, sent = e.attempt(actor, request) {
		next := attempts.After(refusalOf(reply), sent, time.Now())
		time.Sleep(time.Until(next.At))
		switch {
		case next.InDoubt:
			return &pb.Reply{Refusal: resend.ErrInDoubt}
		case !next.Again:
			return reply
		}
	}
}

func refusalOf(reply *pb.Reply) *pb.Refusal {
	if len(reply.GetOutcomes()) > 0 {
		return reply.GetOutcomes()[0].GetRefusal()
	}
	return reply.GetRefusal()
}
