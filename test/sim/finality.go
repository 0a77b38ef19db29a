package sim

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// finality is promise 12: nothing that lands was decided after its command had been answered, or before a later
// command that has had its final answer. It is also half of promise 9: what lands is all that some command asked for.
type finality struct {
	w        *world
	commands map[string]*command
	// decidedAt has the true time of each event's decision.
	decidedAt map[uuid.UUID]time.Time
	// settledBefore has, for each stream, the latest arrival of a command that has had a final answer.
	settledBefore map[events.Stream]time.Time
}

// command is all the submissions that would lead to the same event.
type command struct {
	unanswered int
	answeredAt time.Time
	// losses is the store's count at the first of them. A copy may redo what the log has lost.
	losses int
}

func newFinality(w *world) *finality {
	return &finality{w: w, commands: map[string]*command{}, decidedAt: map[uuid.UUID]time.Time{}, settledBefore: map[events.Stream]time.Time{}}
}

func (f *finality) open(request *pb.Request) (answered func()) {
	names := commandsIn(request)
	for _, name := range names {
		if f.commands[name] == nil {
			f.commands[name] = &command{losses: f.w.store.losses}
		}
		f.commands[name].unanswered++
	}
	return func() {
		for _, name := range names {
			f.commands[name].unanswered--
			f.commands[name].answeredAt = f.w.now
		}
	}
}

func (f *finality) noteDecisions(batch []events.Event, skew time.Duration) {
	for _, e := range batch {
		if _, known := f.decidedAt[e.ID]; !known {
			f.decidedAt[e.ID] = e.Time.Add(-skew)
		}
	}
}

// noteAnswer takes an actor's reply to a request that arrived at some time.
func (f *finality) noteAnswer(m message, arrived time.Time, reply *pb.Reply) {
	onlyReads := m.request.GetStep() != nil && m.request.GetStep().GetAction() == pb.Step_read
	final := !reply.GetRefusal().Transient() && !slices.ContainsFunc(reply.GetOutcomes(), func(o *pb.Outcome) bool { return o.GetRefusal().Transient() })
	if len(commandsIn(m.request)) == 0 || onlyReads || !final {
		return
	}
	if reply.GetRefusal().GetCode() == pb.Refusal_gone && f.w.mayRememberLostPurge(arrived) {
		return
	}
	if arrived.After(f.settledBefore[m.to]) {
		f.settledBefore[m.to] = arrived
	}
}

func (f *finality) check(stream events.Stream, e events.Event) {
	var clockError time.Duration
	if f.w.conditions.odds[stepClock] > 0 {
		clockError = 4 * maxSkew // One step while a copy waits, and one between the decision and its append.
	}
	names, settled := f.w.ledger.causesOf(e.Payload), f.settledBefore[stream]
	if early := settled.Sub(f.decidedAt[e.ID]); len(names) > 0 && early >= clockError+time.Microsecond { // Events are timed to that.
		f.w.violate("not final: %s lands late, after the answer to a command that came %s after its decision", names[0], early)
	}
	var late time.Duration
	for _, name := range names {
		c := f.commands[name]
		if c == nil {
			continue
		}
		if late = f.decidedAt[e.ID].Sub(c.answeredAt); c.unanswered > 0 || c.losses != f.w.store.losses || late <= clockError {
			return
		}
	}
	if late > 0 {
		f.w.violate("not final: %s was decided %s after its answer", names[0], late)
	} else if len(names) > 0 {
		f.w.violate("not whole: nobody asked for %s", names[0])
	}
}
