package machine

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// order is one request's purchases. They are settled one by one and answered together.
type order struct {
	journal  *journal
	answer   Answer
	outcomes []*pb.Outcome
	// written has the revision of each purchase's own event, or NoStream.
	written   []events.Revision
	unsettled int
	// step is set if it is a step in place of purchases.
	step bool
}

func newOrder(j *journal, purchases int, answer Answer) *order {
	return &order{
		journal:   j,
		answer:    answer,
		outcomes:  make([]*pb.Outcome, purchases),
		written:   make([]events.Revision, purchases),
		unsettled: purchases,
	}
}

func newStepOrder(j *journal, answer Answer) *order {
	o := newOrder(j, 1, answer)
	o.step = true
	return o
}

func (o *order) settle(index int, outcome *pb.Outcome, written events.Revision) {
	o.outcomes[index], o.written[index] = outcome, written
	if o.unsettled--; o.unsettled == 0 {
		o.journal.whenCurrent(o.finish)
	}
}

func (o *order) finish(failure *pb.Refusal) {
	if failure != nil && o.step && !o.landed(0) {
		o.answer(&pb.Reply{Refusal: failure})
		return
	}
	if failure != nil {
		o.keepOnlyDurable(failure)
	}
	o.answer(&pb.Reply{Outcomes: o.outcomes})
}

func (o *order) landed(index int) bool {
	return o.written[index] != events.NoStream && o.written[index] <= o.journal.durable
}

// keepOnlyDurable is needed because an order can span appends, of which only the first ones landed.
func (o *order) keepOnlyDurable(failure *pb.Refusal) {
	for i := range o.written {
		switch {
		case o.landed(i):
		case failure == errUnanswered && o.outcomes[i].GetRefusal() != nil:
			o.outcomes[i] = &pb.Outcome{Refusal: errLogDown}
		default:
			o.outcomes[i] = &pb.Outcome{Refusal: failure}
		}
	}
}
