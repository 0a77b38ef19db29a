package machine

import (
	"fmt"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// activation is what both roles work with, from one load until a conflict.
type activation struct {
	host    Host
	stream  events.Stream
	journal *journal
	evolve  func(events.Event) error
	// keepHoldsUntil is zero unless expiry is held back.
	keepHoldsUntil time.Time
	// recovering is what the host said when the turn began, so that all of a turn's decisions agree.
	recovering bool
}

func (a *activation) beginTurn(time.Time) {
	a.recovering = a.host.Recovering()
}

// replay folds the stream into a new state.
func (a *activation) replay(stored events.Pages, evolve func(events.Event) error) error {
	a.evolve = evolve
	j := a.journal
	for page, err := range stored {
		if err != nil {
			return err
		}
		for i := range page {
			if _, purged := page[i].Payload.(*pb.SalePurged); purged {
				return events.ErrPurged
			}
			if page[i].Revision != j.durable+1 {
				return fmt.Errorf("%w: %s has no revision %d", events.ErrUnreadable, a.stream, j.durable+1)
			}
			j.durable, j.durableID = page[i].Revision, page[i].ID
			if _, fence := page[i].Payload.(*pb.StreamFenced); fence {
				continue
			}
			if err := evolve(page[i].Event); err != nil {
				return fmt.Errorf("%s: %w", a.stream, err)
			}
		}
	}
	j.decided = j.durable
	return nil
}

// record applies a decision at once, and queues it for the store.
func (a *activation) record(payload events.Payload, now time.Time) {
	if a.recovering {
		rules.MarkRecovery(payload)
	}
	e := events.Stamp(payload, now, a.host.Random(), a.host.Random())
	if err := a.evolve(e); err != nil {
		panic(err) // The rules decided it, so this is a bug, and it must not reach the log.
	}
	a.journal.add(e)
	if _, takes := payload.(*pb.StockReserved); takes {
		return
	}
	if effect := domain.EffectOf(payload); effect.FreesStock() {
		a.host.NoteFreed()
	}
}

// call asks another actor. Both the request and its reply carry their sender's receipt. A reply that comes after a
// conflict is dropped.
func (a *activation) call(actor events.Stream, request *pb.Request, done func(reply *pb.Reply, now time.Time)) {
	request = &pb.Request{Kind: request.GetKind(), Receipt: a.journal.receipt()}
	a.host.Call(actor, request, func(reply *pb.Reply) {
		a.journal.resume(func() {
			a.journal.takeReceipt(reply.GetReceipt())
			done(reply, a.host.Now())
		})
	})
}
