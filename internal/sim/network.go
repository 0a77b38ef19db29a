package sim

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// callPatience is when a sender gives up on a reply, as a peer does.
const callPatience = 3 * time.Second

var replyLost = &pb.Reply{Refusal: pb.Refuse(pb.Refusal_outcome_unknown, "no reply came")}

type message struct {
	to      events.Stream
	request *pb.Request
	// repeatable is unset for a keyless command, which the product never sends twice.
	repeatable bool
	// witness, if set, is called as each copy arrives, and what it returns is called as that copy is answered.
	witness func() func(*pb.Reply)
}

func (w *world) owner(actor events.Stream) *node {
	return w.nodes[(actor.Segment+int(actor.Kind))%len(w.nodes)]
}

// send calls done once: with the first reply to get back, or with replyLost.
func (w *world) send(m message, done func(*pb.Reply)) {
	finished := false
	finish := func(reply *pb.Reply) {
		if !finished {
			finished = true
			done(reply)
		}
	}
	w.after(callPatience, func() { finish(replyLost) })
	w.transmit(m, w.latency(), finish)
	if m.repeatable && w.strikes(repeatMessage) {
		w.transmit(m, w.upTo(callPatience), finish)
	}
}

func (w *world) transmit(m message, delay time.Duration, finish func(*pb.Reply)) {
	if w.strikes(loseMessage) {
		return
	}
	w.after(delay, func() {
		receiver := w.owner(m.to)
		if other := w.nodes[w.random.IntN(len(w.nodes))]; other != receiver && w.strikes(misroute) {
			receiver = other
		}
		check := func(*pb.Reply) {}
		if m.witness != nil {
			check = m.witness()
		}
		receiver.deliver(m.to, m.request, func(reply *pb.Reply) {
			check(reply)
			if !w.strikes(loseMessage) {
				w.after(w.latency(), func() { finish(reply) })
			}
		})
	})
}
