package machine

import (
	"context"
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// sale is the role of a sale: it owns the terms, and is the pool.
type sale struct {
	activation
	state *rules.Sale
	// pushes are oldest first.
	pushes []*push
	// earlyPurges wait for the sale to have ended by every clock.
	earlyPurges []pendingPurge
	seed        keptSeed

	// next gathers whoever arrives while the round in recalling is under way.
	next      round
	recalling *round
	// recallAt spaces recalls out, and asksDueAt is until when the next waits for the segments that have not asked.
	recallAt, asksDueAt time.Time
	// untold has the items of the grants that each segment may not have heard of. A recall tells it of all of them,
	// or it would receive one line of a cart, and have to return that before the others came.
	untold map[int]domain.ItemSet
	// awaited has the items that had entries when they were last surveyed.
	awaited domain.ItemSet
	// entriesGrantArrived has the segments that are known to have the last grant to their entries.
	entriesGrantArrived map[int]bool
}

// push is a request on its way to all the segments.
type push struct {
	done func(*pb.Refusal)
	// unanswered is how it ends if a segment does not answer.
	unanswered *pb.Refusal
	awaited    int
	deadline   time.Time
}

func readSale(ctx context.Context, log events.StreamReader, a activation) (role, error) {
	s := &sale{activation: a, state: rules.NewSale(a.stream.Sale)}
	s.untold, s.entriesGrantArrived = map[int]domain.ItemSet{}, map[int]bool{}
	return s, s.replay(log.ReadStream(ctx, a.stream, 0), s.state.Evolve)
}

func (s *sale) handle(request *pb.Request, reply replier, now time.Time) {
	if s.state.Purged() {
		reply(replyGone)
		return
	}
	if s.state.Terms() == nil && request.GetCreate() == nil {
		reply.refuse(rules.NoSale(s.stream.Sale))
		return
	}
	s.finishAdjustment(now)
	s.drawIfDue(now)
	switch kind := request.GetKind().(type) {
	case *pb.Request_Create:
		created, refusal := s.state.DecideCreate(kind.Create, now)
		if created != nil && !s.recordTerms(created, created.GetTerms(), request.GetBy(), now) {
			s.awaitSeed(request, reply, now)
			return
		}
		reply(&pb.Reply{Refusal: refusal, Sale: s.state.Describe(), Replayed: created == nil})
	case *pb.Request_Describe:
		reply(&pb.Reply{Sale: s.state.Describe()})
	case *pb.Request_CountRefusals:
		if counted := s.state.DecideRefusals(kind.CountRefusals); counted != nil {
			s.recordInParts(counted, now)
		}
		reply(new(pb.Reply))
	case *pb.Request_ReadDemand:
		reply(&pb.Reply{Demand: s.state.Demand()})
	case *pb.Request_Purge:
		s.purge(pendingPurge{by: request.GetBy(), lateAt: request.GetDeadlineUs(), reply: reply}, now)
	case *pb.Request_Patch:
		s.patch(request, reply, now)
	case *pb.Request_Draw:
		s.drawFromBeacon(kind.Draw, request.GetBy(), reply, now)
	case *pb.Request_Poke:
		s.push(reply)
	case *pb.Request_WaitingListNews:
		var items domain.ItemSet
		items.AddCart(s.state.Items().CartOf(kind.WaitingListNews))
		s.lookAtWaitingList(items)
		reply(new(pb.Reply))
	case *pb.Request_Adjustment:
		w := withdrawal{adjustment: kind.Adjustment, by: request.GetBy(), reply: reply, deadline: now.Add(waitTimeout), lateAt: request.GetDeadlineUs()}
		if !s.adjust(w, now) {
			w.units = s.state.Withdrawn(kind.Adjustment)
			s.next.addWithdrawal(w)
		}
	case *pb.Request_Ask:
		s.ask(kind.Ask, reply, now)
	default:
		reply.refuse(errNewRequest)
	}
}

// recordCommand records the event that a caller's command caused.
func (s *sale) recordCommand(payload events.Payload, by string, now time.Time) {
	domain.Attribute(payload, by)
	s.recordInParts(payload, now)
}

func (s *sale) ask(ask *pb.Ask, reply replier, now time.Time) {
	switch want, known := s.state.ReadAsk(ask); {
	case !known:
		reply.refuse(errNewRequest)
	case s.state.DrawIsDue(now) && !s.recovering:
		reply.refuse(errUndrawn) // All stock is for the draw's entries.
	default:
		if s.state.HasEveryGrant(ask) {
			delete(s.untold, want.Segment)
		}
		s.next.addAsk(want, reply)
	}
}

func (s *sale) patch(request *pb.Request, reply replier, now time.Time) {
	if s.drawIsImminent(now) {
		s.awaitSeed(request, reply, now) // A patch must not put off a draw that was due.
		return
	}
	changed, refusal := s.state.DecidePatch(request.GetPatch(), now)
	if refusal != nil {
		reply.refuse(refusal)
		return
	}
	if changed != nil && !s.recordTerms(changed, changed.GetTerms(), request.GetBy(), now) {
		s.awaitSeed(request, reply, now)
		return
	}
	s.push(reply, s.journal.decided)
}

// recordInParts records a decision that may name every item.
func (s *sale) recordInParts(decided events.Payload, now time.Time) {
	for _, payload := range s.state.ToLog(decided) {
		s.record(payload, now)
	}
}

// push sends the current terms to every segment once they are durable, and answers when all have logged them.
// If it breaks off, the log shows that, and the sale is poked.
func (s *sale) push(reply replier, written ...events.Revision) {
	described, request := s.state.Describe(), &pb.Request{Kind: &pb.Request_Adopt{Adopt: s.state.Adoption()}}
	s.tellSegments(request, errUnpushed, func(refusal *pb.Refusal) {
		if refusal != nil {
			reply(&pb.Reply{Refusal: refusal}, written...)
		} else {
			reply(&pb.Reply{Sale: described}, written...)
		}
	})
}

// tellSegments sends a request to every segment once all that is decided is durable. It ends with the journal's
// failure, with the first lasting refusal, with unanswered, or with nil.
func (s *sale) tellSegments(request *pb.Request, unanswered *pb.Refusal, done func(*pb.Refusal)) {
	s.journal.whenCurrent(func(failure *pb.Refusal) {
		if failure != nil {
			done(failure)
			return
		}
		p := &push{done: done, unanswered: unanswered, awaited: int(s.state.Terms().GetSegments()), deadline: s.host.Now().Add(waitTimeout)}
		s.pushes = append(s.pushes, p)
		for segment := range p.awaited {
			s.call(events.SegmentStream(s.stream.Sale, segment), request, func(reply *pb.Reply, _ time.Time) {
				p.awaited--
				if refusal := reply.GetRefusal(); refusal.Transient() {
					s.endPush(p, unanswered)
				} else if p.awaited == 0 || refusal != nil {
					s.endPush(p, refusal)
				}
			})
		}
	})
}

func (s *sale) endPush(p *push, refusal *pb.Refusal) {
	if i := slices.Index(s.pushes, p); i >= 0 {
		s.pushes = slices.Delete(s.pushes, i, i+1)
		p.done(refusal)
	}
}

func (s *sale) advance(now time.Time) time.Time {
	for len(s.pushes) > 0 && !now.Before(s.pushes[0].deadline) {
		s.endPush(s.pushes[0], s.pushes[0].unanswered)
	}
	deadline := earlier(s.advancePurges(now), s.advanceSeed(now))
	if !s.state.Purged() {
		s.finishAdjustment(now)
		deadline = earlier(deadline, s.drawIfDue(now))
		deadline = earlier(deadline, s.advanceRounds(now))
	}
	if len(s.pushes) > 0 {
		deadline = earlier(deadline, s.pushes[0].deadline)
	}
	return deadline
}

func (s *sale) abandon(failure *pb.Refusal) {
	for _, p := range s.pushes {
		p.done(p.unanswered)
	}
	for _, p := range s.earlyPurges {
		p.reply.refuse(errUnchecked)
	}
	for _, w := range s.seed.waiting {
		w.reply.refuse(failure)
	}
	s.next.refuse(failure)
	if s.recalling != nil {
		s.recalling.refuse(failure)
	}
}

func (s *sale) idle() bool {
	return len(s.pushes)+len(s.earlyPurges)+len(s.seed.waiting) == 0 && !s.seed.recheck && s.recalling == nil && s.next.empty()
}
