package machine

import (
	"slices"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// replier is a handler's only way to answer a request. The reply leaves once the store has confirmed all that was
// decided before it, and that no other activation has moved the stream on.
//
// written has the revision of the event that the request caused, or one for each purchase. If the store fails, what
// rests on an event that has landed is still told.
type replier func(reply *pb.Reply, written ...events.Revision)

func (r replier) refuse(refusal *pb.Refusal) {
	r(&pb.Reply{Refusal: refusal})
}

// replierFor puts the check of the store in front of a request's answer.
func (j *journal) replierFor(request *pb.Request, answer Answer) replier {
	before := j.decided
	return func(reply *pb.Reply, written ...events.Revision) {
		if j.stream.Kind == events.KindSegment && j.needsFence(request) {
			j.fence() // The stream was empty, and the command has added nothing to it.
		}
		j.whenCurrent(func(failure *pb.Refusal) {
			if failure != nil {
				reply = afterFailure(request, reply, failure, func(i int) bool {
					return i < len(written) && written[i] > before && written[i] <= j.durable
				})
			} else if lane, _ := domain.LaneOf(request); lane == domain.LaneActors && reply.GetRefusal() == nil {
				reply.Receipt = j.receipt()
			}
			answer(reply)
		})
	}
}

// afterFailure is what can be told of a reply that the store has not confirmed.
func afterFailure(request *pb.Request, reply *pb.Reply, failure *pb.Refusal, landed func(index int) bool) *pb.Reply {
	switch {
	case reply.GetRefusal().Transient():
		return reply // It says nothing about the state.
	case request.GetPurchases() == nil && landed(0):
		return reply
	case request.GetPurchases() == nil:
		return &pb.Reply{Refusal: failure}
	}
	// The purchases of one request can span appends, of which only the first ones landed.
	for i, outcome := range reply.GetOutcomes() {
		switch {
		case landed(i):
		case failure.GetCode() == pb.Refusal_outcome_unknown && outcome.GetRefusal() != nil:
			reply.Outcomes[i] = &pb.Outcome{Refusal: errLogDown}
		default:
			reply.Outcomes[i] = &pb.Outcome{Refusal: failure}
		}
	}
	return reply
}

// outcomes collects those of one request's purchases, or of its step. They are settled one by one and told together.
type outcomes struct {
	reply replier
	all   []*pb.Outcome
	// written has the revision of each one's own event, or NoStream.
	written   []events.Revision
	unsettled int
	// The rest spares allocations.
	whole        pb.Reply
	firstOutcome [1]*pb.Outcome
	firstWritten [1]events.Revision
}

func newOutcomes(count int, reply replier) *outcomes {
	o := &outcomes{reply: reply, unsettled: count}
	o.all, o.written = slices.Grow(o.firstOutcome[:0], count)[:count], slices.Grow(o.firstWritten[:0], count)[:count]
	return o
}

func (o *outcomes) settle(index int, outcome *pb.Outcome, written events.Revision) {
	o.all[index], o.written[index] = outcome, written
	o.unsettled--
	if o.unsettled == 0 {
		o.whole.Outcomes = o.all
		o.reply(&o.whole, o.written...)
	}
}
