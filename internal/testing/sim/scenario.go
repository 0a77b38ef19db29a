package sim

import (
	"fmt"
	"slices"
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// A run has three parts: the sale opens, a crowd buys while faults occur, and the sale recovers without them.

func (w *world) openSale() {
	terms := &pb.Terms{
		Stock:        w.random.Int64N(30),
		Segments:     1 + w.random.Int32N(5),
		PerUserLimit: w.random.Int64N(3) * (1 + w.random.Int64N(3)),
		HoldSeconds:  1 + w.random.Int64N(2),
	}
	w.conditions.faulty = true
	w.command(&pb.Request{Kind: &pb.Request_Create{Create: terms}}, nil)
	w.runUntil("the sale's creation", time.Hour, func() bool { return w.ledger.terms != nil })
}

func (w *world) sellUnderFaults() {
	buyers, largest := 1+w.random.IntN(12), 1+w.random.Int64N(5)
	var refused []*pb.Purchase
	answered := func(p *pb.Purchase, outcome *pb.Outcome) {
		refusal := outcome.GetRefusal()
		switch {
		case refusal == nil && !outcome.GetReplayed():
			w.planSteps(outcome.GetReservation())
		case refusal != nil && refusal.GetCode() != pb.Refusal_outcome_unknown && p.GetIdempotencyKey() == "":
			refused = append(refused, p)
		}
	}
	// Arrivals come in rushes, since only requests that meet each other test a round.
	for range 2 + w.random.IntN(6) {
		rush, spread := w.upTo(faultPeriod), w.upTo(8*w.conditions.latency)
		for range 1 + w.random.IntN(10) {
			w.after(rush+w.upTo(spread), func() { w.arrive(fmt.Sprint("buyer-", w.random.IntN(buyers)), largest, answered) })
		}
	}
	w.runFor(faultPeriod)

	w.conditions.faulty = false
	w.runFor(2 * callTimeout) // The longest injected delay runs out.
	w.settle()
	for _, p := range refused {
		if w.ledger.byReference[p.GetReference()] != nil {
			w.violate("refused but stored: %v", p)
		}
	}
}

func (w *world) arrive(user string, largest int64, answered func(*pb.Purchase, *pb.Outcome)) {
	switch die := w.random.IntN(20); die {
	case 0:
		w.adjust(1 + w.random.Int64N(6))
	case 1:
		w.adjust(-1 - w.random.Int64N(6))
	case 2:
		w.pause(w.chance(0.5))
	default:
		purchases := make([]*pb.Purchase, 1+w.random.IntN(2)*w.random.IntN(4))
		for i := range purchases {
			p := &pb.Purchase{UserId: user, Quantity: 1 + w.random.Int64N(largest), Confirm: w.chance(0.3), Reference: w.unique()}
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
	for range w.random.IntN(4) {
		action := pb.Step_Action(w.random.IntN(5))
		w.after(w.upTo(2500*time.Millisecond), func() { w.step(r, action) })
	}
}

func (w *world) settle() {
	w.runUntil("an answer to every client", 20*time.Second, func() bool { return w.pending == 0 })
}

// recover checks that holds end and terms arrive with no traffic, and then that every unit can be sold.
func (w *world) recover() {
	l := w.ledger
	if w.result.Violation != nil {
		return
	}
	w.runFor(time.Second)
	w.awaitHolds()
	w.runUntil("every segment obeying the last terms", 5*time.Second, func() bool { return slices.Min(l.adopted) == int64(len(l.terms)) })
	w.command(&pb.Request{Kind: &pb.Request_Patch{Patch: &pb.TermsPatch{Paused: new(false), CommandId: new(w.unique())}}}, nil)
	w.settle()
	w.adjust(1)
	w.settle()

	// One hold is left to a node that has just started, and gets no request.
	w.mustBuy(1, false, pb.Refusal_code_unspecified)
	w.settle()
	for _, n := range w.nodes {
		n.restart()
	}
	w.awaitHolds()

	for unsold := l.remaining(); unsold > 0; {
		quantity := 1 + w.random.Int64N(unsold)
		if limit := l.terms[0].GetPerUserLimit(); limit > 0 {
			quantity = min(quantity, limit)
		}
		unsold -= quantity
		w.mustBuy(quantity, true, pb.Refusal_code_unspecified)
	}
	w.settle()
	w.mustBuy(1, true, pb.Refusal_sold_out)
	w.settle()
	if l.sold != l.total {
		w.violate("stranded: %d of %d units could be sold", l.sold, l.total)
	}
}

// awaitHolds is promise 6: each hold is released within a second of its end, by its node's clock.
func (w *world) awaitHolds() {
	last := w.now
	for _, b := range w.ledger.bookings {
		if b.status == pb.Reservation_held && b.expiresAt.After(last) {
			last = b.expiresAt
		}
	}
	var behind time.Duration
	for _, n := range w.nodes {
		behind = max(behind, -n.skew)
	}
	w.runUntil("the end of every hold", last.Sub(w.now)+behind+time.Second, func() bool { return w.ledger.held == 0 })
}

func (w *world) mustBuy(quantity int64, confirm bool, want pb.Refusal_Code) {
	name := w.unique()
	p := &pb.Purchase{UserId: name, Quantity: quantity, Confirm: confirm, Reference: name, IdempotencyKey: name}
	w.buy([]*pb.Purchase{p}, func(_ *pb.Purchase, outcome *pb.Outcome) {
		// An activation that lost its stream to a fault costs a retry when it finds that out.
		if refusal := outcome.GetRefusal(); refusal.GetCode() != want && !refusal.Transient() {
			w.violate("liveness: without any fault, %v is answered %v", p, outcome)
		}
	})
}
