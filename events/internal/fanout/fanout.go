// Package fanout lets the followers of a log share subscriptions, where each costs the server and the node as much as
// the appends do.
package fanout

import (
	"context"
	"slices"
	"sync"
	"time"

	"flashsale/events"
)

const (
	// keptEvents bounds the memory of all subscriptions together. A follower that is further behind subscribes for itself.
	keptEvents = 48 << 10
	// keptFor is how long events wait for followers that are slower, or that start a moment later.
	keptFor = 3 * time.Second
	// joinedEvents bounds a page that is made of several.
	joinedEvents = 2048
)

// Source is the Follow of a store, with a subscription of its own for each call.
type Source func(ctx context.Context, after events.Position, visit events.Visitor) error

// Hub is safe for concurrent use.
type Hub struct {
	source Source
	life   context.Context

	mu sync.Mutex
	// subscriptions has those that have not ended, oldest first.
	subscriptions []*subscription
}

// New is a Hub whose subscriptions end with life.
func New(life context.Context, source Source) *Hub {
	return &Hub{source: source, life: life}
}

// Follow is the store's. It does not check the position against the log, if a subscription has just brought it.
func (h *Hub) Follow(ctx context.Context, after events.Position, visit events.Visitor) error {
	f := follower{hub: h}
	defer f.leave()
	for ctx.Err() == nil {
		page, changed, err := f.next(after)
		switch {
		case len(page) > 0:
			if err := visit(page); err != nil {
				return err
			}
			after = page[len(page)-1].Position
		case err != nil:
			return err
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

// follower is one call of Follow.
type follower struct {
	hub *Hub
	// from is nil before its first page.
	from   *subscription
	joined []events.Recorded
}

// next takes from the oldest subscription that has the position, so followers that meet end up on one.
func (f *follower) next(after events.Position) (page []events.Recorded, changed <-chan struct{}, err error) {
	h := f.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trim()
	serves := func(s *subscription) bool { return s.has(after) && (s == f.from || !s.stalled()) }
	switch i := slices.IndexFunc(h.subscriptions, serves); {
	case f.from != nil && f.from.err != nil && f.from.has(after):
	case i >= 0:
		f.moveTo(h.subscriptions[i])
	default:
		f.moveTo(h.subscribe(after))
	}
	return f.from.take(after, &f.joined), f.from.changed, f.from.err
}

func (f *follower) moveTo(next *subscription) {
	last := f.from
	if last == next {
		return
	}
	if f.from = next; next != nil {
		next.followers++
	}
	if last == nil {
		return
	}
	if last.followers--; last.followers == 0 {
		f.hub.end(last, context.Canceled)
	}
}

func (f *follower) leave() {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	f.moveTo(nil)
}

func (h *Hub) subscribe(after events.Position) *subscription {
	ctx, cancel := context.WithCancel(h.life)
	s := &subscription{end: after, cancel: cancel, changed: make(chan struct{}), taken: make(chan struct{}, 1)}
	h.subscriptions = append(h.subscriptions, s)
	go func() {
		// It goes at the pace of its fastest follower.
		err := h.source(ctx, after, func(page []events.Recorded) error {
			page = slices.Clone(page)
			h.mu.Lock()
			s.add(page)
			h.mu.Unlock()
			select {
			case <-s.taken:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		h.mu.Lock()
		defer h.mu.Unlock()
		h.end(s, err)
	}()
	return s
}

func (h *Hub) end(s *subscription, cause error) {
	if s.err == nil {
		h.subscriptions = slices.DeleteFunc(h.subscriptions, func(other *subscription) bool { return other == s })
		s.err = cause
		s.cancel()
		s.announce()
	}
}

// trim drops the pages that are old, and then those of whichever subscription keeps the most.
func (h *Hub) trim() {
	kept, old := 0, time.Now().Add(-keptFor)
	for _, s := range h.subscriptions {
		for s.droppable() > 0 && s.pages[0].arrived.Before(old) {
			s.dropPage()
		}
		kept += s.droppable()
	}
	for kept > keptEvents {
		kept -= slices.MaxFunc(h.subscriptions, func(a, b *subscription) int { return a.droppable() - b.droppable() }).dropPage()
	}
}
