package actors

import (
	"context"
	"sync"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const pokeInterval = 100 * time.Millisecond

var poke = &pb.Request{Kind: &pb.Request_Poke{Poke: new(pb.Signal)}}

// waker follows the log, and pokes this node's actors that have slept through a hold's end or a change of terms.
type waker struct {
	log   *eventLog
	owns  func(events.Stream) bool
	local Local

	mu     sync.Mutex
	agenda *rules.Agenda
	// caughtUp is unset while the agenda still lists what was settled long ago.
	caughtUp bool
	poked    map[events.Stream]bool
}

func newWaker(log *eventLog, owns func(events.Stream) bool, local Local) *waker {
	return &waker{log: log, owns: owns, local: local, agenda: rules.NewAgenda(), poked: map[events.Stream]bool{}}
}

func (w *waker) follow(ctx context.Context) error {
	var end *events.Position
	return events.FollowThroughOutages(ctx, w.log.store, events.Position{}, func(page []events.Recorded) error {
		if end == nil {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			last, err := w.log.store.Last(ctx)
			if err != nil {
				return err
			}
			end = &last
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for i := range page {
			w.agenda.Evolve(&page[i])
			w.log.noteFormat(page[i].Payload)
		}
		w.caughtUp = page[len(page)-1].Position.Compare(*end) >= 0
		return nil
	}, w.log.notice)
}

// forget readies the waker to follow the log from its start.
func (w *waker) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.agenda, w.caughtUp = rules.NewAgenda(), false
}

func (w *waker) poke() {
	for _, actor := range w.takeOverdue() {
		w.local.Deliver(actor, poke, func(*pb.Reply) {
			go func() { // An answer must not wait for the lock.
				w.mu.Lock()
				defer w.mu.Unlock()
				delete(w.poked, actor)
			}()
		})
	}
}

// takeOverdue leaves out the actors that have yet to answer a poke.
func (w *waker) takeOverdue() (actors []events.Stream) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.caughtUp {
		return nil
	}
	for _, actor := range w.agenda.Overdue(time.Now()) {
		if !w.poked[actor] && w.owns(actor) {
			w.poked[actor] = true
			actors = append(actors, actor)
		}
	}
	return actors
}
