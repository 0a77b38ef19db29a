package machine

import (
	"context"
	"fmt"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// segment is the role of a stock segment.
type segment struct {
	activation
	state    *rules.Segment
	segments int
	short    shortQueue
	// soldOut is by item.
	soldOut map[int]soldOutCache
	// news has the items whose lines the sale has yet to be told to look at, which it may be from newsAt on.
	news   domain.ItemSet
	newsAt time.Time
	// closeAt is when more entries of a sale that has ended may be closed.
	closeAt time.Time
}

func readSegment(ctx context.Context, log events.StreamReader, a activation) (role, error) {
	first, opening, err := readOpening(ctx, log, a.stream.Sale)
	if err != nil {
		return nil, err
	}
	a.journal.opening = []events.Ref{{Stream: first.Stream, ID: first.ID}}
	if a.stream.Segment >= int(opening.GetSegments()) {
		return nil, fmt.Errorf("no sale in the log has %s", a.stream)
	}
	s := &segment{activation: a, segments: int(opening.GetSegments()), state: rules.NewSegment(a.stream.Sale, a.stream.Segment, opening)}
	s.short.least, s.soldOut = map[int]int64{}, map[int]soldOutCache{}
	if err = s.replay(ctx, log, s.state.Evolve); err == nil && s.journal.durable == events.NoStream && s.journal.shared {
		_, _, err = readOpening(ctx, log, a.stream.Sale) // A purge may have emptied the stream since.
	}
	s.news = s.state.Withheld()
	return s, err
}

// ReadOpeningTerms returns the terms that a sale was created with, or nil if there is no such sale. It fails with
// events.ErrPurged once that event has been removed.
func ReadOpeningTerms(ctx context.Context, log events.StreamReader, sale string) (*pb.Terms, error) {
	_, terms, err := readOpening(ctx, log, sale)
	return terms, err
}

func readOpening(ctx context.Context, log events.StreamReader, sale string) (events.Recorded, *pb.Terms, error) {
	first, _, err := events.ReadFirst(ctx, log, events.SaleStream(sale))
	if _, purged := first.Payload.(*pb.SalePurged); purged {
		return first, nil, events.ErrPurged
	}
	created, _ := first.Payload.(*pb.SaleCreated)
	return first, created.GetTerms(), err
}

// record extends a hold in place of releasing it, while expiry is held back.
func (s *segment) record(payload events.Payload, now time.Time) {
	if now.Before(s.keepHoldsUntil) {
		payload = rules.PostponeExpiry(payload, s.keepHoldsUntil)
	}
	s.activation.record(payload, now)
	if s.state.Terms().GetHasLine() {
		s.noteForLine(payload)
	}
}

func (s *segment) handle(request *pb.Request, answer Answer, now time.Time) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		s.purchase(kind.Purchases.GetPurchases(), request.GetDeadlineUs(), answer, now)
	case *pb.Request_Step:
		s.admit(waiter{order: newStepOrder(s.journal, answer), step: kind.Step, lateAt: request.GetDeadlineUs()}, now)
	case *pb.Request_BuyerQuery:
		s.list(kind.BuyerQuery, answer, now)
	case *pb.Request_Recall:
		s.recall(kind.Recall, request.GetReceipt(), answer, now)
	case *pb.Request_Adopt:
		s.adopt(kind.Adopt, request.GetReceipt(), now)
		s.reply(answer, new(pb.Reply))
	case *pb.Request_CheckFinished:
		s.adopt(kind.CheckFinished, request.GetReceipt(), now)
		s.checkFinished(answer, now)
	case *pb.Request_Poke:
		// Ending the turn releases what is due, and the reply's wait exposes a stale state.
		s.reply(answer, new(pb.Reply))
	default:
		answer(&pb.Reply{Refusal: errNewRequest})
	}
}

func (s *segment) adopt(terms *pb.Terms, receipt *pb.Receipt, now time.Time) {
	if adopted := s.state.DecideAdopt(terms); adopted != nil {
		s.record(adopted, now)
		s.journal.need(events.SaleStream(s.stream.Sale), receipt)
	}
}

func (s *segment) purchase(purchases []*pb.Purchase, lateAt int64, answer Answer, now time.Time) {
	if len(purchases) == 0 {
		answer(new(pb.Reply))
	}
	o := newOrder(s.journal, len(purchases), answer)
	for i, p := range purchases {
		w := waiter{order: o, index: i, purchase: p, lateAt: lateAt}
		if s.journal.shared && rules.HomeSegment(p.GetUserId(), s.segments) != s.stream.Segment {
			// The sender remembers a sale that the log has lost, and that had another number of segments.
			w.refuse(errWrongHome)
		} else {
			s.admit(w, now)
		}
	}
}

func (s *segment) list(query *pb.BuyerQuery, answer Answer, now time.Time) {
	if !s.releaseDue(now) {
		answer(&pb.Reply{Refusal: errExpiring})
		return
	}
	page, refusal := s.state.ReservationsOf(query)
	s.reply(answer, &pb.Reply{Page: page, Refusal: refusal})
}

// recall returns the free stock of some items, after the segment's own waiters have had their turn at it.
func (s *segment) recall(recall *pb.Recall, receipt *pb.Receipt, answer Answer, now time.Time) {
	if !s.state.KnowsGrants(recall) {
		s.refuseRecall(answer) // Those units would be missing from a search that counts as complete.
		return
	}
	if recall.GetSurvey() != nil {
		s.answerSurvey(recall, receipt, answer, now)
		return
	}
	if terms := s.state.Terms(); terms.GetHasLine() && !terms.AwaitsDraw() {
		// It is from before the line or its draw, and what it brings would be sold past the entries.
		s.refuseRecall(answer)
		return
	}
	recalled, grantedTotals := s.state.ReadRecall(recall)
	s.receive(grantedTotals, receipt, now)
	if !s.releaseDue(now) {
		answer(&pb.Reply{Refusal: errExpiring})
		return
	}
	s.serveShortQueue(now)
	if returned := s.state.DecideReturnItems(recalled); returned != nil {
		s.record(returned, now)
	}
	s.replyWithReceipt(answer, s.recallReply(recalled))
}

// refuseRecall asks the store first: the segment may be the one that is stale, and nothing else may ever tell it.
func (s *segment) refuseRecall(answer Answer) {
	s.reply(answer, &pb.Reply{Refusal: errNotFound})
}

func (s *segment) recallReply(items domain.ItemSet) *pb.Reply {
	nextExpiry, _ := s.state.NextExpiry()
	reply := &pb.Reply{NextExpiryUs: microsOf(nextExpiry)}
	reply.ReturnedTotal, reply.ReturnedTotals = s.state.Items().Pack(s.state.ReturnedOf(items))
	return reply
}

// receive returns the units that were new.
func (s *segment) receive(grantedTotals domain.Cart, receipt *pb.Receipt, now time.Time) domain.Cart {
	received := s.state.DecideReceiveItems(grantedTotals)
	if received == nil {
		return nil
	}
	s.record(received, now)
	s.journal.need(events.SaleStream(s.stream.Sale), receipt)
	units, _ := s.state.Items().Cart(received.GetQuantity(), received.GetLines())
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
	deadline = earlier(deadline, s.advanceLine(now))
	if next, holds := s.state.NextExpiry(); holds && released {
		deadline = earlier(deadline, next.Truncate(expiryStep).Add(expiryStep))
	}
	return deadline
}

func (s *segment) abandon(failure *pb.Refusal) {
	for _, w := range s.short.waiters {
		w.refuse(failure)
	}
	s.short.waiters = nil
}

func (s *segment) idle() bool {
	return len(s.short.waiters) == 0 && s.news.Empty()
}
