package cluster

import (
	"slices"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// An envelope is closed once it holds envelopeBytes. With one more item of at most itemBytes it stays below
	// messageBytes, which is what gRPC is told to take. The largest item is a sale with its whole list.
	envelopeBytes = 1 << 20
	itemBytes     = domain.MaxListBytes + 2<<20
	messageBytes  = 2*envelopeBytes + itemBytes
	// framingBytes is at least what an envelope spends on an item besides its encoded message.
	framingBytes = 128

	laneCalls = 16384
	laneBytes = 16 << 20
	// answerBytes is reached only by a peer that sends calls and takes no answers.
	answerBytes = 64 << 20
)

// call is a request that awaits its reply.
type call struct {
	wire     pb.Envelope_Call
	lane     domain.Lane
	deadline time.Duration
	answer   func(*pb.Reply)
}

func (c *call) size() int { return len(c.wire.GetRequest()) + framingBytes }

// outbox holds what is on its way to one peer. A call takes up room until it is settled or withdrawn, and leaves by
// exactly one of the two.
type outbox struct {
	lanes [domain.LaneCount]struct {
		queued       []*call
		calls, bytes int
	}
	sent        map[uint64]*call
	answers     []*pb.Envelope_Answer
	answersSize int
}

func (o *outbox) addCall(c *call) bool {
	l := &o.lanes[c.lane]
	if l.calls >= laneCalls || l.bytes+c.size() > laneBytes {
		return false
	}
	l.queued, l.calls, l.bytes = append(l.queued, c), l.calls+1, l.bytes+c.size()
	return true
}

// addAnswer drops the answer if there is no room. Its call then times out.
func (o *outbox) addAnswer(a *pb.Envelope_Answer) {
	if size := len(a.GetReply()) + framingBytes; o.answersSize+size <= answerBytes {
		o.answers, o.answersSize = append(o.answers, a), o.answersSize+size
	}
}

// fill moves what fits into an envelope.
func (o *outbox) fill(e *pb.Envelope) {
	size, n := 0, 0
	for ; n < len(o.answers) && size < envelopeBytes; n++ {
		size += len(o.answers[n].GetReply()) + framingBytes
	}
	e.Answers = slices.Clone(o.answers[:n])
	o.answers, o.answersSize = slices.Delete(o.answers, 0, n), o.answersSize-size

	for i := range o.lanes {
		l := &o.lanes[i]
		for n = 0; n < len(l.queued) && size < envelopeBytes; n++ {
			c := l.queued[n]
			e.Calls, o.sent[c.wire.GetId()] = append(e.Calls, &c.wire), c
			size += c.size()
		}
		l.queued = slices.Delete(l.queued, 0, n)
	}
}

func (o *outbox) empty() bool {
	waiting := len(o.answers)
	for i := range o.lanes {
		waiting += len(o.lanes[i].queued)
	}
	return waiting == 0
}

// settle removes a call that was sent. It is nil if the call has been withdrawn.
func (o *outbox) settle(id uint64) *call {
	c := o.sent[id]
	if c != nil {
		delete(o.sent, id)
		o.release(c)
	}
	return c
}

// withdraw removes the calls whose deadline is no later than until.
func (o *outbox) withdraw(until time.Duration) (unsent, sent []*call) {
	for i := range o.lanes {
		o.lanes[i].queued = slices.DeleteFunc(o.lanes[i].queued, func(c *call) bool {
			if c.deadline > until {
				return false
			}
			unsent = append(unsent, c)
			o.release(c)
			return true
		})
	}
	for id, c := range o.sent {
		if c.deadline <= until {
			sent = append(sent, o.settle(id))
		}
	}
	return unsent, sent
}

func (o *outbox) release(c *call) {
	o.lanes[c.lane].calls--
	o.lanes[c.lane].bytes -= c.size()
}
