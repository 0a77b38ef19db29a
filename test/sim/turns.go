package sim

import (
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// ages has, for each unit in one place, where in the log it came there. Units are alike, so those that leave are the
// ones that excuse the most: the oldest, and for a withdrawal the newest.
type ages [len(itemIDs)][]int

func (a *ages) resize(to units, now int, withdrawn bool) {
	for item, count := range to {
		switch more := int(max(0, count)) - len(a[item]); {
		case more > 0:
			a[item] = slices.Concat(a[item], slices.Repeat([]int{now}, more))
		case withdrawn:
			a[item] = a[item][:len(a[item])+more]
		default:
			a[item] = a[item][-more:]
		}
	}
}

func (l *ledger) age(e *events.Recorded) {
	_, adjusted := e.Payload.(*pb.StockAdjusted)
	l.line.pool.resize(l.pool, l.events, adjusted)
	for i, s := range l.segments {
		l.line.outside[i].resize(s.free.plus(s.withheld).plus(s.moving()), l.events, false)
	}
}

// grantRound is the grants that follow each other in one append. They are by segment, so only together do they show an order.
type grantRound struct {
	at time.Time
	// pool is as it was before them.
	pool      ages
	granted   units
	named     []*entry
	outsiders units
}

func (l *ledger) noteGrant(e *events.Recorded, granted units) *grantRound {
	if l.line.round == nil {
		l.line.round = &grantRound{at: e.Time, pool: l.line.pool}
	}
	l.line.round.granted = l.line.round.granted.plus(granted)
	return l.line.round
}

func (l *ledger) grant(e *events.Recorded, p *pb.StockGranted) {
	granted := l.read(p)
	if move(&l.pool, &l.segments[p.GetSegment()].outbound, granted); l.binds() && !inRecovery(e) {
		r := l.noteGrant(e, granted)
		r.outsiders = r.outsiders.plus(granted)
	}
}

func (l *ledger) grantToLine(e *events.Recorded, p *pb.LineStockGranted) {
	granted := l.read(p)
	move(&l.pool, &l.segments[p.GetSegment()].lineOutbound, granted)
	if terms := l.lastTerms(); !l.binds() || stopped(terms, e.Time) || !started(terms, true, e.Time) || outsideWindow(terms, granted, e.Time) {
		l.w.violate("line: it is served at %s, under %v", e.Time, terms)
	}
	r := l.noteGrant(e, granted)
	for _, named := range l.line.entries {
		if named.segment == int(p.GetSegment()) && slices.Contains(p.GetEntries(), named.ordinal) && !named.named {
			named.named, r.named = true, append(r.named, named)
			granted[named.item] -= named.quantity
			if !named.waits() {
				l.w.result.Counts["a grant names an entry that has left"]++
			}
		}
	}
	if granted != (units{}) {
		l.w.violate("line: %v differs by %d from what its entries want", p, granted)
	}
}

// endRound is promise 11. The line of a sale or an item that has ended has no claim.
func (l *ledger) endRound() {
	r := l.line.round
	if l.line.round = nil; r == nil {
		return
	}
	for item, count := range r.granted {
		if count > 0 && int(count) <= len(r.pool[item]) && !endedFor(l.lastTerms(), item, r.at) {
			l.checkTurns(r, item, max(r.pool[item][count-1], l.line.drawn))
		}
	}
}

// checkTurns walks an item's line, given when the newest of the granted units came into the pool. Whoever had joined by
// then may be passed only if it does not fit: into the pool, and what has lain in the segments since then.
func (l *ledger) checkTurns(r *grantRound, item, newest int) {
	left := int64(len(r.pool[item]))
	for _, outside := range l.line.outside {
		older, _ := slices.BinarySearch(outside[item], newest)
		left += int64(older)
	}
	if terms := l.lastTerms(); terms.GetPaused() || !started(terms, true, r.at) || !itemStarted(terms, item, r.at) {
		if spare := l.spareWhileUnserved(item, newest, left); r.outsiders[item] > spare {
			l.w.violate("out of turn: outsiders get %d units, and the line that is not being served leaves %d", r.outsiders[item], spare)
		}
		return
	}
	var due *entry
	tooLarge := false
	for _, e := range l.line.entries {
		switch {
		case e.item != item:
		case slices.Contains(r.named, e):
			if left -= e.quantity; due != nil {
				l.w.violate("out of turn: %s passes %s, which fits (draw: %t)", e.id, due.id, due.draw)
			} else if tooLarge {
				l.w.result.Counts["an entry passes one that does not fit"]++
			}
		case !e.waits() || e.named || e.joined > newest || due != nil:
		case e.quantity <= left:
			due = e
		default:
			tooLarge = true
		}
	}
	if r.outsiders[item] > 0 && due != nil {
		l.w.violate("out of turn: an outsider passes %s, which fits (draw: %t)", due.id, due.draw)
	} else if r.outsiders[item] > 0 && tooLarge {
		l.w.result.Counts["an outsider passes an entry that does not fit"]++
	}
}

// spareWhileUnserved is the most that a retake can have in a pause, when each entry that fits keeps its units in the
// pool. The round may or may not have seen an entry that has joined or left since its newest unit came.
func (l *ledger) spareWhileUnserved(item, newest int, pool int64) int64 {
	spares := []int64{pool}
	for _, e := range l.line.entries {
		if e.item != item || !e.waits() && e.left < newest {
			continue
		}
		for i, spare := range spares {
			if e.quantity > spare {
				continue
			}
			if spares[i] -= e.quantity; (!e.waits() || e.joined > newest) && !slices.Contains(spares, spare) {
				spares = append(spares, spare)
			}
		}
	}
	return slices.Max(spares)
}

// owedSinceArrival gives the most that the line can have had a claim on, at some time since, and has not taken.
func (l *ledger) owedSinceArrival() (owed func() units) {
	arrived, free, taken, changes := l.events, l.remaining(), l.taken, l.line.changes
	return func() (owed units) {
		if !l.binds() {
			return owed
		}
		still := l.remaining() == free && l.taken == taken && l.line.changes == changes
		for item, most := range l.remaining().plus(l.taken.minus(taken)) {
			var wants []int64
			for _, e := range l.line.entries {
				if e.item == item && (e.waits() || e.left > arrived) {
					wants = append(wants, e.quantity)
				}
			}
			if owed[item] = takenInTurn(wants, most); !still {
				owed[item] = takenAtMost(wants, most)
			}
		}
		return owed
	}
}

func takenInTurn(wants []int64, free int64) (taken int64) {
	for _, quantity := range wants {
		if taken+quantity <= free {
			taken += quantity
		}
	}
	return taken
}

// takenAtMost is for a line or a stock that has changed, so that any of the entries may have had their turn.
func takenAtMost(wants []int64, free int64) (most int64) {
	possible := make([]bool, max(0, free)+1)
	possible[0] = true
	for _, quantity := range wants {
		for sum := free; sum >= quantity; sum-- {
			if possible[sum-quantity] {
				possible[sum], most = true, max(most, sum)
			}
		}
	}
	return most
}
