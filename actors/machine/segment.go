package machine

import (
	"context"
	"fmt"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// segment is the role of a stock segment.
type segment struct {
	activation
	state    *rules.Segment
	segments int
	short    shortQueue
	soldOut  soldOutCache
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
	return s, s.replay(ctx, log, s.state.Evolve)
}

// ReadOpeningTerms returns the terms that a sale was created with, or nil if there is no such sale.
func ReadOpeningTerms(ctx context.Context, log events.StreamReader, sale string) (*pb.Terms, error) {
	_, terms, err := readOpening(ctx, log, sale)
	return terms, err
}

func readOpening(ctx context.Context, log events.StreamReader, sale string) (events.Recorded, *pb.Terms, error) {
	first, _, err := events.ReadFirst(ctx, log, events.SaleStream(sale))
	created, _ := first.Payload.(*pb.SaleCreated)
	return first, created.GetTerms(), err
}

// record extends a hold in place of releasing it, while expiry is held back.
func (s *segment) record(payload events.Payload, now time.Time) {
	if now.Before(s.keepHoldsUntil) {
		payload = rules.PostponeExpiry(payload, s.keepHoldsUntil)
	}
	s.activation.record(payload, now)
}

func (s *segment) handle(request *pb.Request, answer Answer, now time.Time) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		s.purchase(kind.Purchases.GetPurchases(), request.GetDeadlineUs(), answer, now)
	case *pb.Request_Step:
		s.step(kind.Step, answer, now)
	case *pb.Request_Recall:
		s.recall(kind.Recall, request.GetReceipt(), answer, now)
	case *pb.Request_Adopt:
		if adopted := s.state.DecideAdopt(kind.Adopt); adopted != nil {
			s.record(adopted, now)
			s.journal.need(events.SaleStream(s.stream.Sale), request.GetReceipt())
		}
		s.reply(answer, new(pb.Reply))
	case *pb.Request_Poke:
		// Ending the turn releases what is due, and the reply's wait exposes a stale state.
		s.reply(answer, new(pb.Reply))
	default:
		answer(&pb.Reply{Refusal: errNewRequest})
	}
}

func (s *segment) purchase(purchases []*pb.Purchase, lateAt int64, answer Answer, now time.Time) {
	if len(purchases) == 0 {
		answer(new(pb.Reply))
	}
	o := newOrder(s.journal, len(purchases), answer)
	for i, p := range purchases {
		switch w := (waiter{order: o, index: i, purchase: p, lateAt: lateAt}); {
		case s.journal.shared && rules.HomeSegment(p.GetUserId(), s.segments) != s.stream.Segment:
			// The sender remembers a sale that the log has lost, and that had another number of segments.
			w.refuse(errWrongHome)
		case s.try(w, now):
		case s.knownSoldOut(now):
			w.settle(nothingLeft, events.NoStream)
		default:
			s.short.join(w, now)
		}
	}
}

// try decides a purchase afresh, and reports whether that settled it.
func (s *segment) try(w waiter, now time.Time) bool {
	if late(w.lateAt, now) {
		w.refuse(errNotFound)
		return true
	}
	for {
		decision := s.state.DecidePurchase(w.purchase, now, s.host.Random())
		switch {
		case decision.Event == nil && decision.Outcome == nil:
			return false
		case decision.Event == nil:
			w.settle(decision.Outcome, events.NoStream)
			return true
		case decision.Outcome != nil:
			s.record(decision.Event, now)
			w.settle(decision.Outcome, s.journal.decided)
			return true
		case s.journal.backlogged():
			w.refuse(errExpiring)
			return true
		}
		s.record(decision.Event, now)
	}
}

func (s *segment) step(step *pb.Step, answer Answer, now time.Time) {
	var decision rules.Decision
	for decision.Outcome == nil {
		if decision = s.state.DecideStep(step, now); decision.Event != nil {
			s.record(decision.Event, now)
		}
	}
	s.reply(answer, &pb.Reply{Outcomes: []*pb.Outcome{decision.Outcome}})
}

// recall returns all free stock, after the segment's own waiters have had their turn at it.
func (s *segment) recall(recall *pb.Recall, receipt *pb.Receipt, answer Answer, now time.Time) {
	s.receive(recall.GetGrantedTotal(), receipt, now)
	if !s.releaseDue(now) {
		answer(&pb.Reply{Refusal: errExpiring})
		return
	}
	s.serveShortQueue(now)
	if returned := s.state.DecideReturn(); returned != nil {
		s.record(returned, now)
	}
	nextExpiry, _ := s.state.NextExpiry()
	s.replyWithReceipt(answer, &pb.Reply{ReturnedTotal: s.state.Returned(), NextExpiryUs: microsOf(nextExpiry)})
}

func (s *segment) receive(grantedTotal int64, receipt *pb.Receipt, now time.Time) {
	if received := s.state.DecideReceive(grantedTotal); received != nil {
		s.record(received, now)
		s.journal.need(events.SaleStream(s.stream.Sale), receipt)
	}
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
	return len(s.short.waiters) == 0
}
