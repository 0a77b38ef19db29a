package machine

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// noteForWaitingList has the sale told of an event that may let an entry be served. A new entry counts too, or a unit that
// was freed just before it would lie unsold.
func (s *segment) noteForWaitingList(payload events.Payload) {
	joined, _ := payload.(*pb.LineJoined)
	if _, takes := payload.(*pb.StockReserved); takes || joined.GetDraw() {
		return
	}
	effect := domain.EffectOf(payload)
	if effect.Terms != nil {
		clear(s.soldOut) // Nobody may join on the word of a round that knew of no waiting list.
	}
	if effect.FreesStock() || effect.Entries() > 0 {
		units, _ := s.state.Items().Cart(effect.Units, effect.Lines)
		s.news.AddCart(units)
	}
}

// advanceWaitingList sends the news, and closes the waiting list of a sale that has ended. News that is lost is not
// repeated: the log then shows free units beside an entry, and the sale is poked.
func (s *segment) advanceWaitingList(now time.Time) (deadline time.Time) {
	if !s.state.Terms().GetHasLine() {
		return time.Time{}
	}
	s.rankDraw()
	deadline = earlier(s.closeWaitingList(now), s.state.WaitingListDeadline(now))
	switch {
	case s.news.Empty() || domain.AwaitsDraw(s.state.Terms()):
	case now.Before(s.newsAt):
		return earlier(deadline, s.newsAt)
	default:
		news := &pb.Request_WaitingListNews{WaitingListNews: domain.CountsOf(domain.Tally{}.Pick(s.news))}
		s.call(events.SaleStream(s.stream.Sale), &pb.Request{Kind: news}, func(*pb.Reply, time.Time) {})
		s.newsAt = now.Add(recallInterval)
	}
	s.news = domain.ItemSet{}
	return deadline
}

// rankDraw has a large draw sorted beside the actor, which goes on answering meanwhile.
func (s *segment) rankDraw() {
	if s.ranking || s.state.Unranked() <= maxRankedInTurn {
		return
	}
	ranking := s.state.BeginRanking()
	s.ranking = true
	s.host.Compute(ranking.Sort, func() {
		s.journal.resume(func() {
			s.state.TakeRanking(ranking)
			s.ranking = false
		})
	})
}

// queue puts a new entry behind those that the node has taken in the sale's other segments, even if its clock has stepped back.
func (s *segment) queue(joined *pb.LineJoined) {
	if !joined.GetDraw() {
		joined.QueuedAt = timestamppb.New(timeOf(s.listCopy.Clock.Next(joined.GetQueuedAt().AsTime().UnixMicro())))
	}
}

// closeWaitingList ends some of the entries of a sale that has ended, and returns when the next are due.
func (s *segment) closeWaitingList(now time.Time) (deadline time.Time) {
	if s.state.DecideUnserved(now) == nil || s.journal.decided-s.journal.durable >= closingBatch {
		return time.Time{} // The end of the append brings the next turn.
	}
	if now.Before(s.closeAt) {
		return s.closeAt
	}
	for range closingBatch {
		if unserved := s.state.DecideUnserved(now); unserved != nil {
			s.record(unserved, now)
		}
	}
	s.closeAt = now.Add(time.Duration(closingBatch*s.segments) * time.Second / closingRate)
	return s.closeAt
}
