package sim

import (
	"flashsale/actors/resend"
	pb "flashsale/proto/flashsale/v1"
)

// submit is a command as a node's engine sends it: again and again, by the product's own rules, until it has an answer.
func (w *world) submit(m message, done func(*pb.Reply)) {
	signCommand(m.request)
	answered := w.finality.open(m.request)
	attempts := resend.Begin(m.request, w.now)
	var attempt func()
	attempt = func() {
		sent := w.now
		w.send(m, func(reply *pb.Reply) {
			next := resend.Next{At: w.now}
			if !m.once {
				next = attempts.After(decisiveRefusal(reply), sent, w.now)
			}
			w.after(next.At.Sub(w.now), func() {
				if next.Again {
					attempt()
					return
				}
				if next.InDoubt {
					reply = &pb.Reply{Refusal: resend.ErrInDoubt}
				}
				answered()
				done(reply)
			})
		})
	}
	attempt()
}

// decisiveRefusal stands for a whole reply, since purchases that are sent together are resent together here.
func decisiveRefusal(reply *pb.Reply) *pb.Refusal {
	refusal := reply.GetRefusal()
	for _, outcome := range reply.GetOutcomes() {
		if refusal == nil || outcome.GetRefusal().GetResend() {
			refusal = outcome.GetRefusal()
		}
	}
	return refusal
}
