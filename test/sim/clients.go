package sim

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// client sends a message until settled accepts a reply.
func (w *world) client(m message, settled func(*pb.Reply) bool) {
	w.pending++
	var attempt func()
	attempt = func() {
		w.submit(m, func(reply *pb.Reply) {
			if settled(reply) {
				w.pending--
			} else {
				w.note("a client will repeat %v after %v", m.request, reply)
				w.after(w.upTo(300*time.Millisecond), attempt)
			}
		})
	}
	attempt()
}

// command is a client of the sale that retries what is transient.
func (w *world) command(request *pb.Request, witness func() func(*pb.Reply)) {
	w.client(message{events.SaleStream(saleID), request, false, witness}, func(reply *pb.Reply) bool {
		w.countAnswer(reply.GetRefusal())
		if a := request.GetAdjustment(); a != nil && reply.GetRefusal() == nil && w.makesMistakes() {
			w.reuseAdjustmentKey(a)
		}
		return !reply.GetRefusal().Transient()
	})
}

// create moves the start of a draw, if the faults have kept the sale from being created until then.
func (w *world) create(terms *pb.Terms) {
	request := &pb.Request{Kind: &pb.Request_Create{Create: terms}}
	w.client(message{to: events.SaleStream(saleID), request: request}, func(reply *pb.Reply) bool {
		refusal := reply.GetRefusal()
		if w.countAnswer(refusal); refusal.GetCode() == pb.Refusal_invalid_request && undrawn(terms) && reached(terms.GetStartsAt(), w.now.Add(maxSkew)) {
			w.result.Counts["a draw is created too late"]++
			later := proto.CloneOf(terms)
			later.StartsAt, later.EndsAt = drawTime(w.now.Sub(epoch)+2*time.Second), nil
			w.create(later)
		}
		return !refusal.Transient()
	})
}

func (w *world) countAnswer(refusal *pb.Refusal) {
	if refusal == nil {
		w.count("answer: ok")
	} else {
		w.count("answer: " + refusal.GetCode().String())
	}
}

func (w *world) adjust(item string, delta int64) {
	w.sendAdjustment(&pb.Adjustment{Item: item, Delta: delta, IdempotencyKey: w.unique()})
}

// adjustSeveral restocks some items and withdraws from others, in any order.
func (w *world) adjustSeveral() {
	a := &pb.Adjustment{IdempotencyKey: w.unique()}
	for _, item := range w.random.Perm(w.catalog.items)[w.random.IntN(w.catalog.items)/2:] {
		delta := 1 + w.random.Int64N(4)
		if w.chance(0.3) {
			delta = -delta
		}
		a.Lines = append(a.Lines, &pb.Line{Item: itemIDs[item], Quantity: delta})
	}
	w.sendAdjustment(a)
}

func (w *world) sendAdjustment(a *pb.Adjustment) {
	w.command(&pb.Request{Kind: &pb.Request_Adjustment{Adjustment: a}}, func() func(*pb.Reply) { return w.ledger.witnessAdjustment(a) })
}

// patch is not retried, so that a push that breaks off has to be finished by the sale itself.
func (w *world) patch(patch *pb.TermsPatch, answered func()) {
	patch.CommandId = new(w.unique())
	request := &pb.Request{Kind: &pb.Request_Patch{Patch: patch}}
	witness := func() func(*pb.Reply) { return w.ledger.witnessPatch(patch) }
	w.client(message{events.SaleStream(saleID), request, false, witness}, func(reply *pb.Reply) bool {
		if refusal := reply.GetRefusal(); refusal != nil {
			w.result.Counts["refused patch: "+refusal.GetCode().String()]++
		}
		answered()
		return true
	})
}

// mustPatch is for when the faults are over.
func (w *world) mustPatch(patch *pb.TermsPatch) {
	patch.CommandId = new(w.unique())
	w.command(&pb.Request{Kind: &pb.Request_Patch{Patch: patch}}, nil)
	w.settle()
}

// addItem has buyers ask for the item at once, so that some meet a segment that does not know it yet.
func (w *world) addItem() {
	id := itemIDs[w.catalog.items]
	w.catalog.items++
	item := &pb.TermsPatch_ItemPatch{Id: id, Price: w.drawItemPrice(w.ledger.terms[0])}
	w.patch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{item}}, func() { w.adjust(id, 1+w.random.Int64N(10)) })
}

func (w *world) unique() string {
	w.planned++
	return fmt.Sprint("p", w.planned)
}

func (w *world) homeOf(user string) events.Stream {
	return events.SegmentStream(saleID, rules.HomeSegment(user, len(w.ledger.segments)))
}

func purchaseRequest(purchases ...*pb.Purchase) *pb.Request {
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: &pb.Purchases{Purchases: purchases}}}
}

// buy sends one buyer's purchases together. Keyed ones are retried until none is refused for a passing reason.
func (w *world) buy(purchases []*pb.Purchase, answered func(*pb.Purchase, *pb.Outcome)) {
	home, keyed := w.homeOf(purchases[0].GetUserId()), purchases[0].GetIdempotencyKey() != ""
	request := purchaseRequest(purchases...)
	witness := func() func(*pb.Reply) { return w.ledger.witnessPurchases(home.Segment, purchases) }
	w.client(message{home, request, !keyed, witness}, func(reply *pb.Reply) bool {
		settled := true
		for i, p := range purchases {
			outcome := &pb.Outcome{Refusal: reply.GetRefusal()}
			if reply.GetRefusal() == nil {
				outcome = reply.GetOutcomes()[i]
			}
			w.countAnswer(outcome.GetRefusal())
			answered(p, outcome)
			settled = settled && !outcome.GetRefusal().Transient()
		}
		return settled || !keyed
	})
}

func (w *world) step(user string, step *pb.Step) {
	if step.GetAction() == pb.Step_confirm {
		w.confirmations[step.GetReservationId()] = append(w.confirmations[step.GetReservationId()], step)
	}
	request := &pb.Request{Kind: &pb.Request_Step{Step: step}}
	witness := func() func(*pb.Reply) { return w.ledger.witnessStep(step) }
	w.client(message{w.homeOf(user), request, false, witness}, func(reply *pb.Reply) bool {
		for _, outcome := range reply.GetOutcomes() {
			refusal := outcome.GetRefusal()
			if w.countAnswer(refusal); refusal != nil {
				w.result.Counts["refused "+step.GetAction().String()+": "+refusal.GetCode().String()]++
			}
			if step.GetAction() == pb.Step_refunded && refusal.GetCode() == pb.Refusal_invalid_request {
				w.namedCharge(step).rejected = true
			}
		}
		return reply.GetRefusal() == nil && !decisiveRefusal(reply).Transient()
	})
}
