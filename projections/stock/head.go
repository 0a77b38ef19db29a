package stock

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"flashsale/events"
)

const (
	headReadsPerSecond = 500
	headReadBurst      = 50
	headReadTimeout    = 3 * time.Second
)

// head reads the log's last position for any number of callers at a bounded rate.
// Each gets the result of a read that began after it asked.
type head struct {
	store events.Store
	// wanted has a token while next has callers.
	wanted chan struct{}
	// failing is whether the latest read failed, and answered when one last did not.
	failing  atomic.Bool
	answered moment

	mu   sync.Mutex
	next *headRead
}

type headRead struct {
	done     chan struct{}
	position events.Position
	err      error
}

func (h *head) read(ctx context.Context) (events.Position, error) {
	h.mu.Lock()
	if h.next == nil {
		h.next = &headRead{done: make(chan struct{})}
		h.wanted <- struct{}{}
	}
	read := h.next
	h.mu.Unlock()
	select {
	case <-read.done:
		return read.position, read.err
	case <-ctx.Done():
		return events.Position{}, ctx.Err()
	}
}

func (h *head) serve(ctx context.Context) {
	limiter := rate.NewLimiter(headReadsPerSecond, headReadBurst)
	for limiter.Wait(ctx) == nil {
		select {
		case <-h.wanted:
		case <-ctx.Done():
			return
		}
		h.mu.Lock()
		read := h.next
		h.next = nil
		h.mu.Unlock()

		bounded, cancel := context.WithTimeout(ctx, headReadTimeout)
		read.position, read.err = h.store.Last(bounded)
		cancel()
		if h.failing.Store(read.err != nil); read.err == nil {
			h.answered.set(time.Now())
		}
		close(read.done)
	}
}
