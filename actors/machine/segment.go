package machine

import (
	"slices"
	"time"

	"flashsale/actors/lists"
	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// segment is the role of a stock segment.
type segment struct {
	activation
	state     *rules.Segment
	segments  int
	listCopy  *lists.Copy
	adoptions adoptions
	short     shortQueue
	// soldOut is by item.
	soldOut map[int]soldOutCache
	// news has the items whose waiting lists the sale has yet to be told to look at, which it may be from newsAt on.
	news   domain.ItemSet
	newsAt time.Time
	// ranking is set while the host sorts the entries of the draw.
	ranking bool
	// closeAt is when more entries of a sale that has ended may be closed.
	closeAt time.Time
	// stopsHolds is set while no hold comes due. Once that ends, the agenda has the segment poked.
	stopsHolds bool
}

// beginTurn lets holds come due in a recovery only while record would extend them.
func (s *segment) beginTurn(now time.Time) {
	s.activation.beginTurn(now)
	s.stopsHolds = s.recovering && !now.Before(s.keepHoldsUntil)
	s.state.SetRecovery(rules.Recovery{Active: s.recovering, StopsHolds: s.stopsHolds})
	s.catchUp(now)
}

// record extends a hold in place of releasing it, while expiry is held back.
func (s *segment) record(payload events.Payload, now time.Time) {
	if now.Before(s.keepHoldsUntil) {
		payload = rules.PostponeExpiry(payload, s.keepHoldsUntil)
	}
	if joined, joins := payload.(*pb.LineJoined); joins {
		s.queue(joined)
	}
	s.activation.record(payload, now)
	if s.state.Terms().GetHasLine() {
		s.noteForWaitingList(payload)
	}
}

func (s *segment) handle(request *pb.Request, reply replier, now time.Time) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		s.purchase(kind.Purchases.GetPurchases(), request.GetDeadlineUs(), reply, now)
	case *pb.Request_Step:
		s.admit(waiter{outcomes: newOutcomes(1, reply), step: kind.Step, lateAt: request.GetDeadlineUs()}, now)
	case *pb.Request_BuyerQuery:
		s.list(kind.BuyerQuery, reply, now)
	case *pb.Request_Recall:
		s.recall(kind.Recall, reply, now)
	case *pb.Request_Adopt:
		s.adopt(kind.Adopt, reply, now, func(time.Time) {
			s.news = s.news.Union(s.state.Awaited()) // New terms, or the time at which the sale was poked, may let entries be served.
			reply(new(pb.Reply))
		})
	case *pb.Request_CheckFinished:
		s.adopt(kind.CheckFinished, reply, now, func(now time.Time) { s.checkFinished(reply, now) })
	case *pb.Request_Poke:
		// Ending the turn releases what is due, and the reply's check of the store reloads an actor that was replaced.
		reply(new(pb.Reply))
	default:
		reply.refuse(errNewRequest)
	}
}

func (s *segment) purchase(purchases []*pb.Purchase, lateAt int64, reply replier, now time.Time) {
	if len(purchases) == 0 {
		reply(new(pb.Reply))
	}
	s.state.Expect(purchases)
	o := newOutcomes(len(purchases), reply)
	for i, p := range purchases {
		w := waiter{outcomes: o, index: i, purchase: p, lateAt: lateAt}
		if s.journal.shared && rules.HomeSegment(p.GetUserId(), s.segments) != s.stream.Segment {
			// The sender remembers a sale that the log has lost, and that had another number of segments.
			w.refuse(errWrongHome)
		} else {
			s.admit(w, now)
		}
	}
}

func (s *segment) list(query *pb.BuyerQuery, reply replier, now time.Time) {
	if !s.releaseDue(now) {
		reply.refuse(errExpiring)
		return
	}
	page, refusal := s.state.ReservationsOf(query)
	reply(&pb.Reply{Page: page, Refusal: refusal})
}

// recall takes in what the pool has granted, and returns the free stock of some items. With a survey it also serves the
// entries that the last round chose, and lists those that are now first.
func (s *segment) recall(recall *pb.Recall, reply replier, now time.Time) {
	items, terms, survey := s.state.Items(), s.state.Terms(), recall.GetSurvey()
	available, entriesTotals := items.CartOf(survey.GetAvailable()), items.CartOf(survey.GetGrantedTotals())
	forEntries := s.state.DecideReceiveForEntries(entriesTotals)
	switch {
	case !s.state.KnowsGrants(recall), // Those units would be missing from a search that counts as complete.
		survey == nil && terms.GetHasLine() && !domain.AwaitsDraw(terms),
		s.state.Unranked() > maxRankedInTurn,               // The sale repeats its survey until every segment has ranked the draw.
		forEntries != nil && len(survey.GetEntries()) == 0: // The next survey names the entries again.
		reply.refuse(errNotFound)
		return
	}
	recalled, grantedTotals := s.state.ReadRecall(recall)
	received := s.receive(grantedTotals, now)
	if forEntries != nil {
		s.record(forEntries, now)
		for _, ordinal := range survey.GetEntries() {
			if served := s.state.DecideServe(ordinal, now); served != nil {
				s.record(served, now)
			}
		}
	}
	released := s.releaseDue(now)
	if survey == nil {
		s.serveShortQueue(now)
	} else {
		recalled.AddCart(received) // A grant for buyers that arrives this way may be from before there were entries.
	}
	reported := recalled.Clone()
	reported.AddCart(available)
	reported.AddCart(entriesTotals)
	for returned := s.state.DecideReturn(recalled, reported); returned != nil; returned = s.state.DecideReturn(recalled, reported) {
		s.record(returned, now)
	}
	if !released {
		reply.refuse(errExpiring)
		return
	}
	nextExpiry, _ := s.state.NextExpiry()
	reply(&pb.Reply{
		ReturnedTotals: domain.CountsOf(s.state.ReturnedOf(reported)), NextExpiryUs: microsOf(nextExpiry),
		Fronts: s.state.Fronts(available), TermsVersion: terms.GetVersion(),
	})
}

// receive returns the units that were new.
func (s *segment) receive(grantedTotals domain.Cart, now time.Time) (units domain.Cart) {
	for totals := range slices.Chunk(grantedTotals, rules.MaxMoveLines) {
		if received := s.state.DecideReceive(totals); received != nil {
			s.record(received, now)
			some, _ := s.state.Items().Cart(received.GetQuantity(), received.GetLines())
			units = append(units, some...)
		}
	}
	return units
}

// releaseDue reports whether it released every hold that is due; it stops while the store is far behind.
func (s *segment) releaseDue(now time.Time) bool {
	for expiry := s.state.DecideExpiry(now); expiry != nil; expiry = s.state.DecideExpiry(now) {
		if s.journal.backlogged() {
			return false
		}
		s.record(expiry, now)
	}
	return true
}

func (s *segment) advance(now time.Time) time.Time {
	released := s.releaseDue(now)
	deadline := s.advanceShortQueue(now)
	deadline = earlier(deadline, s.advanceWaitingList(now))
	deadline = earlier(deadline, s.advanceAdoptions(now))
	if next, holds := s.state.NextExpiry(); holds && released && !s.stopsHolds {
		deadline = earlier(deadline, next.Truncate(expiryStep).Add(expiryStep))
	}
	return deadline
}

func (s *segment) abandon(failure *pb.Refusal) {
	for _, w := range s.short.waiters {
		w.refuse(failure)
	}
	for _, a := range s.adoptions.waiting {
		a.reply.refuse(failure)
	}
	s.short.waiters, s.adoptions.waiting = nil, nil
}

func (s *segment) idle() bool {
	return len(s.short.waiters) == 0 && len(s.adoptions.waiting) == 0 && s.news.Empty() && !s.ranking
}
