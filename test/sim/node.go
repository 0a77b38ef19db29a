package sim

import (
	"context"
	"errors"
	"time"

	"flashsale/actors/lists"
	"flashsale/actors/machine"
	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const pokeInterval = 100 * time.Millisecond

// node stands in for the actor shell: it activates machines on demand, and wakes sleepers.
type node struct {
	w           *world
	number      int
	skew        time.Duration
	life        int
	activations map[events.Stream]*activation
	agenda      *rules.Agenda
	followed    int
	timesFreed  uint64
	// catalog is read until it has the opening.
	catalog lists.Fold
	list    *lists.Copy
	// recovering is what it last read of the log's standing.
	recovering bool
}

func startNode(w *world, number int) *node {
	n := &node{w: w, number: number}
	n.restart()
	n.wakeSleepers()
	return n
}

func (n *node) restart() {
	n.life++
	n.catalog, n.list = lists.Fold{}, lists.NewCopy()
	n.activations = map[events.Stream]*activation{}
	n.restoreAgenda()
}

func (n *node) now() time.Time {
	return n.w.now.Add(n.skew)
}

func (n *node) wakeSleepers() {
	w := n.w
	if w.strikes(stepClock) {
		n.skew = w.upTo(2*maxSkew) - maxSkew
	}
	for ; n.followed < len(w.store.log); n.followed++ {
		n.agenda.Evolve(&w.store.log[n.followed])
	}
	if w.chance(w.conditions.checkpoints) {
		n.saveAgenda()
	}
	for _, actor := range n.agenda.Overdue(n.now()) {
		if w.owner(actor) == n {
			n.deliver(actor, &pb.Request{Kind: &pb.Request_Poke{Poke: new(pb.Signal)}}, func(*pb.Reply) {})
		}
	}
	n.fetchRounds()
	n.recount()
	w.after(pokeInterval, n.wakeSleepers)
}

func (n *node) deliver(actor events.Stream, request *pb.Request, answer machine.Answer) {
	a := n.activations[actor]
	if a == nil {
		a = &activation{node: n, stream: actor}
		a.machine = machine.New(a, actor, n.w.conditions.shared)
		a.machine.KeepHoldsUntil(n.w.conditions.keepHoldsUntil)
		a.machine.StartFrom(n.openingOf)
		a.machine.Share(n.list)
		n.activations[actor] = a
	}
	answered := false
	a.turn(func() {
		a.machine.Handle(request, func(reply *pb.Reply) {
			if answered {
				n.w.violate("%s answered twice: %v", actor, request)
			}
			answered = true
			answer(reply)
		})
	})
}

// openingOf is a catalog that on a shared log never hears of a restore or a purge.
func (n *node) openingOf(sale string) lists.Opening {
	if logged := n.w.store.streams[events.SaleStream(sale)]; n.catalog.Opening.List == nil && n.w.ledger.terms != nil {
		for i := 0; n.catalog.Opening.List == nil; i++ {
			if err := n.catalog.Take(&logged[i]); err != nil {
				n.w.violate("the catalog cannot read the sale: %v", err)
				break
			}
		}
	}
	if !n.w.conditions.shared && n.w.ledger.purgedAt != 0 {
		return lists.Opening{}
	}
	return n.catalog.Opening
}

// activation is a machine's Host.
type activation struct {
	node    *node
	stream  events.Stream
	machine *machine.Machine
	alarms  int
	// held is set while it waits for more requests, and releasing during the turn that ends the wait.
	held, releasing bool
}

// turn runs the machine, unless it is gone. It may go after any turn.
func (a *activation) turn(run func()) {
	n, w := a.node, a.node.w
	if n.activations[a.stream] != a {
		return
	}
	run()
	switch {
	case w.strikes(crash), w.ledger.moving() > 0 && w.chance(0.2) && w.strikes(crashInMove):
		n.restart()
	case a.machine.Idle() && w.strikes(passivate):
		delete(n.activations, a.stream)
	}
}

func (a *activation) Now() time.Time     { return a.node.now() }
func (a *activation) Random() uint64     { return a.node.w.random.Uint64() }
func (a *activation) NoteFreed()         { a.node.timesFreed++ }
func (a *activation) Recovering() bool   { return a.node.recovering }
func (a *activation) TimesFreed() uint64 { return a.node.timesFreed }

func (a *activation) Compute(job func(step func()), done func()) {
	w := a.node.w
	w.after(3*w.conditions.latency+w.latency(), func() { // A multiple of a long delay would outlast the faults.
		job(func() {})
		w.after(w.latency(), func() { a.turn(done) })
	})
}

func (a *activation) Load(read func(context.Context, events.StreamReader) error, done func(error)) {
	w := a.node.w
	w.after(w.latency(), func() {
		err := read(context.Background(), w.store)
		// A segment may be asked before its sale exists.
		if err != nil && !errors.Is(err, errStore) && !errors.Is(err, errHidden) && w.ledger.terms != nil && (w.ledger.purgedAt == 0 || !errors.Is(err, events.ErrPurged)) {
			w.violate("%s cannot be loaded: %v", a.stream, err)
		}
		w.after(w.latency(), func() { a.turn(func() { done(err) }) })
	})
}

func (a *activation) Read(read func(context.Context, events.StreamReader) error, done func(error)) {
	a.node.w.result.Counts["a segment reads a new list"]++
	a.Load(read, done)
}

func (a *activation) Append(expected events.Revision, batch []events.Event, guard events.Guard, done func(error)) {
	life := a.node.life
	a.node.w.finality.noteDecisions(batch, a.node.skew)
	a.node.w.store.appendInTime(a.stream, expected, batch, guard, func() bool { return a.node.life == life }, func(err error) {
		a.turn(func() { done(err) })
	})
}

func (a *activation) Gathering() bool {
	if w := a.node.w; !a.held && !a.releasing && w.conditions.gathers && w.random.IntN(2) == 0 {
		a.held = true
		w.after(w.latency(), func() {
			a.turn(func() {
				a.held, a.releasing = false, true
				a.machine.Resume()
				a.releasing = false
			})
		})
	}
	return a.held
}

func (a *activation) Head(done func(events.Ref, error)) {
	w := a.node.w
	w.after(w.latency(), func() {
		var err error
		head := events.Ref{Revision: w.store.head(a.stream)}
		if head.Revision != events.NoStream {
			head.ID = w.store.streams[a.stream][head.Revision].ID
		}
		if w.strikes(failRead) {
			head, err = events.Ref{}, errStore
		}
		w.after(w.latency(), func() { a.turn(func() { done(head, err) }) })
	})
}

func (a *activation) Call(actor events.Stream, request *pb.Request, done func(*pb.Reply)) {
	a.node.w.call(message{to: actor, request: request}, func(reply *pb.Reply) {
		a.node.w.seeFronts(reply)
		a.turn(func() { done(reply) })
	})
}

func (a *activation) Alarm(at time.Time) {
	a.alarms++
	alarm := a.alarms
	a.node.w.after(at.Sub(a.Now()), func() {
		if a.alarms == alarm {
			a.turn(a.machine.Wake)
		}
	})
}
