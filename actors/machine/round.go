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
	replies     []replier
	withdrawals []withdrawal
	// wanted is all that they want together, and recalled the items of which the pool had less.
	wanted   domain.Sparse
	recalled domain.ItemSet

	// news has the items whose waiting lists need a look.
	news domain.ItemSet
	// survey is empty in a sale without a waiting list.
	survey survey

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
	by         string
	// units is set once it has to wait.
	units    domain.Cart
	reply    replier
	deadline time.Time
	// lateAt is the deadline of its request.
	lateAt int64
}

func (r *round) empty() bool {
	return len(r.wants) == 0 && len(r.withdrawals) == 0 && r.news.Empty()
}

func (r *round) addAsk(want rules.Want, reply replier) {
	r.wants, r.replies = append(r.wants, want), append(r.replies, reply)
	for _, cart := range want.Carts {
		r.want(cart)
	}
}

func (r *round) addWithdrawal(w withdrawal) {
	r.withdrawals = append(r.withdrawals, w)
	r.want(w.units)
}

func (r *round) want(cart domain.Cart) {
	if r.wanted == nil {
		r.wanted = domain.Sparse{}
	}
	r.wanted.Add(cart, +1)
}

// items has all that the round is about. Its work goes by these, however many the sale has.
func (r *round) items() (items domain.ItemSet) {
	for item := range r.wanted {
		items.Add(item)
	}
	return items.Union(r.news)
}

func (r *round) refuse(refusal *pb.Refusal) {
	for _, reply := range r.replies {
		reply.refuse(refusal)
	}
	for _, w := range r.withdrawals {
		w.reply.refuse(refusal)
	}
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
		if len(r.wants) > 0 {
			s.expectAsks(now)
		}
	}
	if s.next.empty() {
		return time.Time{}
	}
	pool := s.state.Pool()
	s.next.recalled = domain.ItemSet{}
	for item, count := range s.next.wanted {
		if count > pool.Of(item) {
			s.next.recalled.Add(item)
		}
	}
	covered := s.next.recalled.Empty() && !s.hasWaitingList()
	if at := s.nextRecallAt(); !covered && now.Before(at) {
		return at
	}
	r := s.next
	s.next = round{}
	if covered {
		s.endRound(&r, pb.Grant_none, now)
		return time.Time{}
	}
	if s.hasWaitingList() {
		s.planSurvey(&r, pool)
	}
	s.recall(&r, now)
	return r.deadline
}

// expectAsks gives the segments that a round has just answered time to ask again. In a rush they would otherwise
// miss the next recall by a moment, and every ask would last two rounds.
func (s *sale) expectAsks(now time.Time) {
	s.asksDueAt = now.Add(recallTimeout) // The answers have not left yet.
	s.journal.whenCurrent(func(*pb.Refusal) { s.asksDueAt = s.host.Now().Add(askWindow) })
}

func (s *sale) nextRecallAt() time.Time {
	everySegmentAsks := len(s.next.wants) >= int(s.state.Terms().GetSegments())
	if everySegmentAsks || s.recallAt.After(s.asksDueAt) {
		return s.recallAt
	}
	return s.asksDueAt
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
		surveyed.AddCart(r.survey.available)
		for segment := range r.awaited {
			recall := s.state.Recall(segment, r.recalled, s.untold[segment].Union(surveyed))
			if r.survey.planned() {
				recall.Survey = s.state.Survey(segment, r.survey.available, s.entriesGrantArrived[segment])
			}
			request := &pb.Request{Kind: &pb.Request_Recall{Recall: recall}}
			s.call(events.SegmentStream(s.stream.Sale, segment), request, func(reply *pb.Reply, now time.Time) {
				s.takeRecallReply(r, segment, reply, now)
			})
		}
	})
}

func (s *sale) takeRecallReply(r *round, segment int, reply *pb.Reply, now time.Time) {
	r.awaited--
	if s.state.Purged() {
		return
	}
	if refusal := reply.GetRefusal(); refusal != nil {
		delete(s.entriesGrantArrived, segment)
		r.missed = true
		if isDamage(refusal) {
			r.damage = refusal
		}
		return
	}
	r.nextExpiry = earlier(r.nextExpiry, timeOf(reply.GetNextExpiryUs()))
	if s.recalling == r {
		delete(s.untold, segment)
		if r.survey.planned() {
			r.survey.take(segment, reply)
			s.entriesGrantArrived[segment] = true
		}
	}
	returned := s.state.Items().CartOf(reply.GetReturnedTotals())
	for reclaimed := s.state.DecideReclaim(segment, returned); reclaimed != nil; reclaimed = s.state.DecideReclaim(segment, returned) {
		s.record(reclaimed, now)
		units, _ := s.state.Items().Cart(reclaimed.GetQuantity(), reclaimed.GetLines())
		s.lookAtUnsurveyed(r, units)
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
	items := r.items()
	pool := s.state.Pool().Part(items)
	found := pool.Pick(r.recalled)
	for _, w := range r.withdrawals {
		if s.adjust(w, now) {
			continue
		}
		switch verdict, short := rules.Judge(w.units, search, found); {
		case verdict == rules.NotThere:
			w.reply(&pb.Reply{Refusal: s.state.TooFewToWithdraw(w.adjustment, short)})
		case verdict == rules.AskAgain && now.Before(w.deadline):
			s.next.addWithdrawal(w)
		default:
			w.reply.refuse(errNotFound)
		}
	}
	switch {
	case !s.hasWaitingList():
		s.grant(r, search, leftover{spare: s.state.Pool().Part(items), found: pool}, now)
	case r.survey.stale || r.survey.version != s.state.Terms().GetVersion() || search != pb.Grant_complete:
		s.repeatSurvey(r, search, now)
	default:
		s.grant(r, search, s.serveWaitingList(r, now), now)
	}
}

// leftover is what a round has for buyers: what it may grant, and what it found for them before any grant.
type leftover struct {
	spare, found domain.Sparse
	provisional  bool
}

func (s *sale) grant(r *round, search pb.Grant_Search, left leftover, now time.Time) {
	items := s.state.Items()
	for _, granted := range s.state.DecideGrants(left.spare, r.wants, left.found, s.awaited) {
		s.record(granted, now)
		units, _ := items.Cart(granted.GetQuantity(), granted.GetLines())
		untold := s.untold[int(granted.GetSegment())]
		untold.AddCart(units)
		s.untold[int(granted.GetSegment())] = untold
	}
	found := domain.CountsOf(left.found.Pick(r.recalled))
	for i, want := range r.wants {
		told := s.untold[want.Segment].Clone()
		for _, cart := range want.Carts {
			told.AddCart(cart)
		}
		grant := &pb.Grant{
			GrantedTotals: domain.CountsOf(s.state.GrantedOf(want.Segment, told)), Found: found,
			Search: search, NextExpiryUs: microsOf(r.nextExpiry), TermsVersion: s.state.Terms().GetVersion(), Provisional: left.provisional,
		}
		if r.recalled.Empty() {
			grant.Search = pb.Grant_none
		}
		r.replies[i](&pb.Reply{Grant: grant})
	}
}
