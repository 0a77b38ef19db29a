package sim

import (
	"slices"

	pb "flashsale/proto/flashsale/v1"
)

// A witness notes what the log said when a request arrived, and holds the answer against it and the log as it is then.

// stockAtArrival is what promise 2 speaks of: the stock that was free, less what anybody has taken since.
func (l *ledger) stockAtArrival() (untaken func() int64) {
	free, takenBefore := l.remaining(), l.taken
	return func() int64 { return free - (l.taken - takenBefore) }
}

func (l *ledger) witnessPurchases(segment int, purchases []*pb.Purchase) func(*pb.Reply) {
	untaken, version := l.stockAtArrival(), l.adopted[segment]
	buyers := make([]buyer, len(purchases))
	done := make([]bool, len(purchases))
	for i, p := range purchases {
		buyers[i], done[i] = *l.buyer(p.GetUserId()), l.byReference[p.GetReference()] != nil
	}
	return func(reply *pb.Reply) {
		for i, outcome := range reply.GetOutcomes() {
			p, refusal := purchases[i], outcome.GetRefusal()
			mostUnits := buyers[i].units + l.buyer(p.GetUserId()).taken - buyers[i].taken
			limit := l.terms[0].GetPerUserLimit()
			switch code := refusal.GetCode(); {
			case refusal == nil:
				l.checkTold(outcome.GetReservation(), l.byReference[p.GetReference()])
			case refusal.Transient():
			case done[i]:
				l.w.violate("once: purchase %s is in the log, and its repeat is told %v", p.GetReference(), refusal)
			case code == pb.Refusal_sold_out && untaken() < p.GetQuantity():
			case code == pb.Refusal_limit_reached && limit > 0 && mostUnits+p.GetQuantity() > limit:
			case code == pb.Refusal_paused && slices.ContainsFunc(l.terms[version-1:l.adopted[segment]], (*pb.Terms).GetPaused):
			default:
				l.w.violate("false %s: %v, with %d units untaken and at most %d the buyer's", code, p, untaken(), mostUnits)
			}
		}
	}
}

// checkTold is promise 3: the log has the reservation, in the status told or a later one.
func (l *ledger) checkTold(told *pb.Reservation, stored *booking) {
	if stored == nil || stored.id != told.GetId() || stored.user != told.GetUserId() || stored.quantity != told.GetQuantity() ||
		!leadsTo(told.GetStatus(), stored.status) {
		l.w.violate("told but not stored: %v, and the log has %+v", told, stored)
	}
}

func leadsTo(from, to pb.Reservation_Status) bool {
	return from == to || from == pb.Reservation_held || from == pb.Reservation_confirmed && to == pb.Reservation_refunded
}

func (l *ledger) witnessStep(step *pb.Step) func(*pb.Reply) {
	stored := l.bookings[step.GetReservationId()]
	if stored == nil { // The log has lost it.
		return func(reply *pb.Reply) {
			if outcomes := reply.GetOutcomes(); len(outcomes) > 0 && outcomes[0].GetRefusal().GetCode() != pb.Refusal_not_found {
				l.w.violate("told but not stored: %v", outcomes[0])
			}
		}
	}
	before := stored.status
	return func(reply *pb.Reply) {
		for _, outcome := range reply.GetOutcomes() {
			told := outcome.GetReservation()
			if outcome.GetRefusal().GetCode() == pb.Refusal_invalid_request {
				continue // An extension past the limit.
			} else if told == nil {
				told = outcome.GetRefusal().GetReservation()
			}
			l.checkTold(told, stored)
			if !leadsTo(before, told.GetStatus()) {
				l.w.violate("stale answer: %s was %s before the step arrived, and is told as %s", stored.id, before, told.GetStatus())
			}
		}
	}
}

func (l *ledger) witnessAdjustment(a *pb.Adjustment) func(*pb.Reply) {
	untaken, done := l.stockAtArrival(), l.adjustments[a.GetIdempotencyKey()] != nil
	return func(reply *pb.Reply) {
		stored := l.adjustments[a.GetIdempotencyKey()]
		switch refusal := reply.GetRefusal(); {
		case refusal == nil && (stored == nil || stored.GetTotal() != reply.GetTotal()):
			l.w.violate("told but not stored: a total of %d, and the log has %v", reply.GetTotal(), stored)
		case refusal == nil, refusal.Transient():
		case refusal.GetCode() != pb.Refusal_insufficient_stock || done || untaken() >= -a.GetDelta():
			l.w.violate("false %s: %v, with %d units untaken", refusal.GetCode(), a, untaken())
		}
	}
}

func (l *ledger) witnessPatch(patch *pb.TermsPatch) func(*pb.Reply) {
	before := int64(len(l.terms))
	return func(reply *pb.Reply) {
		told := reply.GetSale().GetTerms()
		// A repeat is told the terms as they now stand.
		applied := told.GetPaused() == patch.GetPaused() || l.patches[patch.GetCommandId()]
		if told != nil && (told.GetVersion() < before || told.GetVersion() > slices.Min(l.adopted) || !applied) {
			l.w.violate("told but not obeyed: %v for %v, while the segments have versions %v", told, patch, l.adopted)
		}
	}
}
