package machine

import (
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// round is everyone who wanted stock from the pool before it began. Rounds run one at a time, so nothing is granted
// while a recall counts.
type round struct {
	wants       []rules.Want
	answers     []Answer
	withdrawals []withdrawal
	// wanted is all that they want together, and recalled the items of which the pool had less.
	wanted   domain.Tally
	recalled domain.ItemSet

	// news has the items whose lines need a look. line is set in a sale with a line, once the round has begun.
	news domain.ItemSet
	line *lineRound
	// awaited counts the segments that have not answered the recall, and missed is set if one could not.
	awaited  int
	missed   bool
	deadline time.Time
	// damage is the answer of a segment whose stream has lost events.
	damage *pb.Refusal
	// nextExpiry is the end of the first hold among the answers.
	nextExpiry time.Time
}

type withdrawal struct {
	adjustment *pb.Adjustment
	// units is set once it has to wait.
	units    domain.Cart
	answer   Answer
	deadline time.Time
	// lateAt is the deadline of its request.
	lateAt int64
}

func (r *round) empty() bool {
	return len(r.wants) == 0 && len(r.withdrawals) == 0 && r.news.Empty()
}

func (r *round) addAsk(want rules.Want, answer Answer) {
	r.wants, r.answers = append(r.wants, want), append(r.answers, answer)
	for _, cart := range want.Carts {
		r.wanted.Add(cart, +1)
	}
}

func (r *round) addWithdrawal(w withdrawal) {
	r.withdrawals = append(r.withdrawals, w)
	r.wanted.Add(w.units, +1)
}

func (r *round) refuse(refusal *pb.Refusal) {
	for _, answer := range r.answers {
		answer(&pb.Reply{Refusal: refusal})
	}
	for _, w := range r.withdrawals {
		w.answer(&pb.Reply{Refusal: refusal})
	}
}

// adjust decides an adjustment afresh, and reports whether that settled it.
func (s *sale) adjust(w withdrawal, now time.Time) bool {
	if late(w.lateAt, now) {
		w.answer(&pb.Reply{Refusal: errLate})
		return true
	}
	adjusted, reply := s.state.DecideAdjustment(w.adjustment)
	if adjusted != nil {
		s.record(adjusted, now)
		var item domain.ItemSet
		item.AddCart(s.state.Withdrawn(w.adjustment))
		s.lookAtLine(item)
		if r := s.recalling; r != nil && r.line != nil {
			r.line.limitTo(s.state.PoolByItem())
		}
	}
	if reply != nil {
		s.reply(w.answer, reply)
	}
	return reply != nil
}

func (s *sale) advanceRounds(now time.Time) (deadline time.Time) {
	if r := s.recalling; r != nil {
		if r.awaited > 0 && now.Before(r.deadline) {
			return r.deadline
		}
		search := pb.Grant_complete
		if r.awaited > 0 || r.missed {
			search = pb.Grant_incomplete
		}
		s.recalling = nil
		s.endRound(r, search, now)
	}
	if s.next.empty() {
		return time.Time{}
	}
	pool := s.state.PoolByItem()
	s.next.recalled = domain.ItemSet{}
	for item, count := range s.next.wanted {
		if count > pool.Of(item) {
			s.next.recalled.Add(item)
		}
	}
	covered := s.next.recalled.Empty() && !s.hasLine()
	if !covered && now.Before(s.recallAt) {
		return s.recallAt
	}
	r := s.next
	s.next = round{}
	if covered {
		s.endRound(&r, pb.Grant_none, now)
		return time.Time{}
	}
	if s.hasLine() {
		s.planSurvey(&r, pool)
	}
	s.recall(&r, now)
	return r.deadline
}

// recall asks every segment for its free stock of the items that the pool lacks.
func (s *sale) recall(r *round, now time.Time) {
	r.awaited, r.deadline = int(s.state.Terms().GetSegments()), now.Add(recallTimeout)
	s.recalling, s.recallAt = r, now.Add(recallInterval)
	// A recall tells each segment all that it was ever granted, so the last round's grants must be durable first.
	s.journal.whenDurable(func(failure *pb.Refusal) {
		if failure != nil || s.recalling != r {
			return
		}
		var surveyed domain.ItemSet
		if r.line != nil {
			surveyed.AddCart(r.line.available)
		}
		for segment := range r.awaited {
			recall := s.state.Recall(segment, r.recalled, s.untold[segment].Union(surveyed))
			if r.line != nil {
				recall.Survey = s.state.Survey(segment, r.line.available, s.lineGrantArrived[segment])
			}
			request := &pb.Request{Kind: &pb.Request_Recall{Recall: recall}, Receipt: s.journal.receipt()}
			s.call(events.SegmentStream(s.stream.Sale, segment), request, func(reply *pb.Reply, now time.Time) {
				s.takeRecallReply(r, segment, reply, now)
			})
		}
	})
}

func (s *sale) takeRecallReply(r *round, segment int, reply *pb.Reply, now time.Time) {
	if r.awaited--; s.state.Purged() {
		return
	}
	if refusal := reply.GetRefusal(); refusal != nil {
		delete(s.lineGrantArrived, segment)
		if r.missed = true; isDamage(refusal) {
			r.damage = refusal
		}
		return
	}
	r.nextExpiry = earlier(r.nextExpiry, timeOf(reply.GetNextExpiryUs()))
	if s.recalling == r {
		delete(s.untold, segment)
		if r.line != nil {
			r.line.take(segment, reply)
			s.lineGrantArrived[segment] = true
		}
	}
	returned := s.state.Items().Unpack(reply.GetReturnedTotal(), reply.GetReturnedTotals())
	if reclaimed := s.state.DecideReclaimItems(segment, returned); reclaimed != nil {
		s.record(reclaimed, now)
		s.journal.need(events.SegmentStream(s.stream.Sale, segment), reply.GetReceipt())
		if r.line != nil {
			units, _ := s.state.Items().Cart(reclaimed.GetQuantity(), reclaimed.GetLines())
			s.lookAtUnsurveyed(r, units)
		}
	}
}

func (s *sale) endRound(r *round, search pb.Grant_Search, now time.Time) {
	if s.journal.failure != nil {
		r.refuse(errLogDown)
		return
	}
	if r.damage != nil {
		r.refuse(r.damage)
		return
	}
	pool := s.state.PoolByItem()
	found := pool.Pick(r.recalled)
	for _, w := range r.withdrawals {
		if s.adjust(w, now) {
			continue
		}
		switch verdict, short := rules.JudgeCart(w.units, search, found); {
		case verdict == rules.NotThere:
			s.reply(w.answer, &pb.Reply{Refusal: pb.Refuse(pb.Refusal_insufficient_stock,
				"delta withdraws %d units, and only %d are free", -w.adjustment.GetDelta(), short.Count)})
		case verdict == rules.AskAgain && now.Before(w.deadline):
			s.next.addWithdrawal(w)
		default:
			// The wait exposes a stale state, whose grants a segment would refuse in every recall.
			s.journal.whenCurrent(func(*pb.Refusal) { w.answer(&pb.Reply{Refusal: errNotFound}) })
		}
	}
	switch {
	case !s.hasLine():
		s.grant(r, search, leftover{spare: s.state.PoolByItem(), found: pool}, now)
	case r.line == nil || r.line.stale || r.line.version != s.state.Terms().GetVersion() || search != pb.Grant_complete:
		s.repeatLineRound(r, search, now)
	default:
		s.grant(r, search, s.serveLine(r, now), now)
	}
}

// leftover is what a round has for buyers: what it may grant, and what it found for them before any grant.
type leftover struct {
	spare, found domain.Tally
	provisional  bool
}

func (s *sale) grant(r *round, search pb.Grant_Search, left leftover, now time.Time) {
	items := s.state.Items()
	for _, granted := range s.state.DecideGrantsOf(left.spare, r.wants, left.found, s.awaited) {
		if s.record(granted, now); r.line != nil {
			s.needSurvey(r.line)
		}
		units, _ := items.Cart(granted.GetQuantity(), granted.GetLines())
		untold := s.untold[int(granted.GetSegment())]
		untold.AddCart(units)
		s.untold[int(granted.GetSegment())] = untold
	}
	for i, want := range r.wants {
		told := s.untold[want.Segment]
		for _, cart := range want.Carts {
			told.AddCart(cart)
		}
		grant := &pb.Grant{Search: search, NextExpiryUs: microsOf(r.nextExpiry), TermsVersion: s.state.Terms().GetVersion(), Provisional: left.provisional}
		grant.GrantedTotal, grant.GrantedTotals = items.Pack(s.state.GrantedOf(want.Segment, told))
		grant.Found, grant.FoundItems = items.Pack(left.found.Pick(r.recalled))
		if r.recalled.Empty() {
			grant.Search = pb.Grant_none
		}
		s.replyWithReceipt(r.answers[i], &pb.Reply{Grant: grant})
	}
}
