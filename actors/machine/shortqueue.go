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
			s.receive(items.CartOf(grant.GetGrantedTotals()), now)
			found := items.CartOf(grant.GetFound())
			s.takeGrant(grant.GetSearch(), found, lastTicket, now)
			s.noteSoldOut(grant, found, timesFreed, now)
		}
		if isDamage(reply.GetRefusal()) {
			s.abandon(reply.GetRefusal())
		}
		if q.ask == ask {
			q.ask, q.askAt = nil, now
			if !granted {
				q.askAt = now.Add(retryBackoff)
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
		switch verdict, short := rules.Judge(w.wanted, search, found); verdict {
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

// waiter is a purchase or a step that has no outcome yet.
type waiter struct {
	outcomes *outcomes
	index    int
	// One of purchase and step is set.
	purchase *pb.Purchase
	step     *pb.Step
	// lateAt is the deadline of its request.
	lateAt int64

	// wanted is what it would have taken when it was last short. The rest is its turn in the short queue.
	wanted   domain.Cart
	ticket   uint64
	deadline time.Time
}

func (w *waiter) refuse(refusal *pb.Refusal) {
	w.outcomes.settle(w.index, &pb.Outcome{Refusal: refusal}, events.NoStream)
}

// admit settles a command that has just arrived, or has it wait for stock.
func (s *segment) admit(w waiter, now time.Time) {
	if s.try(&w, now) {
		return
	}
	if item, known := s.knownSoldOut(w.wanted, now); known {
		s.refuseSoldOut(&w, domain.Units{Item: item}, now)
	} else {
		s.join(new(w), now)
	}
}

// try decides a command afresh, and reports whether that settled it.
func (s *segment) try(w *waiter, now time.Time) bool {
	if late(w.lateAt, now) {
		w.refuse(errNotFound)
		return true
	}
	for released := 0; ; released++ {
		var decision rules.Decision
		if w.step != nil {
			decision = s.state.DecideStep(w.step, now)
		} else {
			decision = s.state.DecidePurchase(w.purchase, now, s.host.Random())
		}
		switch {
		case decision.Outcome != nil:
			s.conclude(w, decision, now)
			return true
		case decision.Event == nil:
			w.wanted = *decision.Wanted
			s.heldUp(w)
			return false
		case s.journal.backlogged() && (w.step == nil || released > 0): // A step may always release its own hold.
			w.refuse(errExpiring)
			return true
		}
		s.record(decision.Event, now)
	}
}

// refuseSoldOut has a purchase join the waiting list instead, if it may.
func (s *segment) refuseSoldOut(w *waiter, found domain.Units, now time.Time) {
	if w.step != nil {
		s.conclude(w, s.state.DecideStepSoldOut(w.step, found, now), now)
	} else if entry, waits := s.state.DecideEntry(w.purchase, now, s.host.Random()); waits {
		s.conclude(w, entry, now)
	} else {
		s.conclude(w, s.state.DecideSoldOut(found), now)
	}
}

func (s *segment) conclude(w *waiter, decision rules.Decision, now time.Time) {
	written := events.NoStream
	domain.Attribute(decision.Event, w.step.GetBy())
	if decision.Then != nil {
		domain.Attribute(decision.Then, w.step.GetBy())
		s.journal.keepTogether(decision.Event, decision.Then)
	}
	for _, event := range [...]events.Payload{decision.Event, decision.Then} {
		if event != nil {
			s.record(event, now)
			written = s.journal.decided
		}
	}
	w.outcomes.settle(w.index, decision.Outcome, written)
}

// soldOutCache is the result of a complete round that found none of an item. It stands in for further rounds until a unit can
// have come free, which only a node that has the store to itself can know.
type soldOutCache struct {
	// timesFreed is the host's count from before the round, and until the end of the sale's next hold, if it has one.
	timesFreed uint64
	until      time.Time
}

func (s *segment) noteSoldOut(grant *pb.Grant, found domain.Cart, timesFreed uint64, now time.Time) {
	if s.journal.shared || grant.GetSearch() != pb.Grant_complete || grant.GetProvisional() {
		return
	}
	for _, u := range found {
		if u.Count == 0 {
			s.soldOut[u.Item] = soldOutCache{timesFreed: timesFreed, until: timeOf(grant.GetNextExpiryUs())}
		}
	}
	// Nobody stays in the queue for such an item, or a retry could be refused and its original then be served.
	s.short.waiters = slices.DeleteFunc(s.short.waiters, func(w *waiter) bool {
		if _, known := s.knownSoldOut(w.wanted, now); !known {
			return false
		}
		if s.try(w, now) {
			return true
		}
		item, known := s.knownSoldOut(w.wanted, now)
		if known {
			s.refuseSoldOut(w, domain.Units{Item: item}, now)
		}
		return known
	})
}

// knownSoldOut finds the first item of a cart of which none is free anywhere.
func (s *segment) knownSoldOut(cart domain.Cart, now time.Time) (item int, known bool) {
	for _, line := range cart {
		if d, seen := s.soldOut[line.Item]; seen && d.timesFreed == s.host.TimesFreed() && (d.until.IsZero() || now.Before(d.until)) {
			return line.Item, true
		}
	}
	return 0, false
}
