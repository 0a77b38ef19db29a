package machine

import (
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// shortQueue is the commands that wait for stock, oldest first. One ask is out at a time, and its answer counts only
// for those that it named.
type shortQueue struct {
	waiters []*waiter
	tickets uint64
	// least has, for each item that is the first to hold up a waiter, the smallest count that would not.
	least map[int]int64
	// gains is the state's when least was last held against the free stock.
	gains uint64
	// ask is nil unless one is out. The next may leave at askAt, also in place of one that got no answer.
	ask   *pb.Ask
	askAt time.Time
}

func (s *segment) join(w *waiter, now time.Time) {
	q := &s.short
	q.tickets++
	w.ticket, w.deadline = q.tickets, now.Add(waitTimeout)
	q.waiters = append(q.waiters, w)
}

// heldUp reports whether the free stock is too little for a waiter, and notes what to watch for.
func (s *segment) heldUp(w *waiter) bool {
	q := &s.short
	for _, line := range w.wanted {
		if line.Count <= s.state.FreeOf(line.Item) {
			continue
		}
		if least, watched := q.least[line.Item]; !watched || line.Count < least {
			q.least[line.Item] = line.Count
		}
		return true
	}
	return false
}

// serveShortQueue gives free units to the waiters that they suffice for.
func (s *segment) serveShortQueue(now time.Time) {
	q := &s.short
	// A change that is served may free what an earlier waiter needs.
	for q.gains != s.state.Gains() && s.journal.failure == nil {
		q.gains = s.state.Gains()
		if s.anyMayFit() {
			clear(q.least)
			q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter) bool { return !s.heldUp(w) && s.try(w, now) })
		}
	}
}

func (s *segment) anyMayFit() bool {
	for item, least := range s.short.least {
		if s.state.FreeOf(item) >= least {
			return true
		}
	}
	return false
}

func (s *segment) advanceShortQueue(now time.Time) (deadline time.Time) {
	q := &s.short
	if len(q.waiters) == 0 {
		return time.Time{}
	}
	s.serveShortQueue(now)
	for len(q.waiters) > 0 && !now.Before(q.waiters[0].deadline) {
		q.waiters[0].refuse(errNotFound)
		q.waiters[0] = nil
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
	var carts []domain.Cart
	var lastTicket uint64
	lines := 0
	for _, w := range q.waiters {
		if lines += len(w.wanted); lines > maxAskLines {
			break
		}
		carts, lastTicket = append(carts, w.wanted), w.ticket
	}
	ask, timesFreed := s.state.Ask(carts), s.host.TimesFreed()
	q.ask, q.askAt = ask, now.Add(waitTimeout)
	s.call(events.SaleStream(s.stream.Sale), &pb.Request{Kind: &pb.Request_Ask{Ask: ask}}, func(reply *pb.Reply, now time.Time) {
		grant, items := reply.GetGrant(), s.state.Items()
		// A round that was run by earlier terms may have known of no entries.
		outdated := s.state.Terms().GetHasLine() && grant.GetTermsVersion() < s.state.Terms().GetVersion()
		granted := grant != nil && !outdated && s.journal.failure == nil
		if granted {
			s.receive(items.Unpack(grant.GetGrantedTotal(), grant.GetGrantedTotals()), reply.GetReceipt(), now)
			found := items.Unpack(grant.GetFound(), grant.GetFoundItems())
			s.takeGrant(grant.GetSearch(), found, lastTicket, now)
			s.noteSoldOut(grant, found, timesFreed, now)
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
func (s *segment) takeGrant(search pb.Grant_Search, found domain.Cart, lastTicket uint64, now time.Time) {
	s.short.waiters = slices.DeleteFunc(s.short.waiters, func(w *waiter) bool {
		if w.ticket > lastTicket {
			return false
		}
		if s.try(w, now) {
			return true
		}
		switch verdict, short := rules.JudgeCart(w.wanted, search, found); verdict {
		case rules.NotThere:
			s.refuseSoldOut(w, short, now)
		case rules.CannotTell:
			w.refuse(errNotFound)
		case rules.AskAgain:
			return false
		}
		return true
	})
}
