package machine

import (
	"time"

	"flashsale/actors/rules"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// termsBackoff comes before the next round if a segment has yet to adopt the terms, which is soon done.
const termsBackoff = 10 * time.Millisecond

// survey is what a round also does in a sale with a waiting list: it asks every segment for its first entries, and
// serves those before anyone else.
type survey struct {
	// version is that of the terms when the round began, or 0 if it surveys nothing. stale is set if a segment obeyed another.
	version int64
	stale   bool
	// available has the surveyed items, with what the pool had of each before any segment was asked.
	available domain.Cart
	fronts    map[int][]rules.SegmentFront
}

func (v *survey) planned() bool { return v.version > 0 }

// hasWaitingList reports whether rounds must look at the waiting list. Before a draw they do not: it has no ranking yet.
func (s *sale) hasWaitingList() bool {
	return s.state.Terms().GetHasLine() && !domain.AwaitsDraw(s.state.Terms())
}

func (s *sale) servesWaitingList(now time.Time) bool {
	return !s.recovering && domain.ServesWaitingListAt(s.state.Terms(), now)
}

// lookAtWaitingList has the next round survey some items.
func (s *sale) lookAtWaitingList(items domain.ItemSet) {
	if s.hasWaitingList() {
		s.next.news = s.next.news.Union(items)
	}
}

// planSurvey recalls all free stock of the items that entries await, so that no entry is passed over which would fit.
func (s *sale) planSurvey(r *round, pool domain.Tally) {
	surveyed := r.items()
	for item := range surveyed.All {
		if s.awaited.Has(item) {
			r.recalled.Add(item)
		}
	}
	r.survey = survey{version: s.state.Terms().GetVersion(), available: pool.Pick(surveyed), fronts: map[int][]rules.SegmentFront{}}
}

// limitTo keeps a restock from standing in for available units that have been withdrawn meanwhile.
func (v *survey) limitTo(pool domain.Tally) {
	for i, u := range v.available {
		v.available[i].Count = min(u.Count, pool.Of(u.Item))
	}
}

func (v *survey) take(segment int, reply *pb.Reply) {
	v.stale = v.stale || reply.GetTermsVersion() != v.version
	for _, front := range reply.GetFronts() {
		v.fronts[int(front.GetItem())] = append(v.fronts[int(front.GetItem())], rules.SegmentFront{Segment: segment, Front: front})
	}
}

// repeatSurvey gives nothing to anybody, since a round that has not seen every entry cannot tell whose turn it is.
func (s *sale) repeatSurvey(r *round, search pb.Grant_Search, now time.Time) {
	for _, reply := range r.replies {
		reply.refuse(errNotFound)
	}
	// This activation may have been replaced, which would fail every round. With no reply to give, only this shows it.
	s.journal.whenCurrent(func(*pb.Refusal) {})
	s.recallAt = now.Add(termsBackoff)
	if search != pb.Grant_complete {
		s.recallAt = now.Add(retryBackoff)
	}
	if s.servesWaitingList(now) {
		s.lookAtWaitingList(r.news)
	}
}

// serveWaitingList grants to the entries whose turn it is, and returns what that leaves for buyers outside the waiting list.
func (s *sale) serveWaitingList(r *round, now time.Time) leftover {
	pool, serving := s.state.Pool(), s.servesWaitingList(now)
	ended := domain.StateAt(s.state.Terms(), now) == pb.Stock_ended
	left := leftover{spare: domain.Sparse{}, found: pool.Part(r.items())}
	var turns []rules.Turn
	servedItems := 0
	for _, u := range r.survey.available {
		found, fronts := pool.Of(u.Item), r.survey.fronts[u.Item]
		own := domain.ItemStateAt(s.state.Items().Terms(u.Item), now)
		if ended || own == pb.Stock_ended {
			fronts = nil // They are being closed.
		}
		available, share := min(u.Count, found), rules.Share{Settled: len(fronts) == 0}
		s.awaited.Remove(u.Item)
		if len(fronts) > 0 {
			s.awaited.Add(u.Item)
			if s.recovering {
				share.Settled = true // What a recovery makes good was sold before, so it goes ahead of the entries.
			} else if r.recalled.Has(u.Item) {
				share = rules.MergeFronts(fronts, found, available)
			}
		}
		serves := serving && own == pb.Stock_open
		if serves && share.Taken > 0 {
			if servedItems++; servedItems > rules.MaxMoveLines {
				share = rules.Share{Due: share.Due} // A segment gets one grant in a round, so this item waits for the next.
			}
		}
		if share.Settled {
			left.spare[u.Item] = available - share.Taken
		}
		left.found[u.Item] -= share.Due
		left.provisional = left.provisional || share.Due > 0
		// A grant travels with the next round's recall.
		if serves && (!share.Settled || share.Taken > 0) {
			s.next.news.Add(u.Item)
			turns = append(turns, share.Turns...)
		}
	}
	for _, granted := range s.state.DecideGrantsToEntries(turns) {
		s.record(granted, now)
		delete(s.entriesGrantArrived, int(granted.GetSegment()))
	}
	return left
}

// lookAtUnsurveyed follows up units that came back of an item whose entries this round does not see.
func (s *sale) lookAtUnsurveyed(r *round, units domain.Cart) {
	for _, u := range units {
		if _, surveyed := r.survey.available.Find(u.Item); r.survey.planned() && (!surveyed || s.recalling != r) {
			s.next.news.Add(u.Item)
		}
	}
}
