package rules

import (
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Stock moves by running totals, one for each item: the giver logs its new total first, and the taker logs the difference whenever
// it next hears that total. So a lost, repeated or late message can neither lose nor double a unit.
// Each Decide method here returns nil if there is nothing to log.

// DecideReceiveItems takes in what the pool has granted and the segment has not yet received.
func (s *Segment) DecideReceiveItems(grantedTotals domain.Cart) *pb.StockReceived {
	m, moves := moveOf(s.items, s.received, s.received.Below(grantedTotals))
	if !moves {
		return nil
	}
	return &pb.StockReceived{Quantity: m.quantity, ReceivedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// DecideReturnItems gives all free units of some items to the pool.
func (s *Segment) DecideReturnItems(items domain.ItemSet) *pb.StockReturned {
	return s.DecideReturnWithheld(items, domain.ItemSet{})
}

// DecideReturnWithheld is DecideReturnItems, and also gives the pool what is withheld of some other items.
func (s *Segment) DecideReturnWithheld(items, others domain.ItemSet) *pb.StockReturned {
	m, moves := moveOf(s.items, s.returned, s.free.Pick(items).Plus(s.withheld.Pick(items.Union(others)), +1))
	if !moves {
		return nil
	}
	return &pb.StockReturned{Quantity: m.quantity, ReturnedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// ReturnedOf is Returned for each of some items.
func (s *Segment) ReturnedOf(items domain.ItemSet) domain.Cart { return s.returned.Pick(items) }

// DecideReclaimItems takes in what a segment has returned and the pool has not yet reclaimed.
func (s *Sale) DecideReclaimItems(segment int, returnedTotals domain.Cart) *pb.StockReclaimed {
	m, moves := moveOf(s.items, s.reclaimed[segment], s.reclaimed[segment].Below(returnedTotals))
	if !moves {
		return nil
	}
	return &pb.StockReclaimed{Segment: int32(segment), Quantity: m.quantity, ReclaimedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// move is what the event of either side says.
type move struct {
	quantity, total int64
	lines, totals   []*pb.Line
}

func moveOf(items domain.Items, running domain.Tally, units domain.Cart) (m move, moves bool) {
	if len(units) == 0 {
		return move{}, false
	}
	return move{units.Sum(), running.Sum() + units.Sum(), items.Lines(units), items.Lines(running.With(units))}, true
}

// Want is the carts that wait in a segment, oldest first.
type Want struct {
	Segment int
	Carts   []domain.Cart
}

// DecideCartGrants shares out the pool at the end of a round, in which found was there before anything was given.
// It grants whole carts, oldest ask first, so that no two segments each hold half of what the other needs. A segment
// that gets some of an item for which nobody is left waiting also gets a share of its surplus, so that it need not
// ask for every buyer.
func (s *Sale) DecideCartGrants(wants []Want, found domain.Tally) []*pb.StockGranted {
	return s.DecideGrantsOf(s.pool, wants, found, domain.ItemSet{})
}

// DecideGrantsOf is DecideCartGrants for a part of the pool, and with no surplus of the items that entries await.
func (s *Sale) DecideGrantsOf(part domain.Tally, wants []Want, found domain.Tally, awaited domain.ItemSet) (grants []*pb.StockGranted) {
	pool, given := slices.Clone(part), make([][]domain.Units, len(s.granted))
	for _, want := range wants {
		for _, cart := range want.Carts {
			if _, short := pool.Short(cart); !short {
				pool.Add(cart, -1)
				given[want.Segment] = append(given[want.Segment], cart...)
			} else if _, missing := found.Short(cart); !missing {
				awaited.AddCart(cart)
			}
		}
	}
	for segment := range given {
		units := domain.Tidy(given[segment])
		for i, u := range units {
			if !awaited.Has(u.Item) {
				units[i].Count += pool.Of(u.Item) / int64(len(s.granted))
			}
		}
		if m, moves := moveOf(s.items, s.granted[segment], units.Positive()); moves {
			grants = append(grants, &pb.StockGranted{Segment: int32(segment), Quantity: m.quantity, GrantedTotal: m.total, Lines: m.lines, Totals: m.totals})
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

// JudgeCart is Judge for every line of a cart, given what was found of the items that were recalled. Unless the
// verdict is AskAgain, it also returns the first of those that is short.
func JudgeCart(cart domain.Cart, search pb.Grant_Search, found domain.Cart) (Verdict, domain.Units) {
	for _, line := range cart {
		if count, recalled := found.Find(line.Item); recalled {
			if verdict := Judge(line.Count, search, count); verdict != AskAgain {
				return verdict, domain.Units{Item: line.Item, Count: count}
			}
		}
	}
	return AskAgain, domain.Units{}
}
