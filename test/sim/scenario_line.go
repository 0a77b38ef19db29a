package sim

import (
	"fmt"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// serveWithin is how long an entry that fits may wait without any fault, and an entry may outlast its sale.
const serveWithin = 2 * time.Second

// planCrowd has so many wait, most of them in one segment, that a large restock cuts that segment's front off by its length.
func (w *world) planCrowd(answered func(*pb.Purchase, *pb.Outcome)) {
	item, rush := w.drawItem(), w.upTo(faultPeriod/3)
	for number := range 50 + w.random.IntN(30) {
		user := fmt.Sprint("crowd-", number)
		for anywhere := w.chance(0.15); !anywhere && w.homeOf(user).Segment != 0; {
			user += "+"
		}
		name := w.unique()
		p := &pb.Purchase{UserId: user, Item: item, Quantity: 1, Wait: true, Confirm: w.chance(0.9), Reference: name, IdempotencyKey: name}
		w.after(rush+w.upTo(time.Second/2), func() { w.buy([]*pb.Purchase{p}, answered) })
	}
	w.after(rush+time.Second+w.upTo(faultPeriod/3), func() { w.adjust(item, 30+w.random.Int64N(20)) })
}

// planOutsider keeps trying for a unit without waiting, as a bot does: around the start, or at any time.
func (w *world) planOutsider(answered func(*pb.Purchase, *pb.Outcome)) {
	at, user, item := w.upTo(faultPeriod), w.unique(), w.drawItem()
	if starts := w.ledger.terms[0].GetStartsAt(); starts != nil && w.chance(0.6) {
		at = starts.AsTime().Sub(w.now) - w.upTo(maxSkew)
	}
	for range 3 + w.random.IntN(8) {
		p := &pb.Purchase{UserId: user, Item: item, Quantity: 1, Early: w.chance(0.5), Reference: w.unique()}
		if at += w.upTo(200 * time.Millisecond); at < faultPeriod {
			w.after(at, func() { w.buy([]*pb.Purchase{p}, answered) })
		}
	}
}

// planPostponement pauses the sale over its start, and then resumes it with a later one.
func (w *world) planPostponement() {
	start := max(0, w.ledger.terms[0].GetStartsAt().AsTime().Sub(w.now))
	w.after(w.upTo(start+time.Millisecond), func() { w.patch(&pb.TermsPatch{Paused: new(true)}, func() {}) })
	w.after(start+w.upTo(time.Second), func() {
		later := &pb.TermsPatch_Time{Time: drawTime(w.now.Sub(epoch) + time.Second)}
		w.patch(&pb.TermsPatch{Paused: new(false), StartsAt: later}, func() {})
	})
}

// planLine adds what only a sale with a line sees.
func (w *world) planLine(answered func(*pb.Purchase, *pb.Outcome)) {
	if !w.ledger.line.exists {
		w.after(w.upTo(faultPeriod/2), func() { w.patch(&pb.TermsPatch{WaitingList: new(true)}, func() {}) })
	}
	if undrawn(w.ledger.terms[0]) && w.chance(0.2) {
		w.planPostponement()
	}
	if w.chance(0.1) {
		w.planCrowd(answered)
	}
	for range w.random.IntN(3) {
		w.planOutsider(answered)
	}
}

// seeFronts counts those that leave out entries which fit. It also has entries leave just as their turn comes.
func (w *world) seeFronts(reply *pb.Reply) {
	for _, front := range reply.GetFronts() {
		if front.GetCut() {
			w.result.Counts[fmt.Sprint("a front is cut off, after 16 entries or more ", len(front.GetEntries()) >= 16)]++
		}
		if len(front.GetEntries()) == 0 || !w.conditions.faulty || !w.chance(0.05) {
			continue
		}
		if fitting := w.ledger.fitting(); len(fitting) > 0 {
			w.step(fitting[0].user, &pb.Step{ReservationId: fitting[0].id, Action: pb.Step_cancel, Source: pb.Source_http})
		}
	}
}

// restockBehind adds units just after an entry has joined, so that they meet a round which has not seen it.
func (w *world) restockBehind(e events.Event) {
	if p, joined := e.Payload.(*pb.LineJoined); joined && !p.GetDraw() && w.conditions.faulty && w.chance(0.3) {
		item, _ := unitsIn(p).only()
		w.adjust(w.nameOf(max(0, item)), p.GetQuantity())
	}
}

// watchLine is the second half of promise 11, from when the faults are over. fitsSince is from the last look.
func (w *world) watchLine(fitsSince map[*entry]time.Time) {
	fits := map[*entry]time.Time{}
	for _, e := range w.ledger.fitting() {
		since, seen := fitsSince[e]
		if !seen {
			since = w.now
		}
		if fits[e] = since; w.now.Sub(since) > serveWithin {
			w.violate("liveness: %s still waits for %d of the %d free units", e.id, e.quantity, w.ledger.remaining())
		}
	}
	w.after(pokeInterval, func() { w.watchLine(fits) })
}

// drain waits until no hold is left and no entry fits. Each hold that ends may serve an entry, and so begin another.
func (w *world) drain() {
	for l := w.ledger; w.result.Violation == nil && (l.held != units{} || len(l.fitting()) > 0); {
		w.runUntil("serving the line", time.Minute, func() bool { return len(l.fitting()) == 0 })
		w.awaitHolds()
	}
}

// closeLine leaves an open sale without entries. Nodes that have just started, and get no request, must first serve an
// entry, and then end the others.
func (w *world) closeLine() {
	l := w.ledger
	w.awaitClosing()
	w.mustPatch(&pb.TermsPatch{Paused: new(false), EndsAt: new(pb.TermsPatch_Time)})
	w.runUntil("the draw", serveWithin, func() bool { return !undrawn(l.lastTerms()) && slices.Min(l.adopted) == int64(len(l.terms)) })
	w.drain()
	if waiting := l.waiting(); len(waiting) > 0 {
		last, before := waiting[len(waiting)-1], l.total
		if w.catalog.ownTerms && last.item < w.catalog.opening {
			w.openItemLater(last.item)
		}
		w.adjust(w.nameOf(last.item), last.quantity)
		w.runUntil("a restock", 20*time.Second, func() bool { return l.total != before })
		w.restartAll()
		w.awaitItemStarts()
		w.drain()
	}
	if len(l.waiting()) > 0 {
		w.mustPatch(&pb.TermsPatch{EndsAt: &pb.TermsPatch_Time{Time: drawTime(w.now.Sub(epoch) + time.Second)}})
		w.restartAll()
		w.awaitClosing()
		w.mustPatch(&pb.TermsPatch{EndsAt: new(pb.TermsPatch_Time)})
	}
}

func (w *world) awaitClosing() {
	if ends := w.ledger.lastTerms().GetEndsAt(); ends != nil {
		limit := max(0, ends.AsTime().Sub(w.now)) + maxSkew + serveWithin
		w.runUntil("the end of every entry", limit, func() bool { return len(w.ledger.waiting()) == 0 })
	}
}
