package runtime

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/background"
	pb "flashsale/proto/flashsale/v1"
)

// host is machine.Host in a running node. Whatever may block runs beside the actor, and reports to its mailbox.
type host struct {
	*mailbox
	freed   *atomic.Uint64
	wake    turn
	alarm   *time.Timer
	alarmAt time.Time
	// held is set while the actor waits at the log's gate, and releasing during the turn that ends the wait.
	held, releasing bool
	// epoch is the history in which the machine last loaded its stream.
	epoch events.Epoch
	// active ends with the activation. Appends outlive it, since ending one early would settle nothing.
	active     context.Context
	deactivate context.CancelFunc
}

func (h *host) open(r *mailbox, wake turn) {
	h.mailbox, h.freed, h.wake = r, r.registry.freedOf(r.stream.Sale), wake
	h.active, h.deactivate = context.WithCancel(r.registry.log.open)
}

func (*host) Now() time.Time { return time.Now() }

// Random is ChaCha8 seeded by the system, so reservation ids cannot be guessed.
func (*host) Random() uint64 { return rand.Uint64() }

func (h *host) Load(read func(context.Context, events.StreamReader) error, done func(error)) {
	h.registry.log.workers.Go(func() {
		epoch, err := h.registry.log.load(h.active, read)
		h.post(turn(func() {
			h.epoch = epoch
			done(err)
		}))
	})
}

func (h *host) Read(read func(context.Context, events.StreamReader) error, done func(error)) {
	h.registry.log.workers.Go(func() {
		_, err := h.registry.log.load(h.active, read)
		h.post(turn(func() { done(err) }))
	})
}

func (h *host) Compute(job func(step func()), done func()) {
	go func() {
		err := h.registry.log.survive(func() error {
			background.Run(job)
			return nil
		})
		h.post(turn(func() {
			if err != nil {
				panic(err) // Like any other bug, it ends the activation.
			}
			done()
		}))
	}()
}

func (h *host) Gathering() bool {
	if !h.held && !h.releasing {
		h.held = h.registry.log.gate.hold(h)
	}
	return h.held
}

func (h *host) Append(expected events.Revision, batch []events.Event, guard events.Guard, done func(error)) {
	guard.Epoch = h.epoch
	outcome := &appended{host: h, events: len(batch), done: done}
	h.registry.log.append(events.Append{Stream: h.stream, Expected: expected, Events: batch, Guard: guard, Done: outcome.end})
}

func (h *host) Head(done func(events.Ref, error)) {
	h.registry.log.workers.Go(func() {
		head, err := h.registry.log.head(h.stream)
		h.post(turn(func() { done(head, err) }))
	})
}

func (h *host) KeepSeed(candidate []byte, done func([]byte, error)) {
	h.registry.log.workers.Go(func() {
		seed, err := h.registry.log.keepSeed(h.stream.Sale, candidate)
		h.post(turn(func() { done(seed, err) }))
	})
}

func (h *host) Call(actor events.Stream, request *pb.Request, done func(*pb.Reply)) {
	h.registry.send(actor, request, func(reply *pb.Reply) {
		h.post(turn(func() { done(reply) }))
	})
}

func (h *host) NoteFreed() { h.freed.Add(1) }

func (h *host) TimesFreed() uint64 {
	if h.registry.rivals.Load() && !h.registry.log.store.Shared() {
		h.NoteFreed() // After a panic, a release may land that no machine knows of.
	}
	return h.freed.Load()
}

func (h *host) Recovering() bool { return h.registry.log.standing.Recovering() }

func (h *host) Alarm(at time.Time) {
	h.alarmAt = at
	if h.alarm == nil {
		h.alarm = time.AfterFunc(time.Until(at), func() { h.post(h.wake) })
	} else {
		h.alarm.Reset(time.Until(at))
	}
}

func (h *host) alarmWithin(span time.Duration) bool {
	left := time.Until(h.alarmAt)
	return left > 0 && left < span
}

func (h *host) close() {
	h.deactivate()
	if h.alarm != nil {
		h.alarm.Stop()
	}
}
