package machine

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// journal is group commit for one stream. It has one store call in flight while later decisions gather behind it,
// and holds back every answer until all that was decided before it is durable.
type journal struct {
	host   Host
	stream events.Stream
	shared bool
	// resume continues the machine after a call.
	resume func(step func())
	// finished is finish, resumed.
	finished func(error)

	// durable is the last revision known to be in the store, and decided the last one that the state has seen.
	durable, decided events.Revision
	// durableID is the id of the event at durable.
	durableID uuid.UUID
	// lastSize counts the events of the last append. The next is likely to have as many.
	lastSize int
	// appended is set once an event of this activation is durable.
	appended bool
	receipts receipts
	// opening is the last event of the sale's creation, which the first append of a segment rests on.
	opening []events.Ref

	// queue is oldest first. Its first batch is sealed once begun, since a resend must be identical.
	queue    []*batch
	begun    time.Time
	inFlight bool
	retryAt  time.Time
	// inDoubt is set once an attempt at the first batch has ended with an unknown outcome.
	inDoubt bool
	// failure is errUnanswered while the first batch is overdue, or why the journal is over.
	failure *pb.Refusal
	// over is set once nothing more can be written. What was decided after durable is then void.
	over bool
}

// batch is one append or, without events, one read of the stream's head.
type batch struct {
	events  []events.Event
	bytes   int
	needs   []events.Ref
	waiting []func(failure *pb.Refusal)
}

func (j *journal) add(e events.Event) {
	size := events.SizeBound(e)
	b := j.open()
	if b.bytes+size > events.MaxAppendBytes {
		b = j.openAnother()
	}
	if b.events == nil {
		b.events = make([]events.Event, 0, j.lastSize+j.lastSize/4)
	}
	b.events = append(b.events, e)
	b.bytes += size
	if len(j.receipts.unchecked) > 0 {
		b.needs, j.receipts.unchecked = append(b.needs, j.receipts.unchecked...), nil
	}
	j.decided++
}

// keepTogether makes room in one append for the two events that are added next.
func (j *journal) keepTogether(first, second events.Payload) {
	size := events.SizeBound(events.Event{Payload: first}) + events.SizeBound(events.Event{Payload: second})
	if j.open().bytes+size > events.MaxAppendBytes {
		j.openAnother()
	}
}

// open is the batch that has not begun yet.
func (j *journal) open() *batch {
	if len(j.queue) == 0 || len(j.queue) == 1 && !j.begun.IsZero() {
		return j.openAnother()
	}
	return j.queue[len(j.queue)-1]
}

func (j *journal) openAnother() *batch {
	b := new(batch)
	j.queue = append(j.queue, b)
	return b
}

// whenDurable calls then once all that is decided so far is in the store, or with the reason why that cannot be said.
func (j *journal) whenDurable(then func(failure *pb.Refusal)) {
	if j.failure != nil || j.decided == j.durable {
		then(j.failure)
		return
	}
	last := j.queue[len(j.queue)-1]
	last.waiting = append(last.waiting, then)
}

// whenCurrent is whenDurable for replies. Another activation may have moved a shared stream on, so they also wait
// for a store call that begins after this one: the next append, or else a read of the head.
func (j *journal) whenCurrent(then func(failure *pb.Refusal)) {
	if j.failure != nil || !j.shared {
		j.whenDurable(then)
		return
	}
	b := j.open()
	b.waiting = append(b.waiting, then)
}

func (j *journal) backlogged() bool {
	return j.decided-j.durable >= maxBacklog
}

// advance begins or repeats the first batch, and gives up on the answers, though not the events, once it is overdue.
func (j *journal) advance(now time.Time) {
	if len(j.queue) == 0 || j.begun.IsZero() && j.host.Gathering() {
		return
	}
	if j.begun.IsZero() {
		j.begun = now
	}
	if j.failure == nil && !now.Before(j.begun.Add(waitTimeout)) {
		j.fail(errUnanswered)
	}
	if j.inFlight || now.Before(j.retryAt) {
		return
	}
	j.inFlight = true
	if first := j.queue[0]; len(first.events) > 0 {
		guard := events.Guard{After: j.durableID, Needs: first.needs}
		if j.durable == events.NoStream {
			guard.Needs = slices.Concat(j.opening, first.needs)
		}
		j.host.Append(j.durable, first.events, guard, j.finished)
		return
	}
	j.host.Head(func(head events.Ref, err error) {
		if err == nil && (head.Revision != j.durable || head.ID != uuid.Nil && head.ID != j.durableID) {
			err = events.ErrConflict
		}
		j.finished(err)
	})
}

func (j *journal) finish(err error) {
	j.inFlight = false
	switch {
	case errors.Is(err, events.ErrConflict):
		j.end(errSuperseded)
	case errors.Is(err, events.ErrEventsLost):
		j.end(Damaged(err))
	case errors.Is(err, events.ErrBadAppend) && j.inDoubt:
		j.end(errUnanswered)
	case errors.Is(err, events.ErrBadAppend):
		j.end(errRejected)
	case err != nil:
		j.retryAt, j.inDoubt = j.host.Now().Add(retryBackoff), true
	default:
		first := j.queue[0]
		j.queue, j.begun, j.failure, j.inDoubt = slices.Delete(j.queue, 0, 1), time.Time{}, nil, false
		if count := len(first.events); count > 0 {
			j.durable, j.durableID, j.appended = j.durable+events.Revision(count), first.events[count-1].ID, true
			j.lastSize = count
		}
		for _, then := range first.waiting {
			then(nil)
		}
	}
}

func (j *journal) end(failure *pb.Refusal) {
	j.fail(failure)
	j.queue, j.begun, j.over = nil, time.Time{}, true
}

func (j *journal) fail(failure *pb.Refusal) {
	j.failure = failure
	for _, b := range j.queue {
		waiting := b.waiting
		b.waiting = nil
		for _, then := range waiting {
			then(failure)
		}
	}
}

// deadline is when advance next has something to do.
func (j *journal) deadline() (at time.Time) {
	if j.begun.IsZero() {
		return time.Time{}
	}
	if j.failure == nil {
		at = j.begun.Add(waitTimeout)
	}
	if !j.inFlight {
		at = earlier(at, j.retryAt)
	}
	return at
}
