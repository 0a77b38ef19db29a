package actors

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Purchase decides independent purchases, and returns their outcomes in order. An error covers them all.
func (e *Engine) Purchase(saleID string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	segments, refusal := e.catalog.segmentsOf(saleID)
	if refusal != nil {
		return nil, refusal
	}
	keyed, attempts := e.withKeys(purchases), newResender()
	outcomes := e.scatter(saleID, segments, keyed)
	e.resendMoved(saleID, segments, keyed, outcomes, attempts)
	for i, outcome := range outcomes {
		if outcome.GetReplayed() && purchases[i].GetIdempotencyKey() == "" {
			outcomes[i] = &pb.Outcome{Reservation: outcome.GetReservation()}
		}
	}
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

// scatter makes one attempt at each purchase, with one message for each segment.
func (e *Engine) scatter(sale string, segments int, purchases []*pb.Purchase) []*pb.Outcome {
	if len(purchases) == 1 {
		home := events.SegmentStream(sale, rules.HomeSegment(purchases[0].GetUserId(), segments))
		reply := e.attempt(home, purchaseRequest(purchases))
		if len(reply.GetOutcomes()) == 1 {
			return reply.GetOutcomes()
		}
		return []*pb.Outcome{outcomeOf(reply, 0)}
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
	awaited.Wait()
	return outcomes
}

// resendMoved repeats the purchases whose segment was on the move, and replaces their outcomes.
func (e *Engine) resendMoved(sale string, segments int, purchases []*pb.Purchase, outcomes []*pb.Outcome, attempts resender) {
	for {
		var moved []int
		for i, outcome := range outcomes {
			if outcome.GetRefusal().GetResend() {
				moved = append(moved, i)
			}
		}
		if len(moved) == 0 || !attempts.again() {
			return
		}
		for n, outcome := range e.scatter(sale, segments, pick(purchases, moved)) {
			outcomes[moved[n]] = afterResend(outcomes[moved[n]], outcome)
		}
	}
}

// afterResend lets no refusal follow an unknown outcome: the earlier attempt may still arrive, and succeed.
func afterResend(earlier, latest *pb.Outcome) *pb.Outcome {
	switch {
	case latest.GetRefusal() == nil || !unknown(earlier.GetRefusal()):
		return latest
	case latest.GetRefusal().GetResend():
		return earlier
	default:
		return &pb.Outcome{Refusal: errInDoubt}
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
