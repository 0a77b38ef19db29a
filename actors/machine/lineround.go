package machine

import (
	"bytes"
	"slices"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// termsPause comes before the next round if a segment has yet to adopt the terms, which is soon done.
const termsPause = 10 * time.Millisecond

// lineRound is what a round also does in a sale with a line: it asks every segment for its first entries, and serves
// those before anyone else.
type lineRound struct {
	// version is that of the terms when the round began. stale is set if a segment obeyed another.
	version int64
	stale   bool
	// available has the surveyed items, with what the pool had of each before any segment was asked.
	available domain.Cart
	fronts    map[int][]rules.SegmentFront
	receipts  map[int]*pb.Receipt
}

// hasLine reports whether rounds must look at the line. Before a draw they do not: it has no order yet.
func (s *sale) hasLine() bool {
	return s.state.Terms().GetHasLine() && !s.state.Terms().AwaitsDraw()
}

// lookAtLine has the next round survey some items.
func (s *sale) lookAtLine(items domain.ItemSet) {
	if s.hasLine() {
		s.next.news = s.next.news.Union(items)
	}
}

// drawIfDue returns when it next may be.
func (s *sale) drawIfDue(now time.Time) (deadline time.Time) {
	if !s.state.Terms().AwaitsDraw() || s.journal.failure != nil {
		return time.Time{}
	}
	if drawn := s.state.DecideDraw(now, s.host.Random); drawn != nil {
		s.record(drawn, now)
		s.push(func(*pb.Reply) {})
	}
	if starts := s.state.Terms().GetStartsAt().AsTime(); now.Before(starts) {
		return starts
	}
	return time.Time{}
}

// planSurvey recalls all free stock of the items that entries await, so that no entry is passed over which would fit.
func (s *sale) planSurvey(r *round, pool domain.Tally) {
	surveyed := r.news
	for item, count := range r.wanted {
		if count > 0 {
			surveyed.Add(item)
		}
	}
	for item := range surveyed.All {
		if s.awaited.Has(item) {
			r.recalled.Add(item)
		}
	}
	r.line = &lineRound{
		version: s.state.Terms().GetVersion(), available: pool.Pick(surveyed),
		fronts: map[int][]rules.SegmentFront{}, receipts: map[int]*pb.Receipt{},
	}
}

// limitTo keeps a restock from standing in for available units that have been withdrawn meanwhile.
func (l *lineRound) limitTo(pool domain.Tally) {
	for i, u := range l.available {
		l.available[i].Count = min(u.Count, pool.Of(u.Item))
	}
}

func (l *lineRound) take(segment int, reply *pb.Reply) {
	l.stale, l.receipts[segment] = l.stale || reply.GetTermsVersion() != l.version, reply.GetReceipt()
	for _, front := range reply.GetFronts() {
		l.fronts[int(front.GetItem())] = append(l.fronts[int(front.GetItem())], rules.SegmentFront{Segment: segment, Front: front})
	}
}

// repeatLineRound gives nothing to anybody, since a round that has not seen every entry cannot tell whose turn it is.
func (s *sale) repeatLineRound(r *round, search pb.Grant_Search, now time.Time) {
	// The wait exposes a stale state, which may be why the round failed.
	s.journal.whenCurrent(func(*pb.Refusal) {
		for _, answer := range r.answers {
			answer(&pb.Reply{Refusal: errNotFound})
		}
	})
	if s.recallAt = now.Add(termsPause); search != pb.Grant_complete {
		s.recallAt = now.Add(retryPause)
	}
	if s.state.Terms().ServesLineAt(now) {
		s.lookAtLine(r.news)
	}
}

// serveLine grants to the entries whose turn it is, and returns what that leaves for buyers outside the line.
func (s *sale) serveLine(r *round, now time.Time) leftover {
	pool, serving := s.state.PoolByItem(), s.state.Terms().ServesLineAt(now)
	ended := s.state.Terms().StateAt(now) == pb.Stock_ended
	left := leftover{found: slices.Clone(pool)}
	var turns []rules.Turn
	for _, u := range r.line.available {
		found, fronts := pool.Of(u.Item), r.line.fronts[u.Item]
		if ended {
			fronts = nil // They are being closed.
		}
		available, share := min(u.Count, found), rules.Share{Settled: len(fronts) == 0}
		if s.awaited.Remove(u.Item); len(fronts) > 0 {
			s.awaited.Add(u.Item)
			if r.recalled.Has(u.Item) {
				share = rules.MergeFronts(fronts, found, available)
			}
		}
		if share.Settled {
			left.spare.Add(domain.Cart{{Item: u.Item, Count: available - share.Taken}}, +1)
		}
		left.found.Add(domain.Cart{{Item: u.Item, Count: share.Due}}, -1)
		left.provisional = left.provisional || share.Due > 0
		// A grant travels with the next round's recall.
		if serving && (!share.Settled || share.Taken > 0) {
			s.next.news.Add(u.Item)
			turns = append(turns, share.Turns...)
		}
	}
	for _, granted := range s.state.DecideLineGrants(turns) {
		s.record(granted, now)
		s.needSurvey(r.line)
		delete(s.lineGrantArrived, int(granted.GetSegment()))
	}
	return left
}

// needSurvey makes a grant hold only if the log still has what every segment said of its line: an entry whose leaving
// was lost would be passed over. What an earlier grant needed lies before that grant, and is not checked again.
func (s *sale) needSurvey(l *lineRound) {
	for segment := range int(s.state.Terms().GetSegments()) {
		if receipt := l.receipts[segment]; !bytes.Equal(receipt.GetEventId(), s.surveyed[segment]) {
			s.journal.need(events.SegmentStream(s.stream.Sale, segment), receipt)
			s.surveyed[segment] = receipt.GetEventId()
		}
	}
}

// lookAtUnsurveyed follows up units that came back of an item whose entries this round does not see.
func (s *sale) lookAtUnsurveyed(r *round, units domain.Cart) {
	for _, u := range units {
		if _, surveyed := r.line.available.Find(u.Item); !surveyed || s.recalling != r {
			s.next.news.Add(u.Item)
		}
	}
}
