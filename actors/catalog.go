package actors

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"flashsale/actors/lists"
	"flashsale/actors/machine"
	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/cache"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxLookups    = 1024
	lookupTimeout = 2500 * time.Millisecond
	// catalogSales is how many of the latest sales in use the catalog remembers, at least.
	catalogSales = 1 << 15
	// catalogOpenings is of how many it remembers the terms too, which can be large. Without them a segment reads its sale.
	catalogOpenings = 1 << 12
	// catalogItems is the most items of a sale whose terms it remembers.
	catalogItems = 256
	// longSale is the number of events from which a sale's last is read by itself.
	longSale = 256
	// purged takes the place of a sale's number of segments.
	purged = -1
)

var (
	errLookupsFull = pb.Refuse(pb.Refusal_busy, "too many unknown sales are being looked up")
	errLookupFails = pb.Refuse(pb.Refusal_busy, "the event log is not answering")
)

// catalog knows how each sale was opened, or that it has been purged. It remembers only sales that have
// existed, and commands pass it before they reach an actor, so an unknown id leaves nothing behind.
type catalog struct {
	store  events.Store
	notice func(error)
	// sales is replaced whole when the log goes back in time, so that a read from before cannot fill it.
	sales atomic.Pointer[knownSales]

	flights singleflight.Group
	lookups atomic.Int32
}

type knownSales struct {
	segments *cache.Cache[string, int]
	openings *cache.Cache[string, lists.Opening]
}

func newCatalog(store events.Store, notice func(error)) *catalog {
	c := &catalog{store: store, notice: notice}
	c.forget()
	return c
}

func (c *catalog) segmentsOf(sale string) (int, *pb.Refusal) {
	// A read that was already under way may have missed the sale's creation; the one after it cannot.
	for misses := 0; ; {
		switch segments := c.known(sale); segments {
		case 0:
		case purged:
			return 0, domain.ErrGone
		default:
			return segments, nil
		}
		if misses == 2 || !domain.ValidSaleID(sale) {
			return 0, rules.NoSale(sale)
		}
		switch missing, own, refusal := c.lookUp(sale); {
		case refusal != nil:
			return 0, refusal
		case missing && own:
			misses = 2
		case missing:
			misses++
		}
	}
}

// known is 0 for a sale that has not been looked up.
func (c *catalog) known(sale string) int {
	segments, _ := c.sales.Load().segments.Get(sale)
	return segments
}

// opening is a machine.Openings.
func (c *catalog) opening(sale string) (opening lists.Opening) {
	if c.known(sale) > 0 {
		opening, _ = c.sales.Load().openings.Get(sale)
	}
	return opening
}

// lookUp reads the sale's creation and its last event, or waits for another caller who is doing so. A read during
// which the log went back in time shows nothing: it neither fills the catalog nor finds the sale missing.
func (c *catalog) lookUp(sale string) (missing, own bool, refusal *pb.Refusal) {
	result, err, _ := c.flights.Do(sale, func() (any, error) {
		own = true
		defer c.lookups.Add(-1)
		if c.lookups.Add(1) > maxLookups {
			refusal = errLookupsFull
			return nil, refusal
		}
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		known := c.sales.Load()
		opening, err := c.read(ctx, sale)
		c.notice(err)
		switch {
		case errors.Is(err, events.ErrPurged):
			known.notePurged(sale)
			return nil, nil
		case err == nil && opening.List != nil:
			known.add(sale, opening)
		}
		return opening.Segments() == 0 && known == c.sales.Load(), err
	})
	missing, _ = result.(bool)
	switch {
	case errors.Is(err, events.ErrEventsLost):
		refusal = machine.Damaged(err)
	case err != nil && refusal == nil:
		refusal = errLookupFails
	}
	return missing, own, refusal
}

// read fails with events.ErrPurged for a sale that ends with its purge. A sale that has just opened takes one read.
func (c *catalog) read(ctx context.Context, sale string) (lists.Opening, error) {
	var fold lists.Fold
	for page, err := range c.store.ReadStream(ctx, events.SaleStream(sale), 0) {
		for i := 0; err == nil && i < len(page) && fold.Opening.List == nil; i++ {
			err = fold.Take(&page[i])
		}
		if err != nil {
			return lists.Opening{}, err
		}
		last := &page[len(page)-1]
		_, gone := events.PurgeOf(last)
		long := last.Revision+1 >= longSale && fold.Opening.List != nil
		if long && !gone {
			_, gone, err = events.ReadPurge(ctx, c.store, sale)
		}
		if gone {
			return lists.Opening{}, events.ErrPurged
		}
		if long {
			return fold.Opening, err
		}
	}
	return fold.Opening, nil
}

func (c *catalog) notePurged(sale string) {
	c.sales.Load().notePurged(sale)
}

func (k *knownSales) notePurged(sale string) {
	k.segments.Update(sale, func(int, bool) int { return purged })
}

func (k *knownSales) add(sale string, opening lists.Opening) {
	if len(opening.List.Terms().GetItems()) <= catalogItems {
		k.openings.Update(sale, func(lists.Opening, bool) lists.Opening { return opening })
	}
	// The news of a purge may have overtaken the read.
	k.segments.Update(sale, func(earlier int, _ bool) int { return cmp.Or(min(earlier, 0), opening.Segments()) })
}

// forget empties the catalog, after the log has gone back in time.
func (c *catalog) forget() {
	c.sales.Store(&knownSales{cache.New[string, int](catalogSales), cache.New[string, lists.Opening](catalogOpenings)})
}
