package sim

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "flashsale/proto/flashsale/v1"
)

// A witness notes what the log said when a request arrived, and holds the answer against it and the log as it is then.

// stockAtArrival is what promise 2 speaks of: the stock that was free, less what anybody has taken since.
func (l *ledger) stockAtArrival() (untaken func() units) {
	free, takenBefore := l.remaining(), l.taken
	return func() units { return free.minus(l.taken.minus(takenBefore)) }
}

// arrival is the log as a buyer's command found it.
type arrival struct {
	l       *ledger
	untaken func() units
	// owed is what of that an outsider may be refused, since it is the line's.
	owed    func() units
	at      time.Time
	user    string
	buyer   buyer
	segment int
	version int64
	losses  int
}

func (l *ledger) noteArrival(segment int, user string) *arrival {
	return &arrival{l, l.stockAtArrival(), l.owedSinceArrival(), l.w.now, user, *l.buyer(user), segment, l.adopted[segment], l.w.store.losses}
}

// underTerms reports whether something is so under any of the terms that the segment has obeyed since.
func (a *arrival) underTerms(so func(*pb.Terms) bool) bool {
	return slices.ContainsFunc(a.l.terms[a.version-1:a.l.adopted[a.segment]], so)
}

// forOutsiders is the stock that promise 2 keeps for a buyer outside the line.
func (a *arrival) forOutsiders() units { return a.untaken().minus(a.owed()) }

// mostHad is at least what the buyer has had at any time since.
func (a *arrival) mostHad() units {
	return a.buyer.has.plus(a.l.buyer(a.user).taken.minus(a.buyer.taken))
}

func (a *arrival) overLimit(change units) bool {
	return a.underTerms(func(terms *pb.Terms) bool { return overLimit(terms, a.mostHad(), change) })
}

func (a *arrival) lacksItem(cart units) bool {
	return a.underTerms(func(terms *pb.Terms) bool { return lacksItem(terms, cart) })
}

// bearsOut reports whether the log gives a reason to refuse this change of what the buyer has.
func (a *arrival) bearsOut(refusal *pb.Refusal, change units) bool {
	if refusal.GetItem() != "" && refusal.GetCode() != pb.Refusal_sold_out {
		return a.ownTermsBearOut(refusal.GetCode(), placeOf(refusal.GetItem()), change)
	}
	switch refusal.GetCode() {
	case pb.Refusal_sold_out:
		item, named := placeOf(refusal.GetItem()), len(a.l.terms[0].GetItems()) > 0
		return named == (refusal.GetItem() != "") && a.forOutsiders()[item] <= refusal.GetRemaining() && refusal.GetRemaining() < change[item]
	case pb.Refusal_limit_reached:
		return a.overLimit(change)
	case pb.Refusal_paused:
		return change.gains().sum() > 0 && (a.underTerms((*pb.Terms).GetPaused) || a.mayMeetRecovery())
	case pb.Refusal_not_started:
		return change.gains().sum() > 0 && a.underTerms(func(terms *pb.Terms) bool { return awaitsBeacon(terms) || !started(terms, false, a.at.Add(-maxSkew)) })
	case pb.Refusal_ended:
		return change.gains().sum() > 0 && a.underTerms(func(terms *pb.Terms) bool { return ended(terms, a.l.w.now.Add(maxSkew)) })
	default:
		return false
	}
}

// ownTermsBearOut is bearsOut for a refusal that names an item's own limit or window as its cause.
func (a *arrival) ownTermsBearOut(code pb.Refusal_Code, item int, change units) bool {
	a.l.w.result.Counts["an item's own terms refuse: "+code.String()]++
	return change[item] > 0 && a.underTerms(func(terms *pb.Terms) bool {
		switch own := ownTermsOf(terms, item); code {
		case pb.Refusal_limit_reached:
			return own.GetPerUserLimit() > 0 && a.mostHad()[item]+change[item] > own.GetPerUserLimit()
		case pb.Refusal_not_started:
			return !itemStarted(terms, item, a.at.Add(-maxSkew))
		default:
			return code == pb.Refusal_ended && reached(own.GetEndsAt(), a.l.w.now.Add(maxSkew))
		}
	})
}

// mayRefuse is false if the purchase should have been let in early, or have become an entry.
func (a *arrival) mayRefuse(refusal *pb.Refusal, p *pb.Purchase) bool {
	if code := refusal.GetCode(); p.GetRecovery() {
		return code == pb.Refusal_sold_out || code == pb.Refusal_limit_reached
	}
	earliest := a.at.Add(-maxSkew)
	return a.underTerms(func(terms *pb.Terms) bool {
		switch refusal.GetCode() {
		case pb.Refusal_sold_out:
			return !p.GetWait() || !terms.GetWaitingList()
		case pb.Refusal_not_started:
			if refusal.GetItem() != "" {
				return !p.GetWait() || !drawHasOpened(terms, earliest) || started(terms, false, a.l.w.now.Add(maxSkew))
			}
			return awaitsBeacon(terms) && (!p.GetWait() || !terms.GetWaitingList()) ||
				!started(terms, p.GetEarly(), earliest) && (!p.GetWait() || !drawHasOpened(terms, earliest))
		default:
			return true
		}
	})
}

func (a *arrival) violate(refusal *pb.Refusal, command proto.Message) {
	a.l.w.violate("false %s: %v is told %v, with %d untaken, %d owed to the line and at most %d the buyer's",
		refusal.GetCode(), command, refusal, a.untaken(), a.owed(), a.mostHad())
}

func (l *ledger) witnessPurchases(segment int, purchases []*pb.Purchase) func(*pb.Reply) {
	a := l.noteArrival(segment, purchases[0].GetUserId())
	logged := make([]int, len(purchases))
	for i, p := range purchases {
		if b := l.byReference[p.GetReference()]; b != nil {
			logged[i] = len(b.history)
		}
	}
	several := func(terms *pb.Terms) bool { return itemsIn(terms) > 1 }
	return func(reply *pb.Reply) {
		for i, outcome := range reply.GetOutcomes() {
			p, refusal := purchases[i], outcome.GetRefusal()
			_, single := cartOf(p).only()
			unnamed := p.GetItem() == "" && len(p.GetLines()) == 0
			switch {
			case refusal == nil:
				l.checkTold(outcome.GetReservation(), l.byReference[p.GetReference()], logged[i])
				if b := l.byReference[p.GetReference()]; b != nil && b.history[0].payment.reference != p.GetPaymentReference() {
					l.w.violate("told but not stored: the charge of %v", p)
				}
			case refusal.Transient():
			case logged[i] > 0:
				l.w.violate("once: purchase %s is in the log, and its repeat is told %v", p.GetReference(), refusal)
			case refusal.GetCode() == pb.Refusal_invalid_request && (a.lacksItem(cartOf(p)) || unnamed && a.underTerms(several)):
			case refusal.GetCode() == pb.Refusal_invalid_request && p.GetWait() && !single:
			case refusal.GetCode() == pb.Refusal_too_many_holds && p.GetByBuyer() && a.mayHaveTooManyUnpaid():
			case p.GetRecovery() && refusal.GetCode() == pb.Refusal_wrong_status && !l.w.recovery.active:
			case !a.bearsOut(refusal, cartOf(p)) || !a.mayRefuse(refusal, p):
				a.violate(refusal, p)
			}
		}
	}
}

// checkTold is promise 3: the reservation has stood in the log just as told, since it had that many events.
func (l *ledger) checkTold(told *pb.Reservation, stored *booking, logged int) standing {
	as := standing{told.GetStatus(), unitsIn(told), told.GetRefundedQuantity(), costIn(told), paymentIn(told)}
	switch {
	case stored == nil || stored.id != told.GetId() || stored.user != told.GetUserId() || as.has.sum() != told.GetQuantity() ||
		stored.reference != told.GetReference() || !l.addsUp(told) || len(told.GetLines()) == 0 && told.GetUnitPrice() != stored.prices[0] ||
		stored.entry != nil && stored.entry.weight != told.GetWeight() ||
		!maps.Equal(stored.metadata, told.GetMetadata()) || !slices.Contains(stored.history, as):
		l.w.violate("told but not stored: %v, and the log has %+v", told, stored)
	case !slices.Contains(stored.history[max(0, logged-1):], as):
		l.w.violate("stale answer: %s was %+v before the command arrived, and is told as %+v", stored.id, stored.history[logged-1], as)
	}
	return as
}

func (l *ledger) witnessAdjustment(a *pb.Adjustment) func(*pb.Reply) {
	untaken, done := l.stockAtArrival(), l.adjustments[a.GetIdempotencyKey()] != nil
	unknown := lacksItem(l.lastTerms(), deltasOf(a))
	return func(reply *pb.Reply) {
		stored := l.adjustments[a.GetIdempotencyKey()]
		switch refusal := reply.GetRefusal(); {
		case refusal == nil && (stored == nil || stored.GetTotal()+l.pendingIn(stored).sum() != reply.GetTotal()):
			l.w.violate("told but not stored: a total of %d, and the log has %v", reply.GetTotal(), stored)
		case refusal == nil, refusal.Transient(), refusal.GetCode() == pb.Refusal_invalid_request && unknown:
		case refusal.GetCode() != pb.Refusal_insufficient_stock || done || !untaken().gains().plus(deltasOf(a)).negative():
			l.w.violate("false %s: %v, with %d untaken", refusal.GetCode(), a, untaken())
		}
	}
}

func (l *ledger) witnessPatch(patch *pb.TermsPatch) func(*pb.Reply) {
	before := int64(len(l.terms))
	return func(reply *pb.Reply) {
		told := l.readTold(reply.GetSale().GetTerms())
		// A repeat is told the terms as they now stand.
		applied := told != nil && obeys(told, patch) || l.patches[patch.GetCommandId()]
		if told != nil && (told.GetVersion() < before || told.GetVersion() > slices.Min(l.adopted) || !applied) {
			l.w.violate("told but not obeyed: %v for %v, while the segments have versions %v", told, patch, l.adopted)
		}
	}
}

func obeys(terms *pb.Terms, patch *pb.TermsPatch) bool {
	return (patch.Paused == nil || terms.GetPaused() == patch.GetPaused()) &&
		(patch.WaitingList == nil || terms.GetWaitingList() == patch.GetWaitingList()) &&
		(patch.StartsAt == nil || proto.Equal(terms.GetStartsAt(), patch.GetStartsAt().GetTime())) &&
		(patch.PerUserLimit == nil || terms.GetPerUserLimit() == patch.GetPerUserLimit()) &&
		(patch.Limits == nil || proto.Equal(patch.GetLimits(), &pb.TermsPatch_Limits{Limits: terms.GetLimits()})) &&
		(patch.Price == nil || terms.GetPrice() == patch.GetPrice()) &&
		(patch.Items == nil || !slices.Contains(itemIDs[:], patch.GetItems()[0].GetId()) || hasItem(terms, patch.GetItems()[0]))
}

func hasItem(terms *pb.Terms, patch *pb.TermsPatch_ItemPatch) bool {
	item := ownTermsOf(terms, placeOf(patch.GetId()))
	return item != nil && (patch.Price == nil || orUnknown(item.Price) == patch.GetPrice()) &&
		(patch.PerUserLimit == nil || item.GetPerUserLimit() == patch.GetPerUserLimit()) &&
		(patch.StartsAt == nil || proto.Equal(item.GetStartsAt(), patch.GetStartsAt().GetTime())) &&
		(patch.EndsAt == nil || proto.Equal(item.GetEndsAt(), patch.GetEndsAt().GetTime()))
}
