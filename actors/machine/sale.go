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
	earlyPurges []earlyPurge
	// fenceVersion is the version of the terms that a purge last issued.
	fenceVersion int64

	// next gathers whoever arrives while the round in recalling is under way.
	next      round
	recalling *round
	recallAt  time.Time
	// untold has the items of the grants that each segment may not have heard of. A recall tells it of all of them,
	// or it would receive one line of a cart, and have to return that before the others came.
	untold map[int]domain.ItemSet
	// awaited has the items that had entries when they were last surveyed.
	awaited domain.ItemSet
	// lineGrantArrived has the segments that are known to have the last grant to their entries.
	lineGrantArrived map[int]bool
	// surveyed has the id of each segment's last event that a grant has needed.
	surveyed map[int][]byte
}

// push is a request on its way to all the segments.
type push struct {
	done func(*pb.Refusal, []*pb.Receipt)
	// receipts are those of the answers, by segment.
	receipts []*pb.Receipt
	// unanswered is how it ends if a segment does not answer.
	unanswered *pb.Refusal
	awaited    int
	deadline   time.Time
}

func readSale(ctx context.Context, log events.StreamReader, a activation) (role, error) {
	s := &sale{activation: a, state: rules.NewSale(a.stream.Sale)}
	s.untold, s.lineGrantArrived, s.surveyed = map[int]domain.ItemSet{}, map[int]bool{}, map[int][]byte{}
	return s, s.replay(ctx, log, s.state.Evolve)
}

func (s *sale) handle(request *pb.Request, answer Answer, now time.Time) {
	if s.state.Purged() {
		s.reply(answer, replyGone)
		return
	}
	if s.state.Terms() == nil && request.GetCreate() == nil {
		s.reply(answer, &pb.Reply{Refusal: rules.NoSale(s.stream.Sale)})
		return
	}
	s.drawIfDue(now) // A patch must not put off a draw that was due.
	switch kind := request.GetKind().(type) {
	case *pb.Request_Create:
		created, refusal := s.state.DecideCreate(kind.Create)
		if created != nil {
			s.record(created, now)
		}
		s.reply(answer, &pb.Reply{Refusal: refusal, Sale: s.state.Describe(), Replayed: created == nil})
	case *pb.Request_Describe:
		s.reply(answer, &pb.Reply{Sale: s.state.Describe()})
	case *pb.Request_CountRefusals:
		if counted := s.state.DecideRefusals(kind.CountRefusals); counted != nil {
			s.record(counted, now)
		}
		s.reply(answer, new(pb.Reply))
	case *pb.Request_ReadDemand:
		s.reply(answer, &pb.Reply{Demand: s.state.Demand()})
	case *pb.Request_Purge:
		s.purge(request.GetDeadlineUs(), answer, now)
	case *pb.Request_Patch:
		s.patch(kind.Patch, answer, now)
	case *pb.Request_Poke:
		s.push(answer)
	case *pb.Request_LineNews:
		var items domain.ItemSet
		items.AddCart(s.state.Items().CartOf(kind.LineNews))
		s.lookAtLine(items)
		answer(new(pb.Reply))
	case *pb.Request_Adjustment:
		w := withdrawal{adjustment: kind.Adjustment, answer: answer, deadline: now.Add(waitTimeout), lateAt: request.GetDeadlineUs()}
		if !s.adjust(w, now) {
			w.units = s.state.Withdrawn(kind.Adjustment)
			s.next.addWithdrawal(w)
		}
	case *pb.Request_Ask:
		want, known := s.state.ReadAsk(kind.Ask)
		if !known {
			s.reply(answer, &pb.Reply{Refusal: errNewRequest}) // The wait exposes a stale state.
			return
		}
		s.next.addAsk(want, answer)
	default:
		answer(&pb.Reply{Refusal: errNewRequest})
	}
}

func (s *sale) patch(patch *pb.TermsPatch, answer Answer, now time.Time) {
	changed, refusal := s.state.DecidePatch(patch)
	if refusal != nil {
		s.reply(answer, &pb.Reply{Refusal: refusal})
		return
	}
	if changed != nil {
		s.record(changed, now)
	}
	s.push(answer)
}

// push sends the current terms to every segment once they are durable, and answers when all have logged them.
// If it breaks off, the log shows that, and the sale is poked.
func (s *sale) push(answer Answer) {
	s.lookAtLine(s.state.Items().All()) // The new terms may let entries be served.
	described, request := s.state.Describe(), &pb.Request{Kind: &pb.Request_Adopt{Adopt: s.state.TermsForSegments()}}
	s.tellSegments(request, errUnpushed, func(refusal *pb.Refusal, _ []*pb.Receipt) {
		if refusal != nil {
			answer(&pb.Reply{Refusal: refusal})
		} else {
			answer(&pb.Reply{Sale: described})
		}
	})
}

// tellSegments sends a request to every segment once all that is decided is durable. It ends with the journal's
// failure, with the first lasting refusal, with unanswered, or with nil.
func (s *sale) tellSegments(request *pb.Request, unanswered *pb.Refusal, done func(*pb.Refusal, []*pb.Receipt)) {
	s.journal.whenCurrent(func(failure *pb.Refusal) {
		if failure != nil {
			done(failure, nil)
			return
		}
		request.Receipt = s.journal.receipt()
		p := &push{done: done, unanswered: unanswered, awaited: int(s.state.Terms().GetSegments()), deadline: s.host.Now().Add(waitTimeout)}
		s.pushes, p.receipts = append(s.pushes, p), make([]*pb.Receipt, p.awaited)
		for segment := range p.awaited {
			s.call(events.SegmentStream(s.stream.Sale, segment), request, func(reply *pb.Reply, _ time.Time) {
				p.receipts[segment] = reply.GetReceipt()
				if refusal := reply.GetRefusal(); refusal.Transient() {
					s.endPush(p, unanswered)
				} else if p.awaited--; p.awaited == 0 || refusal != nil {
					s.endPush(p, refusal)
				}
			})
		}
	})
}

func (s *sale) endPush(p *push, refusal *pb.Refusal) {
	if i := slices.Index(s.pushes, p); i >= 0 {
		s.pushes = slices.Delete(s.pushes, i, i+1)
		p.done(refusal, p.receipts)
	}
}

func (s *sale) advance(now time.Time) time.Time {
	for len(s.pushes) > 0 && !now.Before(s.pushes[0].deadline) {
		s.endPush(s.pushes[0], s.pushes[0].unanswered)
	}
	deadline := s.advancePurges(now)
	if !s.state.Purged() {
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
		p.done(p.unanswered, nil)
	}
	for _, p := range s.earlyPurges {
		p.answer(&pb.Reply{Refusal: errUnchecked})
	}
	s.next.refuse(failure)
	if s.recalling != nil {
		s.recalling.refuse(failure)
	}
}

func (s *sale) idle() bool {
	return len(s.pushes)+len(s.earlyPurges) == 0 && s.recalling == nil && s.next.empty()
}
