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
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	replyUnsendable = refusal(pb.Refusal_invalid_request, false, "the request is too large for another node, or its text is not UTF-8")
	replyUnread     = refusal(pb.Refusal_busy, false, "the node that has this stock cannot read the request")
	replyGarbled    = refusal(pb.Refusal_outcome_unknown, false, "the answer of the node that has this stock cannot be read")
)

// router carries all of a node's calls to its peers, and theirs to its actors.
type router struct {
	incarnation, address string
	local                actors.Local
	meters               *meters
	epochs               *events.Epochs
	// clock is the time since the node started.
	clock func() time.Duration
	// queueFlush asks, without blocking, for a call of the link's collect when its connection can take an envelope.
	queueFlush func(*link)

	lastCall atomic.Uint64

	mu    sync.Mutex
	links map[string]*link
}

// link finds or opens the link to an incarnation.
func (r *router) link(incarnation, address string) *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.links[incarnation]
	if l == nil {
		l = &link{router: r, incarnation: incarnation, address: address, outbox: outbox{sent: map[uint64]*call{}}}
		r.links[incarnation] = l
	}
	return l
}

func (r *router) allLinks() []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.links))
}

func (r *router) linksTo(address string) []*link {
	return slices.DeleteFunc(r.allLinks(), func(l *link) bool { return l.address != address })
}

func (r *router) drop(l *link) {
	r.mu.Lock()
	delete(r.links, l.incarnation)
	r.mu.Unlock()
	l.close()
}

func (r *router) send(l *link, actor events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	encoded, err := proto.Marshal(request)
	if err != nil || len(encoded) > itemBytes {
		r.fail(answer, replyUnsendable)
		return
	}
	r.meters.calls.Inc()
	lane, _ := domain.LaneOf(request)
	c := &call{lane: lane, answer: answer}
	c.wire.Id, c.wire.Actor, c.wire.Request = r.lastCall.Add(1), actor.String(), encoded
	if refused := l.call(c); refused != nil {
		r.fail(answer, refused)
	}
}

func (r *router) fail(answer func(*pb.Reply), reply *pb.Reply) {
	r.meters.failures.WithLabelValues(reply.GetRefusal().GetCode().String()).Inc()
	answer(reply)
}

// receive also serves a sender that is not known as a member: its news of etcd, or ours, may be late.
func (r *router) receive(e *pb.Envelope) {
	if e.GetTo() != r.incarnation {
		return
	}
	r.epochs.Learn(e.GetEndedEpochs())
	l := r.link(e.GetFrom(), e.GetReturnAddress())
	for i, c := range l.receive(e) {
		if c == nil {
			continue
		}
		if reply := new(pb.Reply); proto.Unmarshal(e.GetAnswers()[i].GetReply(), reply) == nil {
			c.answer(reply)
		} else {
			r.fail(c.answer, replyGarbled)
		}
	}
	if len(e.GetCalls()) == 0 {
		return
	}
	r.local.Together(func() {
		for _, c := range e.GetCalls() {
			r.deliver(l, c)
		}
	})
}

func (r *router) deliver(from *link, c *pb.Envelope_Call) {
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
	// A purchase that lay in a stalled connection would take stock for a buyer who has long gone.
	left := time.Duration(c.GetDeadlineNs()) - r.clock()
	if left <= 0 {
		return
	}
	request.DeadlineUs = time.Now().Add(left).UnixMicro()
	r.local.Deliver(actor, request, answer)
}
