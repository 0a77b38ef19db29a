package machine

import (
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// round is everyone who wanted stock from the pool before it began. Rounds run one at a time, so nothing is granted
// while a recall counts.
type round struct {
	asks        []*pb.Ask
	answers     []Answer
	withdrawals []withdrawal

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
	answer     Answer
	deadline   time.Time
	// lateAt is the deadline of its request.
	lateAt int64
}

func (r *round) empty() bool {
	return len(r.asks) == 0 && len(r.withdrawals) == 0
}

func (r *round) wanted() (units int64) {
	for _, ask := range r.asks {
		for _, quantity := range ask.GetQuantities() {
			units += quantity
		}
	}
	for _, w := range r.withdrawals {
		units -= w.adjustment.GetDelta()
	}
	return units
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
	covered := s.state.Pool() > 0 && s.next.wanted() <= s.state.Pool()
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

// recall asks every segment for its free stock.
func (s *sale) recall(r *round, now time.Time) {
	r.awaited, r.deadline = int(s.state.Terms().GetSegments()), now.Add(recallTimeout)
	s.recalling, s.recallAt = r, now.Add(recallInterval)
	// A recall tells each segment all that it was ever granted, so the last round's grants must be durable first.
	s.journal.whenDurable(func(failure *pb.Refusal) {
		if failure != nil || s.recalling != r {
			return
		}
		for segment := range r.awaited {
			stream, recall := events.SegmentStream(s.stream.Sale, segment), &pb.Recall{GrantedTotal: s.state.Granted(segment)}
			request := &pb.Request{Kind: &pb.Request_Recall{Recall: recall}, Receipt: s.journal.receipt()}
			s.call(stream, request, func(reply *pb.Reply, now time.Time) {
				r.awaited--
				r.missed = r.missed || reply.GetRefusal() != nil
				if isDamage(reply.GetRefusal()) {
					r.damage = reply.GetRefusal()
				}
				r.nextExpiry = earlier(r.nextExpiry, timeOf(reply.GetNextExpiryUs()))
				if reclaimed := s.state.DecideReclaim(segment, reply.GetReturnedTotal()); reclaimed != nil {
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
	found := s.state.Pool()
	for _, w := range r.withdrawals {
		if s.adjust(w, now) {
			continue
		}
		switch verdict := rules.Judge(-w.adjustment.GetDelta(), search, found); {
		case verdict == rules.NotThere:
			s.reply(w.answer, &pb.Reply{Refusal: pb.Refuse(pb.Refusal_insufficient_stock,
				"delta withdraws %d units, and only %d are free", -w.adjustment.GetDelta(), found)})
		case verdict == rules.AskAgain && now.Before(w.deadline):
			s.next.withdrawals = append(s.next.withdrawals, w)
		default:
			w.answer(&pb.Reply{Refusal: errNotFound})
		}
	}
	for _, granted := range s.state.DecideGrants(r.asks, found) {
		s.record(granted, now)
	}
	for i, ask := range r.asks {
		grant := &pb.Grant{
			GrantedTotal: s.state.Granted(int(ask.GetSegment())), Search: search, Found: found, NextExpiryUs: microsOf(r.nextExpiry),
		}
		s.replyWithReceipt(r.answers[i], &pb.Reply{Grant: grant})
	}
}
