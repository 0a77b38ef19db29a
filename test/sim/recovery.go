package sim

import (
	"fmt"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// noticeWithin is how long the nodes of a shared log may take to notice the end of a recovery.
const noticeWithin = 200 * time.Millisecond

// recovery is the time from a restore until the operator lets the log sell. Unlike the ledger, it outlasts a loss of the log.
type recovery struct {
	// active is unset when the operator ends it. The last node has noticed that by noticedAt.
	active    bool
	noticedAt time.Time
	// madeGood has the references of the purchases that were marked.
	madeGood map[string]bool
}

// planRestore replaces the log by a backup in mid-sale, and has the operator end the recovery while the faults go on.
func (w *world) planRestore(answered func(*pb.Purchase, *pb.Outcome)) {
	length := time.Second/2 + w.upTo(faultPeriod/3)
	w.after(time.Second+w.upTo(faultPeriod/3), func() {
		w.count("the log is restored from a backup")
		w.store.losses++ // Whatever was on its way went to the former log.
		for range w.random.IntN(5) {
			w.store.loseSuffix()
		}
		if w.catalog.line && w.random.IntN(2) == 0 {
			w.cutAfterGrantToEntries()
		}
		w.recovery = recovery{active: true, noticedAt: w.now.Add(length + noticeWithin), madeGood: map[string]bool{}}
		w.restartAll()
		for _, n := range w.nodes {
			n.recovering = true
		}
		for range w.random.IntN(8) {
			w.after(w.upTo(length+noticeWithin), func() { w.makeGood(answered) })
		}
		w.after(length, w.endRecovery)
	})
}

// cutAfterGrantToEntries leaves a backup in which units are on their way to an entry, which a random cut seldom does.
func (w *world) cutAfterGrantToEntries() {
	for i, e := range slices.Backward(w.store.log) {
		if _, granted := e.Payload.(*pb.LineStockGranted); granted {
			itsAppend, _ := slices.BinarySearch(w.store.appendEnds, i+1)
			w.store.keepAppends(itsAppend + 1)
			return
		}
	}
}

func (w *world) makeGood(answered func(*pb.Purchase, *pb.Outcome)) {
	p := w.drawPurchase(fmt.Sprint("buyer-", w.random.IntN(12)))
	p.Recovery, p.Wait, p.IdempotencyKey = true, false, p.GetReference()
	w.recovery.madeGood[p.GetReference()] = true
	w.buy([]*pb.Purchase{p}, answered)
}

func (w *world) endRecovery() {
	w.recovery.active = false
	w.note("the operator ends the recovery")
	for _, n := range w.nodes {
		if n.recovering = w.conditions.shared; n.recovering {
			w.after(w.upTo(noticeWithin), func() { n.recovering = false })
		}
	}
}

// mayMeetRecovery reports whether some node has been recovering since a command arrived.
func (a *arrival) mayMeetRecovery() bool { return !a.at.After(a.l.w.recovery.noticedAt) }

// inRecovery is what an event says of itself. checkRecovery holds that against the truth.
func inRecovery(e *events.Recorded) bool {
	marked, ok := e.Payload.(interface{ GetRecovery() bool })
	return ok && marked.GetRecovery()
}

// checkRecovery is promise 17, for an event that is about to be entered.
func (w *world) checkRecovery(e *events.Recorded) {
	_, takesMark := e.Payload.(interface{ GetRecovery() bool })
	marked := inRecovery(e)
	if marked && w.recovery.noticedAt.IsZero() || takesMark && !marked && w.recovery.active {
		w.violate("a %s has recovery %t, and the recovery is %+v", e.Type(), marked, w.recovery)
	}
	if !marked && !w.recovery.active {
		if p, _ := e.Payload.(*pb.StockReserved); w.recovery.madeGood[p.GetReference()] {
			w.violate("the purchase %s makes good what a backup lacks, after the recovery", p.GetReference())
		}
		return
	}
	var forbidden bool
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		forbidden = !w.recovery.madeGood[p.GetReference()]
		w.result.Counts[fmt.Sprint("a purchase is made good, while entries wait ", len(w.ledger.waiting()) > 0)]++
	case *pb.ReservationChanged:
		forbidden = unitsIn(p).minus(unitsOf("", p.GetPreviousQuantity(), p.GetPreviousLines())).gains().sum() > 0
	case *pb.ReservationReleased:
		forbidden = p.GetReason() == pb.ReservationReleased_expired
	case *pb.LineLeft:
		forbidden = p.GetReason() == pb.LineLeft_unserved
	case *pb.SaleDrawn, *pb.LineJoined, *pb.LineStockGranted, *pb.SalePurged:
		forbidden = true
	case *pb.ReservationConfirmed:
		if e.Time.After(p.GetExpiresAt().AsTime()) {
			w.result.Counts["a hold is paid in a recovery, after its time"]++
		}
	}
	if forbidden {
		w.violate("a backup sells: %s %v lands in the recovery", e.Type(), e.Payload)
	}
}
