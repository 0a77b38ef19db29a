package sim

import (
	"time"

	"flashsale/actors/resend"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// callTimeout is when a sender gives up on a reply, as a peer does.
const callTimeout = resend.CopyLifetime

var replyLost = &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_outcome_unknown, Resend: true, Detail: "no reply came"}}

type message struct {
	to      events.Stream
	request *pb.Request
	// once is set for a keyless command, which the product never sends twice.
	once bool
	// witness, if set, is called as each copy arrives, and what it returns is called as that copy is answered.
	witness func() func(*pb.Reply)
}

func (w *world) owner(actor events.Stream) *node {
	return w.nodes[(actor.Segment+int(actor.Kind))%len(w.nodes)]
}

// call is a message between actors, which may also arrive twice.
func (w *world) call(m message, done func(*pb.Reply)) {
	finish := w.awaitReply(done)
	w.transmit(m, w.latency(), time.Time{}, finish)
	if w.strikes(repeatMessage) {
		w.transmit(m, w.upTo(callTimeout), time.Time{}, finish)
	}
}

// send is one attempt at a command. Its sender may give up on it long before it arrives.
func (w *world) send(m message, done func(*pb.Reply)) {
	finish, delay := w.awaitReply(done), w.latency()
	if w.strikes(lateCopy) {
		delay = w.upTo(2 * callTimeout)
	}
	if !m.once && w.strikes(breakLink) {
		w.after(w.upTo(delay), func() { finish(replyLost) })
	}
	w.transmit(m, delay, w.now.Add(callTimeout), finish)
}

// awaitReply calls done once: with the first reply to get back, or with replyLost.
func (w *world) awaitReply(done func(*pb.Reply)) (finish func(*pb.Reply)) {
	finished := false
	finish = func(reply *pb.Reply) {
		if !finished {
			finished = true
			done(reply)
		}
	}
	w.after(callTimeout, func() { finish(replyLost) })
	return finish
}

func (w *world) transmit(m message, delay time.Duration, deadline time.Time, finish func(*pb.Reply)) {
	if w.strikes(loseMessage) {
		return
	}
	lossesBefore := w.store.losses
	w.after(delay, func() {
		if !w.conditions.shared && w.store.losses != lossesBefore && deadline.IsZero() {
			return // An embedded node's own messages end with it, before its log can be restored.
		}
		receiver := w.owner(m.to)
		if other := w.nodes[w.random.IntN(len(w.nodes))]; other != receiver && w.strikes(misroute) {
			receiver = other
		}
		check, losses, arrived := func(*pb.Reply) {}, w.store.losses, w.now
		if m.witness != nil {
			check = m.witness()
		}
		request := m.request
		if !deadline.IsZero() {
			request = &pb.Request{Kind: request.GetKind(), By: request.GetBy(), DeadlineUs: deadline.Add(receiver.skew).UnixMicro()}
		}
		receiver.deliver(m.to, request, func(reply *pb.Reply) {
			if !deadline.IsZero() {
				reply = w.retryDamage(reply)
			}
			if w.store.losses == losses { // Otherwise it may be true of the history that was lost.
				check(reply)
				w.finality.noteAnswer(m, arrived, reply)
			}
			if !w.strikes(loseMessage) {
				w.after(w.latency(), func() { finish(reply) })
			}
		})
	})
}
