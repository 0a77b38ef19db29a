package runtime

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"flashsale/internal/workers"
)

const (
	// maxIdleWorkers is above the mailboxes that run at once in a hot sale.
	maxIdleWorkers = 64
	// maxBorrowed is how many turns a sender runs before it leaves the rest to a worker.
	maxBorrowed = 4
)

// queue is an actor.Mailbox that runs an idle actor on its sender's goroutine, since waking another costs more than a
// purchase. Proto.Actor's synchronized dispatcher would keep the sender for every turn, however long or many.
type queue struct {
	workers *workers.Pool
	actor   briefer
	invoker actor.MessageInvoker

	mutex   sync.Mutex
	running bool
	// waiting is oldest first, from head on.
	waiting []envelope
	head    int
}

type briefer interface {
	// brief reports whether the turn for a message is short, and may run on its sender. It is asked only while no turn runs.
	brief(envelope) bool
}

type envelope struct {
	message any
	system  bool
}

// PostUserMessage implements actor.Mailbox.
func (q *queue) PostUserMessage(message any) { q.put(envelope{message: message}) }

// PostSystemMessage implements actor.Mailbox. A grain recovers from its own panics, so none is ever suspended, and it
// stops only when it owes nothing, so no such message needs to overtake the others.
func (q *queue) PostSystemMessage(message any) { q.put(envelope{message: message, system: true}) }

// RegisterHandlers implements actor.Mailbox.
func (q *queue) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	q.invoker = invoker
}

// Start implements actor.Mailbox.
func (*queue) Start() {}

// UserMessageCount implements actor.Mailbox.
func (q *queue) UserMessageCount() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.waiting) - q.head
}

func (q *queue) put(e envelope) {
	q.mutex.Lock()
	if q.running {
		q.waiting = append(q.waiting, e)
		q.mutex.Unlock()
		return
	}
	q.running = true
	q.mutex.Unlock()
	for turns := 0; turns < maxBorrowed && q.actor.brief(e); turns++ {
		var more bool
		if e, more = q.run(e); !more {
			return
		}
	}
	q.handOff(e)
}

func (q *queue) handOff(first envelope) {
	q.workers.Go(func() {
		for e, more := first, true; more; {
			e, more = q.run(e)
		}
	})
}

// run takes one turn, and returns the next message. Without one the actor is idle.
func (q *queue) run(e envelope) (next envelope, more bool) {
	if e.system {
		q.invoker.InvokeSystemMessage(e.message)
	} else {
		q.invoker.InvokeUserMessage(e.message)
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.running = q.head < len(q.waiting); q.running {
		next = q.waiting[q.head]
		q.waiting[q.head] = envelope{}
		if q.head++; 2*q.head >= len(q.waiting) {
			left := copy(q.waiting, q.waiting[q.head:])
			clear(q.waiting[left:])
			q.waiting, q.head = q.waiting[:left], 0
		}
	}
	return next, q.running
}
