package machine

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// answerSurvey is a recall in a sale with a line. It serves the entries that the last round chose, and gives the pool
// all else that it brings: a grant for buyers that arrives this way may be from before there were entries.
func (s *segment) answerSurvey(recall *pb.Recall, receipt *pb.Receipt, answer Answer, now time.Time) {
	items, survey := s.state.Items(), recall.GetSurvey()
	recalled, grantedTotals := s.state.ReadRecall(recall)
	available, lineTotals := items.CartOf(survey.GetAvailable()), items.CartOf(survey.GetGrantedTotals())
	received := s.state.DecideLineReceive(lineTotals)
	if received != nil && len(survey.GetEntries()) == 0 {
		s.refuseRecall(answer) // The next survey names the entries again.
		return
	}
	recalled.AddCart(s.receive(grantedTotals, receipt, now))
	reported := recalled
	reported.AddCart(available)
	reported.AddCart(lineTotals)
	if received != nil {
		s.record(received, now)
		s.journal.need(events.SaleStream(s.stream.Sale), receipt)
		for _, ordinal := range survey.GetEntries() {
			if served := s.state.DecideServe(ordinal, now); served != nil {
				s.record(served, now)
			}
		}
	}
	released := s.releaseDue(now)
	if returned := s.state.DecideReturnWithheld(recalled, reported); returned != nil {
		s.record(returned, now)
	}
	if !released {
		answer(&pb.Reply{Refusal: errExpiring})
		return
	}
	reply := s.recallReply(reported)
	reply.Fronts, reply.TermsVersion = s.state.Fronts(available), s.state.Terms().GetVersion()
	s.replyWithReceipt(answer, reply)
}

// noteForLine has the sale told of an event that may let an entry be served. A new entry counts too, or a unit that
// was freed just before it would lie unsold.
func (s *segment) noteForLine(payload events.Payload) {
	joined, _ := payload.(*pb.LineJoined)
	if _, takes := payload.(*pb.StockReserved); takes || joined.GetDraw() {
		return
	}
	effect := domain.EffectOf(payload)
	if effect.Terms != nil {
		clear(s.soldOut) // Nobody may join on the word of a round that knew of no line.
	}
	if effect.FreesStock() || effect.Entries() > 0 {
		units, _ := s.state.Items().Cart(effect.Units, effect.Lines)
		s.news.AddCart(units)
	}
}

// advanceLine sends the news, and closes the line of a sale that has ended. News that is lost is not repeated: the log
// then shows free units beside an entry, and the sale is poked.
func (s *segment) advanceLine(now time.Time) (deadline time.Time) {
	if !s.state.Terms().GetHasLine() {
		return time.Time{}
	}
	deadline = earlier(s.closeLine(now), s.state.LineDeadline(now))
	switch {
	case s.news.Empty() || s.state.Terms().AwaitsDraw():
	case now.Before(s.newsAt):
		return earlier(deadline, s.newsAt)
	default:
		news := &pb.Request_LineNews{LineNews: domain.CountsOf(domain.Tally{}.Pick(s.news))}
		s.host.Call(events.SaleStream(s.stream.Sale), &pb.Request{Kind: news}, func(*pb.Reply) {})
		s.newsAt = now.Add(recallInterval)
	}
	s.news = domain.ItemSet{}
	return deadline
}

// closeLine ends some of the entries of a sale that has ended, and returns when the next are due.
func (s *segment) closeLine(now time.Time) (deadline time.Time) {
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
