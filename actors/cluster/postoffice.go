package cluster

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/actors"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// staleAfter is the age of an envelope's echo beyond which its callers have all given up.
const staleAfter = echoPatience + callPatience + time.Second

var (
	replyUnsendable = refusal(pb.Refusal_invalid_request, false, "the request is too large for another node, or its text is not UTF-8")
	replyUnread     = refusal(pb.Refusal_busy, false, "the node that has this stock cannot read the request")
	replyGarbled    = refusal(pb.Refusal_outcome_unknown, false, "the answer of the node that has this stock cannot be read")
)

// postOffice carries all of a node's calls to its peers, and theirs to its actors.
type postOffice struct {
	incarnation, address string
	local                actors.Local
	meters               *meters
	epochs               *events.Epochs
	// clock is the time since the node started.
	clock func() time.Duration
	// summon asks, without blocking, for a call of the link's collect when its connection can take an envelope.
	summon func(*link)

	lastCall atomic.Uint64

	mu    sync.Mutex
	links map[string]*link
}

// link finds or opens the link to an incarnation.
func (o *postOffice) link(incarnation, address string) *link {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.links[incarnation]
	if l == nil {
		l = &link{office: o, incarnation: incarnation, address: address, outbox: outbox{sent: map[uint64]*call{}}}
		o.links[incarnation] = l
	}
	return l
}

func (o *postOffice) allLinks() []*link {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.links))
}

func (o *postOffice) linksTo(address string) []*link {
	return slices.DeleteFunc(o.allLinks(), func(l *link) bool { return l.address != address })
}

func (o *postOffice) drop(l *link) {
	o.mu.Lock()
	delete(o.links, l.incarnation)
	o.mu.Unlock()
	l.close()
}

func (o *postOffice) send(l *link, actor events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	encoded, err := proto.Marshal(request)
	if err != nil || len(encoded) > itemBytes {
		o.fail(answer, replyUnsendable)
		return
	}
	o.meters.calls.Inc()
	c := &call{lane: laneOf(request), answer: answer}
	c.wire.Id, c.wire.Actor, c.wire.Request = o.lastCall.Add(1), actor.String(), encoded
	if refused := l.call(c); refused != nil {
		o.fail(answer, refused)
	}
}

func (o *postOffice) fail(answer func(*pb.Reply), reply *pb.Reply) {
	o.meters.failures.WithLabelValues(reply.GetRefusal().GetCode().String()).Inc()
	answer(reply)
}

// receive also serves a sender that is not known as a member: its news of etcd, or ours, may be late.
func (o *postOffice) receive(e *pb.Envelope) {
	if e.GetTo() != o.incarnation {
		return
	}
	o.epochs.Learn(e.GetEndedEpochs())
	l := o.link(e.GetFrom(), e.GetReturnAddress())
	for i, c := range l.receive(e) {
		if c == nil {
			continue
		}
		if reply := new(pb.Reply); proto.Unmarshal(e.GetAnswers()[i].GetReply(), reply) == nil {
			c.answer(reply)
		} else {
			o.fail(c.answer, replyGarbled)
		}
	}
	// Purchases that lay in a stalled connection would take stock for buyers who have long gone.
	if o.clock()-time.Duration(e.GetEchoNs()) > staleAfter {
		return
	}
	for _, c := range e.GetCalls() {
		o.deliver(l, c)
	}
}

func (o *postOffice) deliver(from *link, c *pb.Envelope_Call) {
	id := c.GetId()
	answer := func(reply *pb.Reply) {
		encoded, err := proto.Marshal(reply)
		if err != nil || len(encoded) > itemBytes {
			encoded, _ = proto.Marshal(replyGarbled)
		}
		from.answer(&pb.Envelope_Answer{Id: id, Reply: encoded})
	}
	request := new(pb.Request)
	actor, err := events.ParseStream(c.GetActor())
	// A request without a kind is one that only a later release knows.
	if err != nil || proto.Unmarshal(c.GetRequest(), request) != nil || request.GetKind() == nil {
		answer(replyUnread)
		return
	}
	if deadline := time.Duration(c.GetDeadlineNs()); deadline != 0 {
		request.DeadlineUs = time.Now().Add(deadline - o.clock()).UnixMicro()
	}
	o.local.Deliver(actor, request, answer)
}
