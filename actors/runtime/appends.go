package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/events/standing"
)

// gate holds appends back while requests are being delivered together, so that all of them share one commit.
type gate struct {
	mutex sync.Mutex
	// senders counts the calls of Together in progress.
	senders int
	// held have an append to begin, and pending are appends that have begun.
	held    []*host
	pending []events.Append
}

// spareAppends has slices for gate.pending.
var spareAppends = sync.Pool{New: func() any { return new([]events.Append) }}

// Together runs deliver, and only then begins the appends that its requests call for. deliver must not wait for an answer.
// Each call lets go of all that is held, so calls that overlap cannot keep an append waiting for longer than one does.
func (l *Log) Together(deliver func()) {
	g := &l.gate
	g.mutex.Lock()
	g.senders++
	g.mutex.Unlock()
	defer func() {
		l.release(false)
		l.release(true)
	}()
	deliver()
}

// release first has the held actors begin their appends. The last call submits those, and frees any that came since.
func (l *Log) release(last bool) {
	g := &l.gate
	g.mutex.Lock()
	held := g.held
	g.held = nil
	if last {
		g.senders--
	}
	g.mutex.Unlock()
	for _, h := range held {
		h.post(released{})
	}
	if last {
		l.submitPending()
	}
}

// hold reports whether an actor must wait to be released.
func (g *gate) hold(h *host) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.senders > 0 {
		g.held = append(g.held, h)
	}
	return g.senders > 0
}

func (l *Log) append(a events.Append) {
	g := &l.gate
	g.mutex.Lock()
	g.pending = append(g.pending, a)
	alone := g.senders == 0
	g.mutex.Unlock()
	if alone {
		l.submitPending()
	}
}

func (l *Log) submitPending() {
	g, appends := &l.gate, spareAppends.Get().(*[]events.Append)
	defer spareAppends.Put(appends)
	g.mutex.Lock()
	*appends, g.pending = g.pending, (*appends)[:0]
	g.mutex.Unlock()
	defer clear(*appends)
	switch {
	case len(*appends) == 0:
	case l.standing.Moved():
		l.submit(*appends, standing.ErrMoved)
	case l.raised(l.epochs.State().Current):
		l.submit(*appends, nil)
	default:
		later := slices.Clone(*appends)
		l.workers.Go(func() { l.submit(later, l.survive(l.raiseFormat)) })
	}
}

// submit fails the appends instead if err is set.
func (l *Log) submit(appends []events.Append, err error) {
	if err == nil {
		err = l.survive(func() error {
			l.store.Submit(appends)
			return nil
		})
	}
	if err != nil {
		for _, a := range appends {
			a.Done(err)
		}
	}
}

func (l *Log) raised(epoch events.Epoch) bool {
	in := l.raisedIn.Load()
	return in != nil && *in == epoch
}

// raiseFormat comes before the first append to an empty log, and to one that was restored from an older backup.
func (l *Log) raiseFormat() error {
	ctx, cancel := context.WithTimeout(l.open, callTimeout)
	defer cancel()
	epoch := l.epochs.State().Current
	l.raising.Lock()
	defer l.raising.Unlock()
	if l.raised(epoch) {
		return nil
	}
	err := events.RaiseFormat(ctx, l.store)
	if err == nil {
		l.raisedIn.Store(new(epoch))
	}
	return err
}

// appended is the outcome of an append, on its way to the actor.
type appended struct {
	host   *host
	events int
	done   func(error)
	err    error
	// ended keeps a store that has panicked from answering twice.
	ended atomic.Bool
}

func (a *appended) end(err error) {
	if a.ended.Swap(true) {
		return
	}
	if l := a.host.registry.log; err == nil && !l.standing.Leased() {
		// A move may have copied the log without this append, and its target would then sell the same units again.
		l.workers.Go(func() { a.report(l.survive(func() error { return l.standing.Confirm(l.open) })) })
	} else {
		a.report(err)
	}
}

func (a *appended) report(err error) {
	l := a.host.registry.log
	switch a.err = err; {
	case err == nil:
		l.batches.Observe(float64(a.events))
		if l.failure.Load() != nil {
			l.failure.Store(nil)
		}
	case errors.Is(err, events.ErrConflict):
		l.conflicts.Inc()
	case errors.Is(err, events.ErrBadAppend):
		l.logger.Error("the event log rejected an append, so its commands fail", "stream", a.host.stream.String(), "events", a.events, "error", err)
	case errors.Is(err, events.ErrEventsLost):
		l.Notice(err)
	default:
		l.failure.Store(&writeFailure{err, time.Now()})
		l.Notice(err)
	}
	a.host.post(a)
}
