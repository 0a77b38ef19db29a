package rules

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// SegmentFront is one segment's answer about one item's waiting list.
type SegmentFront struct {
	Segment int
	*pb.Front
}

// Turn is an entry that is to be served.
type Turn struct {
	Segment, Item int
	*pb.Front_Entry
}

func compareTurns(a, b Turn) int {
	return cmp.Or(bytes.Compare(a.GetRank(), b.GetRank()), cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.GetOrdinal(), b.GetOrdinal()))
}

// Share is what an item's waiting list takes of the pool in one round.
type Share struct {
	Turns []Turn
	// Taken is their units. Due is no less, and is what the waiting list takes at least, in this round and the next ones.
	Taken, Due int64
	// Settled means that no other entry fits into the rest. Until then nobody outside the waiting list gets any.
	Settled bool
}

// MergeFronts walks an item's waiting list in order, given all that a complete recall found of it, and passes over the
// entries that do not fit. It stops where it cannot be sure whose turn it is.
//
// Only the available units are given: those that were in the pool before the segments were asked. One that came later
// may have been freed after an entry joined which the fronts do not have.
func MergeFronts(fronts []SegmentFront, found, available int64) (share Share) {
	var singles int64
	for _, f := range fronts {
		singles += f.GetSingles()
	}
	share.Due = min(found, singles)
	if slices.ContainsFunc(fronts, func(f SegmentFront) bool { return f.GetNextQuantity() > 0 && f.GetNextQuantity() <= found }) {
		return share // An entry fits that is not listed, and it may be the first.
	}
	turns, whole := sureRanking(fronts)
	for _, turn := range turns {
		switch total := share.Taken + turn.GetQuantity(); {
		case total > found:
		case total > available:
			return share
		default:
			share.Turns, share.Taken, share.Due = append(share.Turns, turn), total, max(share.Due, total)
		}
	}
	mayFit := func(f SegmentFront) bool { return max(1, f.GetLeastQuantity()) <= found-share.Taken }
	share.Settled = whole || !slices.ContainsFunc(fronts, mayFit)
	return share
}

// sureRanking merges the fronts as far as the first that was cut off, beyond which any entry may be missing.
func sureRanking(fronts []SegmentFront) (turns []Turn, whole bool) {
	var ends []Turn
	for _, f := range fronts {
		for _, entry := range f.GetEntries() {
			turns = append(turns, Turn{f.Segment, int(f.GetItem()), entry})
		}
		if f.GetCut() && len(f.GetEntries()) > 0 {
			ends = append(ends, turns[len(turns)-1])
		}
	}
	slices.SortFunc(turns, compareTurns)
	if len(ends) == 0 {
		return turns, true
	}
	last, _ := slices.BinarySearchFunc(turns, slices.MinFunc(ends, compareTurns), compareTurns)
	return turns[:last+1], false
}

// DecideGrantsToEntries gives the units of some turns to their segments. The turns are of at most MaxMoveLines items.
func (s *Sale) DecideGrantsToEntries(turns []Turn) (grants []*pb.LineStockGranted) {
	bySegment := map[int][]Turn{}
	for _, turn := range turns {
		bySegment[turn.Segment] = append(bySegment[turn.Segment], turn)
	}
	for _, segment := range slices.Sorted(maps.Keys(bySegment)) {
		var units []domain.Units
		var entries []int64
		for _, turn := range bySegment[segment] {
			units, entries = append(units, domain.Units{Item: turn.Item, Count: turn.GetQuantity()}), append(entries, turn.GetOrdinal())
		}
		m, _ := moveOf(s.items, s.grantedToEntries[segment], domain.Tidy(units))
		grants = append(grants, &pb.LineStockGranted{
			Segment: int32(segment), Quantity: m.quantity, GrantedTotal: m.total, Lines: m.lines, Totals: m.totals, Entries: entries,
		})
	}
	return grants
}
