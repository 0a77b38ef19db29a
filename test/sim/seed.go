package sim

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// KeepSeed fails in the ways that an append does.
func (a *activation) KeepSeed(candidate []byte, done func([]byte, error)) {
	w := a.node.w
	keep := func() {
		if w.store.seed == nil {
			w.store.seed = candidate
		}
	}
	w.after(w.latency(), func() {
		var seed []byte
		err := errStore
		switch {
		case w.strikes(failAppend), w.strikes(failRead):
		case w.strikes(delayAppend):
			w.after(w.upTo(callTimeout), keep)
		case w.strikes(hideAppend):
			keep()
		default:
			keep()
			seed, err = w.store.seed, nil
		}
		w.after(w.latency(), func() { a.turn(func() { done(seed, err) }) })
	})
}

func fitsOneEvent(terms *pb.Terms) bool {
	return events.SizeBound(events.Event{Payload: &pb.SaleCreated{Terms: terms}}) < events.MaxAppendBytes/2
}

// openBeforeUpgrade logs a sale with a draw as format 2 did: without a commitment.
func (w *world) openBeforeUpgrade(terms *pb.Terms) {
	terms.Version, terms.WaitingList, terms.HasLine, terms.HasDraw = 1, true, true, true
	created := events.Stamp(&pb.SaleCreated{Terms: terms}, w.now, w.random.Uint64(), w.random.Uint64())
	w.upgraded = true
	_ = w.store.append(events.SaleStream(saleID), events.NoStream, []events.Event{created}, events.Guard{}) // The log is empty.
}

// signatureOf stands in for the chain. A node verifies a round before its sale sees it.
func signatureOf(round int64) []byte { return fmt.Appendf(nil, "%048d", round) }

// fetchRounds has a relay that is often down, and that has each round from the sale's start on, since a run is too
// short to wait for a real one.
func (n *node) fetchRounds() {
	w := n.w
	for _, draw := range n.agenda.DueDraws(n.now()) {
		if !draw.ByBeacon() || w.conditions.faulty && !w.chance(0.1) {
			continue
		}
		round := draw.Round
		if w.conditions.faulty && w.chance(0.2) {
			round-- // As if the node had read an earlier start.
		}
		request := &pb.Request{Kind: &pb.Request_Draw{Draw: &pb.BeaconRound{Round: round, Signature: signatureOf(round)}}}
		w.send(message{to: events.SaleStream(saleID), request: request}, func(reply *pb.Reply) {
			w.result.Counts["a round is answered: "+reply.GetRefusal().GetCode().String()]++
		})
	}
}

// awaitsBeacon reports whether purchases may be told that the draw has closed and has not been made.
func awaitsBeacon(terms *pb.Terms) bool { return undrawn(terms) && terms.GetDrawBeacon() }

// checkSeed is promise 16, for an event that has just landed. What it remembers outlasts a loss of the log.
func (w *world) checkSeed(e *events.Recorded) {
	changed, _ := e.Payload.(interface{ GetTerms() *pb.Terms })
	if changed == nil || e.Stream.Kind != events.KindSale || changed.GetTerms().GetDrawOpensAt() == nil {
		return
	}
	terms, kept := changed.GetTerms(), sha256.Sum256(w.store.seed)
	switch commitment := terms.GetCommitment(); {
	case terms.GetDrawBeacon() && commitment == nil, w.upgraded && terms.GetVersion() == 1:
	case w.store.seed == nil || !bytes.Equal(commitment, kept[:]):
		w.violate("one draw: a %s commits to %x, and the store keeps the seed %x", e.Type(), commitment, w.store.seed)
	}
	drawn, draws := e.Payload.(*pb.SaleDrawn)
	if !draws {
		return
	}
	want := w.store.seed
	if terms.GetDrawBeacon() {
		want = new(sha256.Sum256(slices.Concat(signatureOf(w.ledger.terms[0].GetBeaconRound()), []byte(saleID))))[:]
	}
	if !bytes.Equal(drawn.GetSeed(), want) {
		w.violate("one draw: the sale is drawn with %x, and its seed is %x", drawn.GetSeed(), want)
	}
	w.result.Counts[fmt.Sprintf("a draw, again %t, by beacon %t, after an upgrade %t", w.drawn, terms.GetDrawBeacon(), w.upgraded)]++
	w.drawn = true
	if w.conditions.odds[loseSuffix] > 0 && w.chance(0.5) {
		w.after(w.upTo(20*w.conditions.latency), w.loseDraw)
	}
}

// loseDraw promotes a standby that is from just before the draw, unless that came with the creation.
func (w *world) loseDraw() {
	for before := 0; w.conditions.faulty && w.ledger.line.seed != nil && len(w.store.log) != before; {
		before = len(w.store.log)
		w.store.loseSuffix()
	}
}
