package rules

import pb "flashsale/proto/flashsale/v1"

// expiries finds the hold of a segment that ends first. Most holds end in the order in which they were made. Those are
// flagged endsInTurn, and the book itself is their queue, so they take no memory here.
type expiries struct {
	// inTurn counts the flagged holds. While there are any, first is the earliest, and none ends after latest.
	inTurn, first uint32
	latest        int64
	// others has the ends of all other holds. Its top is always current; ends that no longer apply leave when they get there.
	others deadlines[uint32]
}

// add takes the book's newest reservation, which is a hold.
func (x *expiries) add(b *book, ordinal uint32) {
	e := b.at(ordinal)
	if x.inTurn == 0 {
		x.first = ordinal
	} else if e.expiresAt < x.latest {
		x.others.push(e.expiresAt, ordinal)
		return
	}
	e.flags |= endsInTurn
	x.inTurn, x.latest = x.inTurn+1, e.expiresAt
}

// update follows any change of a reservation. renewed says that the change gave it a new end.
func (x *expiries) update(b *book, ordinal uint32, renewed bool) {
	e := b.at(ordinal)
	if e.has(endsInTurn) && (renewed || !e.is(pb.Reservation_held)) {
		e.flags &^= endsInTurn
		x.inTurn--
	}
	if renewed {
		x.others.push(e.expiresAt, ordinal)
	}
	for x.inTurn > 0 && !b.at(x.first).has(endsInTurn) {
		x.first++
	}
	for len(x.others) > 0 {
		if top := b.at(x.others[0].item); top.is(pb.Reservation_held) && top.expiresAt == x.others[0].at {
			return
		}
		x.others.pop()
	}
}

func (x *expiries) earliest(b *book) (next deadline[uint32], found bool) {
	if x.inTurn > 0 {
		next, found = deadline[uint32]{b.at(x.first).expiresAt, x.first}, true
	}
	if len(x.others) > 0 && (!found || x.others[0].at < next.at) {
		return x.others[0], true
	}
	return next, found
}

// exceed reports whether more than so many holds may be due. It looks at no more than that, and errs towards yes.
func (x *expiries) exceed(b *book, most int, now int64) bool {
	due := 0
	for ; due <= most && due < int(x.inTurn); due++ {
		if e := b.at(x.first + uint32(due)); e.has(endsInTurn) && e.expiresAt > now {
			break
		}
	}
	return due+x.others.countUntil(now, 0, most-due) > most
}
