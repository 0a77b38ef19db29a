package actors

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/internal/resend"
	pb "flashsale/proto/flashsale/v1"
)

// Purchase decides independent purchases, and returns their outcomes in order. An error covers them all.
func (e *Engine) Purchase(saleID string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	segments, refusal := e.catalog.segmentsOf(saleID)
	if refusal != nil {
		return nil, refusal
	}
	needed := 1
	for _, p := range purchases {
		needed = max(needed, domain.FormatForPurchase(p))
	}
	if refusal := e.requireFormat(needed); refusal != nil {
		return e.purchaseWhatFormatAllows(saleID, purchases, refusal)
	}
	keyed := e.withKeys(purchases)
	outcomes, sent := e.scatter(saleID, segments, keyed)
	if slices.ContainsFunc(outcomes, func(o *pb.Outcome) bool { return o.GetRefusal().GetResend() }) {
		e.resendMoved(saleID, segments, keyed, outcomes, sent)
	}
	for i, outcome := range outcomes {
		if outcome.GetReplayed() && purchases[i].GetIdempotencyKey() == "" {
			outcomes[i] = &pb.Outcome{Reservation: outcome.GetReservation()}
		}
	}
	e.countRefusals(saleID, purchases, outcomes)
	return outcomes, nil
}

// withKeys gives every purchase a key, if it may have to be resent to another node.
func (e *Engine) withKeys(purchases []*pb.Purchase) []*pb.Purchase {
	if e.peers == nil {
		return purchases
	}
	keyed := make([]*pb.Purchase, len(purchases))
	for i, p := range purchases {
		if keyed[i] = p; p.GetIdempotencyKey() == "" {
			keyed[i] = proto.CloneOf(p)
			keyed[i].IdempotencyKey = mintKey()
		}
	}
	return keyed
}

// scatter makes one attempt at each purchase, with one message for each segment. It also returns a time by which all
// had been sent.
func (e *Engine) scatter(sale string, segments int, purchases []*pb.Purchase) ([]*pb.Outcome, time.Time) {
	if len(purchases) == 1 {
		home := events.SegmentStream(sale, rules.HomeSegment(purchases[0].GetUserId(), segments))
		reply, sent := e.attempt(home, purchaseRequest(purchases))
		if len(reply.GetOutcomes()) == 1 {
			return reply.GetOutcomes(), sent
		}
		return []*pb.Outcome{outcomeOf(reply, 0)}, sent
	}

	indexes := make([][]int, segments)
	for i, p := range purchases {
		home := rules.HomeSegment(p.GetUserId(), segments)
		indexes[home] = append(indexes[home], i)
	}
	outcomes := make([]*pb.Outcome, len(purchases))
	var awaited sync.WaitGroup
	for home, own := range indexes {
		if len(own) == 0 {
			continue
		}
		awaited.Add(1)
		e.send(events.SegmentStream(sale, home), purchaseRequest(pick(purchases, own)), func(reply *pb.Reply) {
			for n, i := range own {
				outcomes[i] = outcomeOf(reply, n)
			}
			awaited.Done()
		})
	}
	sent := time.Now()
	awaited.Wait()
	return outcomes, sent
}

// resendMoved repeats the purchases whose segment was on the move, and replaces their outcomes.
func (e *Engine) resendMoved(sale string, segments int, purchases []*pb.Purchase, outcomes []*pb.Outcome, sent time.Time) {
	attempts := slices.Repeat([]resend.Attempts{resend.Begin(purchaseRequest(purchases), sent)}, len(purchases))
	open := make([]int, len(purchases))
	for i := range open {
		open[i] = i
	}
	var answerAt time.Time
	for {
		now := time.Now()
		againAt := now
		open = slices.DeleteFunc(open, func(i int) bool {
			next := attempts[i].After(outcomes[i].GetRefusal(), sent, now)
			switch {
			case next.Again:
				againAt = next.At // The open ones have all had the same number of attempts.
			case next.InDoubt:
				outcomes[i] = &pb.Outcome{Refusal: resend.ErrInDoubt}
				answerAt = slices.MaxFunc([]time.Time{answerAt, next.At}, time.Time.Compare)
			}
			return !next.Again
		})
		if len(open) == 0 {
			time.Sleep(time.Until(answerAt))
			return
		}
		time.Sleep(time.Until(againAt))
		var latest []*pb.Outcome
		latest, sent = e.scatter(sale, segments, pick(purchases, open))
		for n, i := range open {
			outcomes[i] = latest[n]
		}
	}
}

func pick(purchases []*pb.Purchase, indexes []int) []*pb.Purchase {
	picked := make([]*pb.Purchase, len(indexes))
	for n, i := range indexes {
		picked[n] = purchases[i]
	}
	return picked
}

func purchaseRequest(purchases []*pb.Purchase) *pb.Request {
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: &pb.Purchases{Purchases: purchases}}}
}
