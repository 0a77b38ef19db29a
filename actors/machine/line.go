package machine

import (
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// line is the purchases that wait for stock, oldest first. One ask is out at a time, and its answer counts only
// for those that were in line when it left.
type line struct {
	waiters []waiter
	tickets uint64
	// tooFew is a count of free units that serves nobody in line.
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

func (l *line) join(w waiter, now time.Time) {
	l.tickets++
	w.ticket, w.deadline = l.tickets, now.Add(patience)
	l.waiters = append(l.waiters, w)
	l.tooFew = min(l.tooFew, w.purchase.GetQuantity()-1)
}

// serveLine sells free units to the waiters that they suffice for.
func (s *segment) serveLine(now time.Time) {
	if s.state.Free() <= s.line.tooFew || s.journal.failure != nil {
		return
	}
	s.line.waiters = slices.DeleteFunc(s.line.waiters, func(w waiter) bool {
		return w.purchase.GetQuantity() <= s.state.Free() && s.try(w, now)
	})
	s.line.tooFew = pb.MaxStock
	for _, w := range s.line.waiters {
		s.line.tooFew = min(s.line.tooFew, w.purchase.GetQuantity()-1)
	}
}

func (s *segment) advanceLine(now time.Time) (deadline time.Time) {
	l := &s.line
	if len(l.waiters) == 0 {
		return time.Time{}
	}
	s.serveLine(now)
	for len(l.waiters) > 0 && !now.Before(l.waiters[0].deadline) {
		l.waiters[0].refuse(errNotFound)
		l.waiters[0] = waiter{}
		l.waiters = l.waiters[1:]
	}
	if len(l.waiters) == 0 {
		return time.Time{}
	}
	if !now.Before(l.askAt) {
		s.askPool(now)
	}
	return earlier(l.waiters[0].deadline, l.askAt)
}

func (s *segment) askPool(now time.Time) {
	l := &s.line
	ask := &pb.Ask{Segment: int32(s.stream.Segment), Quantities: make([]int64, len(l.waiters))}
	for i, w := range l.waiters {
		ask.Quantities[i] = w.purchase.GetQuantity()
	}
	l.ask, l.askAt = ask, now.Add(patience)
	lastTicket, timesFreed := l.tickets, s.host.TimesFreed()
	s.call(events.SaleStream(s.stream.Sale), &pb.Request{Kind: &pb.Request_Ask{Ask: ask}}, func(reply *pb.Reply, now time.Time) {
		granted := reply.GetGrant() != nil && s.journal.failure == nil
		if granted {
			s.receive(reply.GetGrant().GetGrantedTotal(), reply.GetReceipt(), now)
			s.takeGrant(reply.GetGrant(), lastTicket, now)
			s.noteDrought(reply.GetGrant(), timesFreed, now)
		}
		if isDamage(reply.GetRefusal()) {
			s.abandon(reply.GetRefusal())
		}
		if l.ask == ask {
			l.ask, l.askAt = nil, now
			if !granted {
				l.askAt = now.Add(retryPause)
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
	s.line.waiters = slices.DeleteFunc(s.line.waiters, func(w waiter) bool {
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
