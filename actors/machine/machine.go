package machine

import (
	"context"
	"errors"
	"time"

	"flashsale/actors/lists"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Machine is one activation of a sale or a segment. It is not safe for concurrent use.
type Machine struct {
	host   Host
	stream events.Stream
	shared bool
	// keepHoldsUntil is zero unless expiry is held back.
	keepHoldsUntil time.Time
	// openings is nil from the first load on, since a stale one may be why there is another.
	openings Openings
	// list is nil until a segment needs it, unless it is shared.
	list *lists.Copy

	// role and journal are nil until the stream has been loaded, and again after a conflict.
	role    role
	journal *journal
	loading bool
	loadAt  time.Time
	// damage answers every request until loadAt, if the stream could not be read.
	damage *pb.Refusal
	// goneUntil is set once the sale is known to be purged. That lapses, since the log may yet lose the purge.
	goneUntil time.Time
	// early is the requests that wait for the load or for the fence, oldest first.
	early []earlyRequest

	alarm time.Time
}

// role is what differs between a sale and a segment.
type role interface {
	// beginTurn comes before anything is decided.
	beginTurn(now time.Time)
	handle(request *pb.Request, reply replier, now time.Time)
	// advance does whatever is possible or due by now, and says when that is next so.
	advance(now time.Time) (deadline time.Time)
	// abandon answers every request that is not the journal's to answer, once that is over.
	abandon(failure *pb.Refusal)
	idle() bool
}

type earlyRequest struct {
	request  *pb.Request
	answer   Answer
	deadline time.Time
}

// New is the actor of a stream, which it loads for its first request. With shared set, no answer is given without
// asking the store, since another activation may be writing the same stream.
func New(host Host, stream events.Stream, shared bool) *Machine {
	return &Machine{host: host, stream: stream, shared: shared}
}

// KeepHoldsUntil has the holds that end before a time extended to it, as they come due. Call it before Handle.
func (m *Machine) KeepHoldsUntil(until time.Time) {
	m.keepHoldsUntil = until
}

// StartFrom spares the first purchase in an empty segment a read of its sale. Call it before Handle.
func (m *Machine) StartFrom(openings Openings) {
	m.openings = openings
}

// Share has a segment use the node's copy of its sale's list. Call it before Handle.
func (m *Machine) Share(list *lists.Copy) {
	m.list = list
}

// Handle takes a request, and answers it within a few seconds whatever happens.
func (m *Machine) Handle(request *pb.Request, answer Answer) {
	now := m.host.Now()
	switch {
	case request.GetForget() != nil:
		m.forget(now)
		answer(new(pb.Reply))
	case now.Before(m.goneUntil):
		answer(replyGone)
	case m.damage != nil && now.Before(m.loadAt):
		answer(&pb.Reply{Refusal: m.damage})
	case m.role != nil && m.journal.failure != nil:
		answer(m.refuseWhileDown(request))
	case m.role == nil || m.journal.awaitsFence(request):
		m.early = append(m.early, earlyRequest{request, answer, now.Add(waitTimeout)})
	default:
		m.decide(request, answer, now)
	}
	m.advance(now)
}

// decide is the only way to a handler, which never sees the answer itself.
func (m *Machine) decide(request *pb.Request, answer Answer, now time.Time) {
	if late(request.GetDeadlineUs(), now) {
		answer(&pb.Reply{Refusal: errLate})
		return
	}
	m.journal.takeReceipt(request.GetReceipt())
	m.role.beginTurn(now)
	m.role.handle(request, m.journal.replierFor(request, answer), now)
}

// decideEarly takes the requests that need wait no longer.
func (m *Machine) decideEarly(now time.Time) {
	early := m.early
	m.early = nil
	for _, e := range early {
		if m.journal.awaitsFence(e.request) {
			m.early = append(m.early, e)
		} else {
			m.decide(e.request, e.answer, now)
		}
	}
}

// refuseWhileDown decides nothing. A command that may repeat one which is still on its way into the log must not hear
// that nothing was taken.
func (m *Machine) refuseWhileDown(request *pb.Request) *pb.Reply {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		reply := new(pb.Reply)
		for _, p := range kind.Purchases.GetPurchases() {
			outcome := &pb.Outcome{Refusal: errLogDown}
			if s, ok := m.role.(*segment); ok && s.state.HasKey(p) {
				outcome.Refusal = errUnanswered
			}
			reply.Outcomes = append(reply.Outcomes, outcome)
		}
		return reply
	case *pb.Request_Step, *pb.Request_Create, *pb.Request_Patch, *pb.Request_Draw, *pb.Request_Adjustment, *pb.Request_Purge:
		return &pb.Reply{Refusal: errUnanswered}
	default:
		return &pb.Reply{Refusal: errLogDown}
	}
}

// Wake is the alarm going off. A needless call does no harm.
func (m *Machine) Wake() {
	m.alarm = time.Time{}
	m.advance(m.host.Now())
}

// Resume ends a wait for Host.Gathering.
func (m *Machine) Resume() {
	m.advance(m.host.Now())
}

// Brief reports whether the next turn will do little beyond what its message asks for.
func (m *Machine) Brief() bool {
	s, isSegment := m.role.(*segment)
	return isSegment && len(m.early) == 0 && len(s.short.waiters) <= briefWork && !s.state.ExpiriesExceed(briefWork, m.host.Now())
}

// Idle reports whether the machine owes no answer and has no write open.
func (m *Machine) Idle() bool {
	return len(m.early) == 0 && (m.role == nil || len(m.journal.queue) == 0 && m.role.idle())
}

// advance ends every turn.
func (m *Machine) advance(now time.Time) {
	if m.role != nil && m.journal.over {
		// Everything decided since the last durable event is void, and so is the state that it shaped.
		failure := m.journal.failure
		if !failure.GetResend() {
			m.loadAt = now.Add(damageBackoff)
		}
		if isDamage(failure) {
			m.damage = failure
		}
		m.role.abandon(failure)
		m.role, m.journal = nil, nil
	}
	if m.role != nil && now.Before(m.goneUntil) && m.Idle() {
		m.role, m.journal = nil, nil
	}
	deadline := m.advanceEarly(now)
	if m.role != nil {
		m.role.beginTurn(now)
		deadline = earlier(deadline, m.role.advance(now))
		m.journal.advance(now)
		deadline = earlier(deadline, m.journal.deadline())
	}
	if next := earlier(m.alarm, deadline); !next.Equal(m.alarm) {
		m.alarm = next
		m.host.Alarm(next)
	}
}

// advanceEarly starts whatever the early requests wait for, and gives up on those that have waited too long.
func (m *Machine) advanceEarly(now time.Time) (deadline time.Time) {
	cause := errLoading
	if m.role != nil {
		cause = errLogDown // It has not taken the fence.
	}
	for len(m.early) > 0 && !now.Before(m.early[0].deadline) {
		m.early[0].answer(&pb.Reply{Refusal: cause})
		m.early = m.early[1:]
	}
	if len(m.early) > 0 {
		deadline = m.early[0].deadline
	}
	switch {
	case m.loading || len(m.early) == 0:
	case m.role != nil && m.journal.appended:
		m.decideEarly(now)
	case m.role != nil:
		m.journal.fence()
	case now.Before(m.loadAt):
		deadline = earlier(deadline, m.loadAt)
	default:
		m.load()
	}
	return deadline
}

func (m *Machine) load() {
	m.loading, m.damage = true, nil
	j := &journal{host: m.host, stream: m.stream, shared: m.shared, durable: events.NoStream, receipts: receipts{own: m.host.Random()}}
	j.resume = func(step func()) {
		if m.journal == j {
			m.role.beginTurn(m.host.Now())
			step()
			m.advance(m.host.Now())
		}
	}
	j.finished = func(err error) {
		if m.journal == j {
			j.finish(err)
			m.Resume()
		}
	}
	var remembered Openings
	if m.early[0].request.GetPurchases() != nil { // Other requests may be answered without an append.
		remembered = m.openings
	}
	m.openings = nil
	if m.list == nil && m.stream.Kind == events.KindSegment {
		m.list = lists.NewCopy()
	}
	a := activation{host: m.host, stream: m.stream, journal: j, keepHoldsUntil: m.keepHoldsUntil}
	var loaded role
	m.host.Load(func(ctx context.Context, log events.StreamReader) (err error) {
		if a.stream.Kind == events.KindSale {
			loaded, err = readSale(ctx, log, a)
		} else {
			loaded, err = readSegment(ctx, log, a, m.list, remembered)
		}
		return err
	}, func(err error) {
		now := m.host.Now()
		m.loading = false
		switch {
		case now.Before(m.goneUntil), errors.Is(err, events.ErrPurged):
			m.forget(now)
		case errors.Is(err, events.ErrEventsLost):
			m.failLoad(Damaged(err), now)
		case errors.Is(err, ErrPanicked):
			m.failLoad(errPanicked, now)
		case err != nil:
			m.loadAt = now.Add(retryBackoff)
		default:
			m.role, m.journal = loaded, j
			m.host.NoteFreed() // The last activation's release may have landed after it was gone.
			m.decideEarly(now)
			if remembered != nil && j.shared && j.durable == events.NoStream {
				j.fence() // No answer may leave until an append has confirmed the opening.
			}
		}
		m.advance(now)
	})
}

func (m *Machine) failLoad(refusal *pb.Refusal, now time.Time) {
	m.damage, m.loadAt = refusal, now.Add(damageBackoff)
	for _, e := range m.early {
		e.answer(&pb.Reply{Refusal: refusal})
	}
	m.early = nil
}
