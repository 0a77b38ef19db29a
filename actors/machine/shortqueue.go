package machine

import (
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// shortQueue is the purchases that wait for stock, oldest first. One ask is out at a time, and its answer counts only
// for those that were in the queue when it left.
type shortQueue struct {
	waiters []waiter
	tickets uint64
	// tooFew is a count of free units that serves nobody in the queue.
	tooFew int64
	// ask is nil unless one is out. The next may leave at askAt, also in place of one that got no answer.
	ask   *pb.Ask
	askAt time.Time
}

type waiter struct {
	order    *order
	index    int
	purchase *pb.Purchase
	ticket   uint64
	deadline time.Time
	// lateAt is the deadline of its request.
	lateAt int64
}

func (w waiter) settle(outcome *pb.Outcome, written events.Revision) {
	w.order.settle(w.index, outcome, written)
}

func (w waiter) refuse(refusal *pb.Refusal) {
	w.settle(&pb.Outcome{Refusal: refusal}, events.NoStream)
}

func (q *shortQueue) join(w waiter, now time.Time) {
	q.tickets++
	w.ticket, w.deadline = q.tickets, now.Add(waitTimeout)
	q.waiters = append(q.waiters, w)
	q.tooFew = min(q.tooFew, w.purchase.GetQuantity()-1)
}

// serveShortQueue sells free units to the waiters that they suffice for.
func (s *segment) serveShortQueue(now time.Time) {
	if s.state.Free() <= s.short.tooFew || s.journal.failure != nil {
		return
	}
	s.short.waiters = slices.DeleteFunc(s.short.waiters, func(w waiter) bool {
		return w.purchase.GetQuantity() <= s.state.Free() && s.try(w, now)
	})
	s.short.tooFew = pb.MaxStock
	for _, w := range s.short.waiters {
		s.short.tooFew = min(s.short.tooFew, w.purchase.GetQuantity()-1)
	}
}

func (s *segment) advanceShortQueue(now time.Time) (deadline time.Time) {
	q := &s.short
	if len(q.waiters) == 0 {
		return time.Time{}
	}
	s.serveShortQueue(now)
	for len(q.waiters) > 0 && !now.Before(q.waiters[0].deadline) {
		q.waiters[0].refuse(errNotFound)
		q.waiters[0] = waiter{}
		q.waiters = q.waiters[1:]
	}
	if len(q.waiters) == 0 {
		return time.Time{}
	}
	if !now.Before(q.askAt) {
		s.askPool(now)
	}
	return earlier(q.waiters[0].deadline, q.askAt)
}

func (s *segment) askPool(now time.Time) {
	q := &s.short
	ask := &pb.Ask{Segment: int32(s.stream.Segment), Quantities: make([]int64, len(q.waiters))}
	for i, w := range q.waiters {
		ask.Quantities[i] = w.purchase.GetQuantity()
	}
	q.ask, q.askAt = ask, now.Add(waitTimeout)
	lastTicket, timesFreed := q.tickets, s.host.TimesFreed()
	s.call(events.SaleStream(s.stream.Sale), &pb.Request{Kind: &pb.Request_Ask{Ask: ask}}, func(reply *pb.Reply, now time.Time) {
		granted := reply.GetGrant() != nil && s.journal.failure == nil
		if granted {
			s.receive(reply.GetGrant().GetGrantedTotal(), reply.GetReceipt(), now)
			s.takeGrant(reply.GetGrant(), lastTicket, now)
			s.noteSoldOut(reply.GetGrant(), timesFreed, now)
		}
		if isDamage(reply.GetRefusal()) {
			s.abandon(reply.GetRefusal())
		}
		if q.ask == ask {
			q.ask, q.askAt = nil, now
			if !granted {
				q.askAt = now.Add(retryPause)
			}
		}
	})
}

// takeGrant ends a round for the waiters up to lastTicket.
func (s *segment) takeGrant(grant *pb.Grant, lastTicket uint64, now time.Time) {
	soldOut := nothingLeft
	if grant.GetFound() > 0 {
		soldOut = &pb.Outcome{Refusal: &pb.Refusal{
			Code: pb.Refusal_sold_out, Detail: "fewer units remain than the quantity asked for", Remaining: grant.GetFound(),
		}}
	}
	s.short.waiters = slices.DeleteFunc(s.short.waiters, func(w waiter) bool {
		if w.ticket > lastTicket {
			return false
		}
		if s.try(w, now) {
			return true
		}
		switch rules.Judge(w.purchase.GetQuantity(), grant.GetSearch(), grant.GetFound()) {
		case rules.NotThere:
			w.settle(soldOut, events.NoStream)
		case rules.CannotTell:
			w.refuse(errNotFound)
		case rules.AskAgain:
			return false
		}
		return true
	})
}
