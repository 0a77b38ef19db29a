package rules

import (
	"maps"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Stock moves by running totals, one for each item: the giver logs its new total first, and the taker logs the difference whenever
// it next hears that total. So a lost, repeated or late message can neither lose nor double a unit.
// Each Decide method here returns nil if there is nothing to log. An event has at most MaxMoveLines items, so a
// larger move takes several decisions.

// runningTotals is all that one side has ever moved in one direction.
type runningTotals struct {
	byItem domain.Tally
	sum    int64
}

func (t *runningTotals) add(units domain.Cart) {
	t.byItem.Add(units, +1)
	t.sum += units.Sum()
}

// DecideReceive takes in what the pool has granted and the segment has not yet received.
func (s *Segment) DecideReceive(grantedTotals domain.Cart) *pb.StockReceived {
	m, moves := moveOf(s.items, s.received, s.received.byItem.Below(grantedTotals))
	if !moves {
		return nil
	}
	return &pb.StockReceived{Quantity: m.quantity, ReceivedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// DecideReturn gives the pool all free units of some items, and what is withheld of those and of some others.
func (s *Segment) DecideReturn(items, others domain.ItemSet) *pb.StockReturned {
	m, moves := moveOf(s.items, s.returned, s.free.Pick(items).Plus(s.withheld.Pick(items.Union(others)), +1))
	if !moves {
		return nil
	}
	return &pb.StockReturned{Quantity: m.quantity, ReturnedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// ReturnedOf counts all the units of some items that the segment has ever given the pool.
func (s *Segment) ReturnedOf(items domain.ItemSet) domain.Cart { return s.returned.byItem.Pick(items) }

// DecideReclaim takes in what a segment has returned and the pool has not yet reclaimed.
func (s *Sale) DecideReclaim(segment int, returnedTotals domain.Cart) *pb.StockReclaimed {
	m, moves := moveOf(s.items, s.reclaimed[segment], s.reclaimed[segment].byItem.Below(returnedTotals))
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

func moveOf(items domain.Items, running runningTotals, units domain.Cart) (m move, moves bool) {
	if len(units) == 0 {
		return move{}, false
	}
	units = units[:min(len(units), MaxMoveLines)]
	return move{units.Sum(), running.sum + units.Sum(), items.Lines(units), items.Lines(running.byItem.With(units))}, true
}

// Want is the carts that wait in a segment, oldest first.
type Want struct {
	Segment int
	Carts   []domain.Cart
}

// DecideGrants shares out a part of the pool at the end of a round, in which found was there before anything was given.
// It grants whole carts, oldest ask first, so that no two segments each hold half of what the other needs. A segment
// that gets some of an item also gets a share of its surplus, so that it need not ask for every buyer, unless a cart
// or an entry still awaits that item.
func (s *Sale) DecideGrants(part domain.Sparse, wants []Want, found domain.Sparse, awaited domain.ItemSet) (grants []*pb.StockGranted) {
	pool, given := maps.Clone(part), make([][]domain.Units, len(s.granted))
	awaited = awaited.Clone()
	for _, want := range wants {
		for _, cart := range want.Carts {
			if pool.Covers(cart) {
				pool.Add(cart, -1)
				given[want.Segment] = append(given[want.Segment], cart...)
			} else if found.Covers(cart) {
				awaited.AddCart(cart)
			}
		}
	}
	surplus := maps.Clone(pool)
	for segment := range given {
		units := domain.Tidy(given[segment])
		for i, u := range units {
			if !awaited.Has(u.Item) {
				share := min(shareOf(surplus[u.Item], len(s.granted)), pool[u.Item])
				units[i].Count, pool[u.Item] = u.Count+share, pool[u.Item]-share
			}
		}
		// Each event has other items, so only the sum runs on from one to the next.
		running := s.granted[segment]
		for some := range slices.Chunk(units.Positive(), MaxMoveLines) {
			m, _ := moveOf(s.items, running, some)
			running.sum = m.total
			grants = append(grants, &pb.StockGranted{Segment: int32(segment), Quantity: m.quantity, GrantedTotal: m.total, Lines: m.lines, Totals: m.totals})
		}
	}
	return grants
}

// shareOf is one segment's part of a surplus. That of a scarce item is larger, or nearly all its buyers would wait for a round.
func shareOf(surplus int64, segments int) int64 {
	return max(surplus/int64(segments), min(surplus/3, 2))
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

// Judge is the grant rule's other half: refuse only a count above what a complete recall found before any grant.
// Unless the verdict is AskAgain, it also returns the cart's first item that is short, with what was found of it.
func Judge(cart domain.Cart, search pb.Grant_Search, found domain.Cart) (Verdict, domain.Units) {
	for _, line := range cart {
		switch count, recalled := found.Find(line.Item); {
		case !recalled || line.Count <= count || search == pb.Grant_none:
		case search == pb.Grant_complete:
			return NotThere, domain.Units{Item: line.Item, Count: count}
		default:
			return CannotTell, domain.Units{Item: line.Item, Count: count}
		}
	}
	return AskAgain, domain.Units{}
}

// Ask is the segment's request to the pool for some carts.
func (s *Segment) Ask(carts []domain.Cart) *pb.Ask {
	ask := &pb.Ask{Segment: int32(s.number), Carts: make([]*pb.Counts, len(carts)), ReceivedTotal: s.received.sum}
	for i, cart := range carts {
		if i > 0 && slices.Equal(cart, carts[i-1]) {
			ask.Carts[i] = ask.Carts[i-1] // A crowd mostly wants the same.
		} else {
			ask.Carts[i] = domain.CountsOf(cart)
		}
	}
	return ask
}

// ReadAsk is the inverse of Ask. It reports whether the sale has the segment and all of the items.
func (s *Sale) ReadAsk(ask *pb.Ask) (want Want, known bool) {
	want.Segment, known = int(ask.GetSegment()), s.HasSegment(ask.GetSegment())
	for _, byItem := range ask.GetCarts() {
		cart := s.items.CartOf(byItem)
		want.Carts, known = append(want.Carts, cart), known && len(cart) == len(byItem.GetItems())
	}
	return want, known
}

// HasEveryGrant reports whether an ask shows that all grants to its segment have arrived. The sale must have the segment.
func (s *Sale) HasEveryGrant(ask *pb.Ask) bool {
	return ask.GetReceivedTotal() == s.granted[ask.GetSegment()].sum
}

// Recall asks a segment for its free units of some items. It also tells it all that it was granted of those and of others.
func (s *Sale) Recall(segment int, recalled, others domain.ItemSet) *pb.Recall {
	recall := &pb.Recall{GrantedTotals: domain.CountsOf(s.GrantedOf(segment, recalled.Union(others)))}
	for item := range recalled.All {
		recall.Items = append(recall.Items, int32(item))
	}
	return recall
}

// Survey asks a segment for the fronts of some items' waiting lists. It brings the last grant to its entries, or only its
// totals if it has arrived before: by them a segment can tell that the log has lost the arrival.
func (s *Sale) Survey(segment int, available domain.Cart, arrived bool) *pb.Survey {
	survey := &pb.Survey{Available: domain.CountsOf(available)}
	if last := s.lastEntriesGrants[segment]; last != nil {
		totals, _ := s.items.Cart(last.GetGrantedTotal(), last.GetTotals())
		if survey.GrantedTotals = domain.CountsOf(totals); !arrived {
			survey.Entries = last.GetEntries()
		}
	}
	return survey
}

// KnowsGrants reports whether the segment's terms have every item that a recall says it was granted. They may not, if it
// asked under terms that it then failed to log.
func (s *Segment) KnowsGrants(recall *pb.Recall) bool {
	var granted int64
	for _, count := range recall.GetGrantedTotals().GetCounts() {
		granted += count
	}
	return s.items.CartOf(recall.GetGrantedTotals()).Sum() == granted
}

// ReadRecall is the inverse of Recall. It leaves out the items that the segment does not know yet.
func (s *Segment) ReadRecall(recall *pb.Recall) (recalled domain.ItemSet, grantedTotals domain.Cart) {
	for _, item := range recall.GetItems() {
		if item >= 0 && int(item) < s.items.Len() {
			recalled.Add(int(item))
		}
	}
	return recalled, s.items.CartOf(recall.GetGrantedTotals())
}
