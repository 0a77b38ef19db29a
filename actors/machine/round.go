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
	return len(r.wants) == 0 && len(r.withdrawals) == 0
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
	covered := s.next.recalled == domain.ItemSet{}
	if !covered && now.Before(s.recallAt) {
		return s.recallAt
	}
	r := s.next
	s.next = round{}
	if covered {
		s.endRound(&r, pb.Grant_none, now)
		return time.Time{}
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
		for segment := range r.awaited {
			stream, recall := events.SegmentStream(s.stream.Sale, segment), s.state.Recall(segment, r.recalled, s.untold[segment])
			request := &pb.Request{Kind: &pb.Request_Recall{Recall: recall}, Receipt: s.journal.receipt()}
			s.call(stream, request, func(reply *pb.Reply, now time.Time) {
				r.awaited--
				r.missed = r.missed || reply.GetRefusal() != nil
				if isDamage(reply.GetRefusal()) {
					r.damage = reply.GetRefusal()
				}
				r.nextExpiry = earlier(r.nextExpiry, timeOf(reply.GetNextExpiryUs()))
				if reply.GetRefusal() == nil && s.recalling == r {
					delete(s.untold, segment)
				}
				returned := s.state.Items().Unpack(reply.GetReturnedTotal(), reply.GetReturnedTotals())
				if reclaimed := s.state.DecideReclaimItems(segment, returned); reclaimed != nil {
					s.record(reclaimed, now)
					s.journal.need(stream, reply.GetReceipt())
				}
			})
		}
	})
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
			w.answer(&pb.Reply{Refusal: errNotFound})
		}
	}
	s.grant(r, search, pool, now)
}

func (s *sale) grant(r *round, search pb.Grant_Search, found domain.Tally, now time.Time) {
	items := s.state.Items()
	for _, granted := range s.state.DecideCartGrants(r.wants, found) {
		s.record(granted, now)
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
		grant := &pb.Grant{Search: search, NextExpiryUs: microsOf(r.nextExpiry)}
		grant.GrantedTotal, grant.GrantedTotals = items.Pack(s.state.GrantedOf(want.Segment, told))
		grant.Found, grant.FoundItems = items.Pack(found.Pick(r.recalled))
		s.replyWithReceipt(r.answers[i], &pb.Reply{Grant: grant})
	}
}
