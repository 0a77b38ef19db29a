package actors

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"flashsale/actors/machine"
	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxLookups    = 1024
	lookupTimeout = 2500 * time.Millisecond
)

var (
	errLookupsFull = pb.Refuse(pb.Refusal_busy, "too many unknown sales are being looked up")
	errLookupFails = pb.Refuse(pb.Refusal_busy, "the event log is not answering")
)

// catalog knows how many segments each sale has, which never changes. It remembers only sales that exist, and
// commands pass it before they reach an actor, so an unknown id leaves nothing behind.
type catalog struct {
	log      *eventLog
	mu       sync.RWMutex
	segments map[string]int
	// resets counts the calls of forget.
	resets  int
	flights singleflight.Group
	lookups atomic.Int32
}

func newCatalog(log *eventLog) *catalog {
	return &catalog{log: log, segments: map[string]int{}}
}

func (c *catalog) segmentsOf(sale string) (int, *pb.Refusal) {
	// A read that was already under way may have missed the sale's creation; the one after it cannot.
	for misses := 0; ; misses++ {
		if segments := c.known(sale); segments > 0 {
			return segments, nil
		}
		if misses == 2 || !events.ValidSaleID(sale) {
			return 0, rules.NoSale(sale)
		}
		own, refusal := c.lookUp(sale)
		if refusal != nil {
			return 0, refusal
		}
		if own {
			misses = 1
		}
	}
}

// known is 0 for a sale that has not been looked up.
func (c *catalog) known(sale string) (segments int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.segments[sale]
}

// lookUp reads the sale's first event, or waits for another caller who is doing so.
func (c *catalog) lookUp(sale string) (own bool, refusal *pb.Refusal) {
	_, err, _ := c.flights.Do(sale, func() (any, error) {
		own = true
		defer c.lookups.Add(-1)
		if c.lookups.Add(1) > maxLookups {
			refusal = errLookupsFull
			return nil, refusal
		}
		ctx, cancel := context.WithTimeout(c.log.open, lookupTimeout)
		defer cancel()
		c.mu.RLock()
		resets := c.resets
		c.mu.RUnlock()
		terms, err := machine.ReadOpeningTerms(ctx, c.log.store, sale)
		c.log.notice(err)
		c.remember(sale, terms, resets)
		return nil, err
	})
	switch {
	case errors.Is(err, events.ErrEventsLost):
		refusal = machine.Damaged(err)
	case err != nil && refusal == nil:
		refusal = errLookupFails
	}
	return own, refusal
}

func (c *catalog) remember(sale string, terms *pb.Terms, resets int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if terms != nil && resets == c.resets {
		c.segments[sale] = int(terms.GetSegments())
	}
}

// forget empties the catalog, after the log has gone back in time.
func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.segments)
	c.resets++
}
