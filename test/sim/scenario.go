package sim

import (
	"fmt"
	"slices"
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// A run has three parts: the sale opens, a crowd buys while faults occur, and the sale recovers without them. Some go on to a purge.

func (w *world) openSale() {
	terms := w.drawTerms()
	w.lengthen(terms)
	w.catalog.requested, w.catalog.growth = terms, map[string][]*pb.TermsPatch_ItemPatch{}
	mistaken := w.conditions.mistakes && w.chance(0.1)
	if mistaken {
		w.mistakeBeforeCreation(terms)
	}
	w.conditions.faulty = true
	// An older release cannot write the log behind an actor that has already read it.
	if !mistaken && terms.GetDrawOpensAt() != nil && !terms.GetDrawBeacon() && fitsOneEvent(terms) && w.chance(0.3) {
		w.openBeforeUpgrade(terms)
	} else {
		w.create(terms)
	}
	w.after(w.upTo(20*w.conditions.latency), w.describeWhileCreating)
	w.runUntil("the sale's creation", time.Hour, func() bool { return w.ledger.terms != nil })
}

func (w *world) sellUnderFaults() {
	buyers := 1 + w.random.IntN(12)
	var refused []*pb.Purchase
	answered := func(p *pb.Purchase, outcome *pb.Outcome) {
		refusal := outcome.GetRefusal()
		switch {
		case refusal == nil && !outcome.GetReplayed():
			w.planSteps(outcome.GetReservation())
			if p.GetIdempotencyKey() != "" && w.makesMistakes() {
				w.reuseKey(p)
			}
			if p.GetPaymentReference() != "" && w.makesMistakes() {
				w.chargeTwice(outcome.GetReservation())
			}
		case refusal != nil && refusal.GetCode() != pb.Refusal_outcome_unknown && p.GetIdempotencyKey() == "":
			refused = append(refused, p)
		}
	}
	// Arrivals come in rushes, since only requests that meet each other test a round.
	for range 2 + w.random.IntN(6) {
		rush, spread := w.upTo(faultPeriod), w.upTo(8*w.conditions.latency)
		for range 1 + w.random.IntN(10) {
			w.after(rush+w.upTo(spread), func() { w.arrive(fmt.Sprint("buyer-", w.random.IntN(buyers)), answered) })
		}
	}
	w.planSideWork(buyers)
	if w.catalog.line {
		w.planLine(answered)
	}
	if w.conditions.restored {
		w.planRestore(answered)
	}
	w.runFor(faultPeriod)

	w.conditions.faulty = false
	w.runFor(2 * callTimeout) // The longest injected delay runs out.
	if w.catalog.line {
		w.watchLine(nil)
	}
	w.settle()
	w.deliverTheRest()
	w.ledger.reconcile()
	if lacking := w.ledger.unadjusted; lacking != (units{}) {
		w.violate("all or nothing: in the end, an adjustment lacks %v", lacking)
	}
	for _, p := range refused {
		if w.ledger.byReference[p.GetReference()] != nil {
			w.violate("refused but stored: %v", p)
		}
	}
}

// planSideWork is what happens beside the rushes.
func (w *world) planSideWork(buyers int) {
	for range w.random.IntN(4) {
		w.after(w.upTo(faultPeriod), func() { w.listReservations(fmt.Sprint("buyer-", w.random.IntN(buyers))) })
	}
	for node := range w.random.IntN(3) {
		w.after(w.upTo(faultPeriod), func() { w.logRefusals(fmt.Sprint("node-", node), 1, 3) })
	}
	if w.catalog.items > 0 && w.chance(0.4) {
		w.after(w.upTo(faultPeriod/2), w.addItem)
	}
	if w.catalog.opening > 1 && w.chance(0.2) {
		w.after(w.upTo(faultPeriod), w.growList)
	}
	if w.catalog.ownTerms {
		w.planOwnTerms()
	}
	if w.catalog.priced {
		for range w.random.IntN(4) {
			w.after(w.upTo(faultPeriod), func() { w.patch(w.drawPricePatch(), func() {}) })
		}
	}
	if w.chance(0.05) {
		w.buyAndCancel(maxUnpaid + 10)
	}
	if w.conditions.mistakes {
		w.after(w.upTo(faultPeriod), w.mistakeOfTheShop)
		w.after(w.upTo(faultPeriod), w.mistakeOfANode)
	}
}

func (w *world) arrive(user string, answered func(*pb.Purchase, *pb.Outcome)) {
	switch die := w.random.IntN(20); die {
	case 0:
		if w.catalog.items > 0 && w.chance(0.5) {
			w.adjustSeveral()
		} else {
			w.adjust(w.drawItem(), 1+w.random.Int64N(6))
		}
	case 1:
		w.adjust(w.drawItem(), -1-w.random.Int64N(6))
	case 2, 3:
		w.patch(w.drawPatch(), func() {})
	default:
		purchases := make([]*pb.Purchase, 1+w.random.IntN(2)*w.random.IntN(4))
		for i := range purchases {
			p := w.drawPurchase(user)
			if purchases[i] = p; die%4 != 0 {
				p.IdempotencyKey = p.GetReference()
			}
		}
		w.buy(purchases, answered)
		if die%4 == 1 { // A double click.
			w.buy(purchases, answered)
		}
	}
}

func (w *world) planSteps(r *pb.Reservation) {
	if !w.conditions.faulty {
		return
	}
	steps := w.random.IntN(6)
	if w.provider.checkouts[r.GetId()] == nil && (r.GetPaymentReference() != "" || w.chance(0.3)) {
		w.planCheckout(r)
		if steps /= 2; r.GetStatus() == pb.Reservation_held && w.chance(0.4) {
			change := &pb.Step{ReservationId: r.GetId(), Action: pb.Step_change, Source: pb.Source_http}
			w.drawChange(change)
			w.after(w.upTo(time.Second), func() { w.step(r.GetUserId(), change) })
		}
	}
	if w.provider.checkouts[r.GetId()] == nil && r.GetStatus() == pb.Reservation_held && w.chance(0.15) {
		w.planLateCharge(r)
	}
	if w.catalog.priced && w.makesMistakes() {
		w.sendWrongAmount(r)
	}
	for range steps {
		step, delay := w.drawStep(r)
		w.addPrecondition(step, r)
		w.after(delay, func() { w.step(r.GetUserId(), step) })
		if w.chance(0.1) { // A double click.
			w.after(delay+w.upTo(w.conditions.latency), func() { w.step(r.GetUserId(), step) })
		}
	}
}

func (w *world) settle() {
	w.runUntil("an answer to every client", 20*time.Second, func() bool { return w.pending == 0 })
}

// recover checks that holds end and terms arrive with no traffic, and then that every unit of every item can be sold.
func (w *world) recover() {
	l := w.ledger
	if w.result.Violation != nil {
		return
	}
	w.runFor(time.Second)
	w.awaitHolds()
	w.runUntil("every segment obeying the last terms", 5*time.Second, func() bool { return slices.Min(l.adopted) == int64(len(l.terms)) })
	if w.catalog.ownTerms {
		w.reopenItems()
	}
	if w.catalog.line {
		w.closeLine()
	}
	w.checkDemand()
	w.mustPatch(&pb.TermsPatch{Paused: new(false)})
	w.adjust(w.nameOf(0), 1)
	w.settle()

	// One hold is left to a node that has just started, and gets no request.
	w.mustBuy(units{1}, false, pb.Refusal_code_unspecified)
	w.settle()
	w.restartAll()
	w.awaitHolds()

	for unsold := l.remaining(); unsold.sum() > 0; {
		cart := w.drawAllowedCart(unsold)
		unsold = unsold.minus(cart)
		w.mustBuy(cart, true, pb.Refusal_code_unspecified)
	}
	w.settle()
	for item := range itemsIn(l.lastTerms()) {
		w.mustBuy(unitsOf(itemIDs[item], 1, nil), true, pb.Refusal_sold_out)
	}
	w.settle()
	if l.sold != l.total {
		w.violate("stranded: %d of %d units could be sold", l.sold, l.total)
	}
}

func (w *world) restartAll() {
	for _, n := range w.nodes {
		n.restart()
	}
}

// awaitHolds is promise 6: each hold is released within a second of its end, by its node's clock.
func (w *world) awaitHolds() {
	last := w.now
	var holds []*booking
	for _, b := range w.ledger.bookings {
		if b.status != pb.Reservation_held {
			continue
		}
		if holds = append(holds, b); b.expiresAt.After(last) {
			last = b.expiresAt
		}
	}
	var behind time.Duration
	for _, n := range w.nodes {
		behind = max(behind, -n.skew)
	}
	w.runUntil("the end of every hold", last.Sub(w.now)+behind+time.Second, func() bool {
		return !slices.ContainsFunc(holds, func(b *booking) bool { return b.status == pb.Reservation_held })
	})
}

// drawAllowedCart is some of the unsold units, and within a new buyer's limits.
func (w *world) drawAllowedCart(unsold units) (cart units) {
	for range 1 + w.random.Int64N(unsold.sum()) {
		item := w.random.IntN(len(cart))
		for cart[item] == unsold[item] {
			item = (item + 1) % len(cart)
		}
		if cart[item]++; overLimit(w.ledger.lastTerms(), units{}, cart) {
			cart[item]--
		}
	}
	return cart
}

// nameOf is an item's id, which is empty in a sale without items.
func (w *world) nameOf(item int) string {
	if w.catalog.items == 0 {
		return ""
	}
	return itemIDs[item]
}

func (w *world) mustBuy(cart units, confirm bool, want pb.Refusal_Code) {
	name := w.unique()
	p := &pb.Purchase{UserId: name, Quantity: cart.sum(), Confirm: confirm, Reference: name, IdempotencyKey: name}
	for item, count := range cart {
		if count > 0 && w.catalog.items > 0 {
			p.Lines = append(p.Lines, &pb.Line{Item: itemIDs[item], Quantity: count})
		}
	}
	w.buy([]*pb.Purchase{p}, func(_ *pb.Purchase, outcome *pb.Outcome) {
		// An activation that lost its stream to a fault costs a retry when it finds that out.
		if refusal := outcome.GetRefusal(); refusal.GetCode() != want && !refusal.Transient() {
			w.violate("liveness: without any fault, %v is answered %v", p, outcome)
		}
	})
}
