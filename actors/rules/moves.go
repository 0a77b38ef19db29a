package rules

import pb "flashsale/proto/flashsale/v1"

// Stock moves by running totals: the giver logs its new total first, and the taker logs the difference whenever
// it next hears that total. So a lost, repeated or late message can neither lose nor double a unit.
// Each Decide method here returns nil if there is nothing to log.

// DecideReceive takes in what the pool has granted and the segment has not yet received.
func (s *Segment) DecideReceive(grantedTotal int64) *pb.StockReceived {
	if grantedTotal <= s.received {
		return nil
	}
	return &pb.StockReceived{Quantity: grantedTotal - s.received, ReceivedTotal: grantedTotal}
}

// DecideReturn gives all free units to the pool.
func (s *Segment) DecideReturn() *pb.StockReturned {
	if s.free == 0 {
		return nil
	}
	return &pb.StockReturned{Quantity: s.free, ReturnedTotal: s.returned + s.free}
}

// DecideReclaim takes in what a segment has returned and the pool has not yet reclaimed.
func (s *Sale) DecideReclaim(segment int, returnedTotal int64) *pb.StockReclaimed {
	if returnedTotal <= s.reclaimed[segment] {
		return nil
	}
	return &pb.StockReclaimed{Segment: int32(segment), Quantity: returnedTotal - s.reclaimed[segment], ReclaimedTotal: returnedTotal}
}

// DecideGrants shares out the pool at the end of a round, in which found units were there before any were given.
// It grants whole purchases, oldest ask first. If that leaves nobody waiting, each segment that gets something also
// gets a share of the surplus, so that it need not ask for every buyer.
func (s *Sale) DecideGrants(asks []*pb.Ask, found int64) []*pb.StockGranted {
	pool, someoneWaits := s.pool, false
	quantities := make([]int64, len(s.granted))
	for _, ask := range asks {
		for _, quantity := range ask.GetQuantities() {
			if quantity <= pool {
				pool -= quantity
				quantities[ask.GetSegment()] += quantity
			} else if quantity <= found {
				someoneWaits = true
			}
		}
	}
	var share int64
	if !someoneWaits {
		share = pool / int64(len(s.granted))
	}
	var grants []*pb.StockGranted
	for segment, quantity := range quantities {
		if quantity > 0 {
			grants = append(grants, &pb.StockGranted{
				Segment:      int32(segment),
				Quantity:     quantity + share,
				GrantedTotal: s.granted[segment] + quantity + share,
			})
		}
	}
	return grants
}

// Verdict is what a round means for a quantity that it did not provide.
type Verdict int

// The verdicts.
const (
	// AskAgain means that the units were there. Whoever got them may yet be refused, and leave them.
	AskAgain Verdict = iota
	// NotThere means that every segment was searched, and all of them together had too little.
	NotThere
	// CannotTell means that too little was found, but a segment was not searched.
	CannotTell
)

// Judge is the grant rule's other half: refuse only a quantity above what a complete recall found before any grant.
func Judge(quantity int64, search pb.Grant_Search, found int64) Verdict {
	switch {
	case quantity <= found || search == pb.Grant_none:
		return AskAgain
	case search == pb.Grant_complete:
		return NotThere
	default:
		return CannotTell
	}
}
