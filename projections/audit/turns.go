package audit

import (
	"maps"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// waitingList is one item's waiting list, as far as the pool must have known it.
//
// The pool gives only units that it had before it asked the segments for their entries. So when it gives a unit, it
// knows of every entry that the log has before that unit came in. It may know of later ones, which bind it to nothing.
type waitingList struct {
	ranking
	// unranked has the later ones, in the log's order.
	unranked *spill.Slice[int]
	// lots has the pool's units, oldest first. It may have more than the pool, until the next grant.
	lots    *spill.Slice[lot]
	inLots  int64
	waiting int64
}

// lot is units that came into the pool together. since counts the sale's events up to then.
type lot struct{ units, since int64 }

// segmentList is what one segment has to do with the waiting lists.
type segmentList struct {
	queuedAt int64
	// onTheWay has the ordinals that grants have named and the segment has not received, and arrived the last that it has.
	onTheWay         []int64
	arrived          map[int64]bool
	grantedSinceDraw bool
}

// turn is an entry that a grant has named.
type turn struct {
	waiter
	grant *events.Recorded
}

func (s *sale) listOf(item int) *waitingList {
	for len(s.lists) <= item {
		s.lists = append(s.lists, &waitingList{ranking: newRanking(s.pages), unranked: spill.NewSlice[int](s.pages), lots: spill.NewSlice[lot](s.pages)})
	}
	return s.lists[item]
}

// perItem is a cart's lines, or one line in a sale without items.
func (s *sale) perItem(c cart) []line {
	if len(s.items) == 0 {
		return []line{{0, c.quantity}}
	}
	return c.lines
}

// beginLists notes what the pool has when a sale is given a waiting list. That is older than any entry.
func (s *sale) beginLists() {
	for item := range max(1, len(s.items)) {
		l, units := s.listOf(item), max(0, s.accountOf(item).pool)
		l.lots.Cut(0, 0)
		l.lots.Append(lot{units: units})
		l.inLots = units
	}
}

// fillPool notes when units came in.
func (s *sale) fillPool(c cart) {
	for _, units := range s.perItem(c) {
		if units.quantity > 0 && s.terms.GetHasLine() {
			l := s.listOf(units.index)
			l.lots.Append(lot{units.quantity, s.events})
			l.inLots += units.quantity
		}
	}
}

// drainPool takes the oldest units, which have just been granted, and ranks the entries that joined before they came in.
func (s *sale) drainPool(granted line) {
	l := s.listOf(granted.index)
	// Units are alike, so a withdrawal counts as taking the newest, even one that came in after it.
	for had := max(0, s.accountOf(granted.index).pool+granted.quantity); l.inLots > had; {
		last := l.lots.Get(l.lots.Len() - 1)
		withdrawn := min(last.units, l.inLots-had)
		if last.units, l.inLots = last.units-withdrawn, l.inLots-withdrawn; last.units == 0 {
			l.lots.Cut(0, l.lots.Len()-1)
		} else {
			l.lots.Set(l.lots.Len()-1, last)
		}
	}
	var since int64
	for rest := granted.quantity; rest > 0 && l.lots.Len() > 0; {
		first := l.lots.Get(0)
		taken := min(first.units, rest)
		since, rest, l.inLots = first.since, rest-taken, l.inLots-taken
		if first.units -= taken; first.units == 0 {
			l.lots.Cut(1, l.lots.Len())
		} else {
			l.lots.Set(0, first)
		}
	}
	for ; l.unranked.Len() > 0; l.unranked.Cut(1, l.unranked.Len()) {
		at := l.unranked.Get(0)
		w := s.waiters.Get(at)
		if w.joined >= since {
			return
		}
		w.ranked = true
		s.saveWaiter(at, &w)
	}
}

// grantToOutsiders checks that a grant leaves the waiting list what fits.
func (s *sale) grantToOutsiders(e *events.Recorded, segment int, c cart) {
	if !s.terms.GetHasLine() {
		return
	}
	s.segmentLists[segment].grantedSinceDraw = s.seed != nil
	binds := !awaitsDraw(s.terms) && !inRecovery(e) && !possibly(e, func(at time.Time) bool { return domain.StateAt(s.terms, at) == pb.Stock_ended })
	for _, granted := range s.perItem(c) {
		s.drainPool(granted)
		a, item := s.accountOf(granted.index), s.ownTermsFor(e, granted.index)
		if possibly(e, func(at time.Time) bool { return itemHasEnded(item, at) }) {
			continue
		}
		// A sale that serves nobody just now keeps the entries' units in the pool, and may grant the rest.
		keeps := possibly(e, func(at time.Time) bool { return !isOpen(s.terms, at, true) || !itemIsOpen(item, at) })
		if passed := s.listOf(granted.index).next(nil, a.pool+granted.quantity); passed != nil && binds && (!keeps || a.pool <= 0) {
			s.blameIn(a, e, CheckLine, "it grants units outside the line, while entry %s waits and fits", s.idAt(&passed.rank))
		}
	}
}

// grantToEntries notes whom a grant names. Their order is checked with the rest of the round, which goes segment by segment.
func (s *sale) grantToEntries(e *events.Recorded, p *pb.LineStockGranted, c cart) {
	if awaitsDraw(s.terms) {
		s.blame(e, CheckLine, "it serves the line before the draw")
		return
	}
	if !possibly(e, func(at time.Time) bool { return isOpen(s.terms, at, true) }) {
		s.blame(e, CheckTerms, "the sale was %s", domain.StateAt(s.terms, e.Time))
	}
	s.checkItems(e, c, itemIsOpen)
	unclaimed := map[int]int64{}
	for _, granted := range s.perItem(c) {
		s.drainPool(granted)
		unclaimed[granted.index] = granted.quantity
	}
	g, grant := &s.segmentLists[p.GetSegment()], new(*e)
	for _, ordinal := range p.GetEntries() {
		w, at, found := s.waiterAt(entryKey{int(p.GetSegment()), ordinal})
		if !found || w.named || w.servedAt != 0 {
			s.blame(e, CheckLine, "ordinal %d is no entry of the segment, or has been granted its units", ordinal)
			return
		}
		w.named, g.onTheWay, s.round = true, append(g.onTheWay, ordinal), append(s.round, turn{w, grant})
		unclaimed[int(w.item)] -= w.quantity
		s.saveWaiter(at, &w)
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(unclaimed)), func(units int64) bool { return units != 0 }) {
		s.blame(e, CheckLine, "its units are not those of the entries that it names")
	}
}

// receiveForEntries lets the named entries be served. One that is not, as in a pause, has its rank again.
func (s *sale) receiveForEntries(segment int) {
	g := &s.segmentLists[segment]
	g.arrived = make(map[int64]bool, len(g.onTheWay))
	for _, ordinal := range g.onTheWay {
		w, at, _ := s.waiterAt(entryKey{segment, ordinal})
		w.named, g.arrived[ordinal] = false, true
		s.saveWaiter(at, &w)
	}
	g.onTheWay = nil
}

// closeRound checks the order of a round's grants to the waiting list. They are all in the log once the sale logs anything
// else, or a segment receives one, and so before anybody is served.
func (s *sale) closeRound() {
	if len(s.round) == 0 {
		return
	}
	lastSegment := s.round[len(s.round)-1].segment
	byItem := map[int][]turn{}
	for _, t := range s.round {
		item := int(t.item)
		byItem[item] = append(byItem[item], t)
	}
	for _, item := range slices.Sorted(maps.Keys(byItem)) {
		s.checkTurns(item, byItem[item], lastSegment)
	}
	s.round = nil
}

// checkTurns walks the waiting list, and blames the first turn that is behind an entry which fits into what is left there.
func (s *sale) checkTurns(item int, turns []turn, lastSegment uint8) {
	slices.SortFunc(turns, func(a, b turn) int { return a.compare(&b.rank) })
	a, l := s.accountOf(item), s.listOf(item)
	spare, granted := a.pool, int64(0)
	for _, t := range turns {
		granted += t.quantity
	}
	var reached *rank
	for _, t := range turns {
		served := &t.rank
		for passed := l.next(reached, spare+granted); passed != nil && passed.compare(served) < 0; passed = l.next(reached, spare+granted) {
			// A crash can cut off the grants to a round's last segments. Their units are then still in the pool.
			if passed.segment <= lastSegment || passed.quantity > spare {
				s.blameIn(a, t.grant, CheckLine, "it serves entry %s out of turn: entry %s is ahead of it, and fits", s.idAt(served), s.idAt(&passed.rank))
				return
			}
			reached, spare = &passed.rank, spare-passed.quantity
		}
		reached, granted = served, granted-t.quantity
	}
}

func (s *sale) idAt(r *rank) string {
	w, _, _ := s.waiterAt(entryKey{int(r.segment), int64(r.ordinal)})
	return s.reservations.Get(w.number).id.text(s.id)
}
