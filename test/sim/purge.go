package sim

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// purgePeriod is how long a purge races with buyers and with changes of the sale's end.
	purgePeriod = 3 * time.Second
	// purgeMemory is how long an actor believes the news of a purge.
	purgeMemory = 2500 * time.Millisecond
)

// endLife has the sale ended, opened again and purged under faults, and then sees that it can be purged and stays so.
func (w *world) endLife() {
	if w.result.Violation != nil {
		return
	}
	w.adjust(w.nameOf(0), 5)
	w.mustBeDescribed()
	w.settle()
	w.conditions.faulty, w.conditions.mistakes = true, false
	for range 4 + w.random.IntN(12) {
		at := w.upTo(purgePeriod)
		for range 1 + w.random.IntN(4) {
			w.after(at+w.upTo(8*w.conditions.latency), w.raceWithPurge)
		}
	}
	w.runFor(purgePeriod + 8*w.conditions.latency)
	w.conditions.faulty = false
	w.runFor(2 * callTimeout)
	w.settle()
	if w.ledger.purgedAt > 0 {
		w.result.Counts["a purge succeeds under faults"]++
	} else {
		w.mustPatch(w.endNow())
		w.awaitHolds()
		w.runFor(2*maxSkew + time.Second)
		w.purge(func(refusal *pb.Refusal) bool { return !refusal.Transient() })
		if w.settle(); w.ledger.purgedAt == 0 {
			w.violate("liveness: a sale that has ended and has no holds cannot be purged")
			return
		}
	}
	w.mustBeGone(events.SaleStream(saleID))
	w.removeEvents()
}

// mustBeDescribed needs terms that nobody is changing.
func (w *world) mustBeDescribed() {
	w.client(message{to: events.SaleStream(saleID), request: &pb.Request{Kind: &pb.Request_Describe{Describe: new(pb.Signal)}}}, func(reply *pb.Reply) bool {
		if told := reply.GetSale().GetTerms(); !reply.GetRefusal().Transient() && told.GetVersion() != w.ledger.lastTerms().GetVersion() {
			w.violate("stale answer: the sale is described as %v", reply)
		}
		return !reply.GetRefusal().Transient()
	})
}

func (w *world) endNow() *pb.TermsPatch {
	return &pb.TermsPatch{End: new(true), EndsAt: &pb.TermsPatch_Time{Time: drawTime(w.now.Sub(epoch))}}
}

func (w *world) raceWithPurge() {
	switch w.random.IntN(8) {
	case 0: // Unlike an end by command, this one comes at each node's own time.
		w.patch(&pb.TermsPatch{EndsAt: w.endNow().GetEndsAt()}, func() {})
	case 1:
		w.patch(w.endNow(), func() {})
	case 2:
		w.patch(&pb.TermsPatch{EndsAt: new(pb.TermsPatch_Time)}, func() {})
	case 3, 4:
		name := w.unique()
		p := &pb.Purchase{UserId: name, Item: w.nameOf(0), Quantity: 1, Reference: name, IdempotencyKey: name}
		w.client(message{to: w.homeOf(name), request: purchaseRequest(p)}, func(*pb.Reply) bool { return true })
	default:
		w.purge(func(*pb.Refusal) bool { return true })
	}
}

func (w *world) purge(settled func(*pb.Refusal) bool) {
	witness := func() func(*pb.Reply) {
		arrived := w.now
		return func(reply *pb.Reply) {
			refusal := reply.GetRefusal()
			told := refusal == nil || refusal.GetCode() == pb.Refusal_gone && !w.mayRememberLostPurge(arrived)
			if told && w.ledger.purgedAt == 0 {
				w.violate("told but not stored: the purge")
			}
		}
	}
	w.client(message{events.SaleStream(saleID), &pb.Request{Kind: &pb.Request_Purge{Purge: new(pb.Signal)}}, false, witness}, func(reply *pb.Reply) bool {
		w.countAnswer(reply.GetRefusal())
		return settled(reply.GetRefusal())
	})
}

// mayRememberLostPurge reports whether an actor may answer gone for a purge that the log has lost. The news of the purge
// may still be on its way at the loss, and the actor then keeps it for a while without asking the log.
func (w *world) mayRememberLostPurge(arrived time.Time) bool {
	span := callTimeout + purgeMemory + 2*maxSkew
	if w.conditions.odds[stall] > 0 {
		span += 3 * maxStall // The append's answer, the news, and a load that ends meanwhile.
	}
	return arrived.Before(w.store.purgeLostAt.Add(span))
}

// removeEvents takes the sale's own first, as the stores do, and has every actor load from what is left.
func (w *world) removeEvents() {
	sale := events.SaleStream(saleID)
	w.store.removed[sale] = w.store.head(sale)
	w.restartAll()
	w.mustBeGone(sale)
	for segment := range w.ledger.segments {
		stream := events.SegmentStream(saleID, segment)
		w.store.removed[stream] = events.Revision(w.random.Int64N(int64(w.store.head(stream)) + 2))
		w.mustBeGone(stream)
	}
	w.runFor(2 * pokeInterval)
	for _, n := range w.nodes {
		left := n.agenda.Checkpoint(events.Position{}, n.now())
		if len(left.GetHolds())+len(left.GetPushes())+len(left.GetLines()) > 0 || len(left.GetPurges()) != 1 {
			w.violate("history is not free: after the purge, the agenda has %v", left)
		}
		for _, purge := range n.agenda.Purges() {
			n.agenda.Removed(purge)
		}
		if pending := n.agenda.Purges(); len(pending) > 0 {
			w.violate("history is not free: after the removal, the agenda has %v", pending)
		}
	}
}

func (w *world) mustBeGone(actor events.Stream) {
	request := &pb.Request{Kind: &pb.Request_Create{Create: w.ledger.terms[0]}}
	if actor.Kind == events.KindSegment {
		request.Kind = &pb.Request_BuyerQuery{BuyerQuery: &pb.BuyerQuery{UserId: "buyer-0", Limit: 1}}
	}
	w.client(message{to: actor, request: request}, func(reply *pb.Reply) bool {
		refusal := reply.GetRefusal()
		if !refusal.Transient() && refusal.GetCode() != pb.Refusal_gone {
			w.violate("%s has been purged, and answers %v", actor, reply)
		}
		return !refusal.Transient()
	})
	w.settle()
}

func (l *ledger) purge() {
	if l.purgedAt = l.events; l.held.sum() > 0 || !ended(l.lastTerms(), l.w.now.Add(-maxSkew)) {
		l.w.violate("purged in use: %d are held, under %v", l.held, l.lastTerms())
	}
}

func (l *ledger) checkAfterPurge(e *events.Recorded) {
	if _, takes := e.Payload.(*pb.StockReserved); l.purgedAt > 0 && (takes || e.Stream.Kind == events.KindSale) {
		l.w.violate("purged in use: a %s follows the purge", e.Type())
	}
}
