package lists

import (
	"context"
	"errors"
	"sync/atomic"

	"flashsale/actors/rules"
	"flashsale/events"
)

// Copy is a node's one copy of a sale's list, for all of that sale's segments. It is safe for concurrent use.
//
// The log may have lost or purged what the copy was read from. So every answer rests on a read that began after the question,
// which starts at the copy's last event. All who asked before a read began share it.
type Copy struct {
	// Clock is here because the same segments share it.
	Clock QueueClock

	// reads numbers the reads as they begin.
	reads atomic.Uint64
	// lock guards the rest. It is a channel, so that a caller can give up.
	lock chan struct{}
	// confirmedBy is the last read that succeeded, and endedBy the last that also reached the stream's end.
	confirmedBy, endedBy uint64
	fold                 Fold
	// newest is the list that was last handed out.
	newest *rules.List
}

// NewCopy reads nothing until a segment asks.
func NewCopy() *Copy {
	return &Copy{lock: make(chan struct{}, 1)}
}

// Reading is what a segment gets of a Copy.
type Reading struct {
	Opening Opening
	// Newest is set if the read went to the stream's end. An append that relies on it needs the event Last.
	Newest *rules.List
	Last   events.Ref
}

var errOtherHistory = errors.New("the log no longer has the event at which the last read ended")

// Read confirms the copy against the log. With toEnd, it also brings it up to date.
func (c *Copy) Read(ctx context.Context, log events.StreamReader, sale string, toEnd bool) (Reading, error) {
	asked := c.reads.Load()
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return Reading{}, ctx.Err()
	}
	if c.confirmedBy <= asked || toEnd && c.endedBy <= asked {
		number := c.reads.Add(1)
		err := c.readOn(ctx, log, sale, toEnd)
		if errors.Is(err, errOtherHistory) {
			c.fold, c.newest, c.confirmedBy, c.endedBy = Fold{}, nil, 0, 0
			err = c.readOn(ctx, log, sale, toEnd)
		}
		if err != nil {
			return Reading{}, err
		}
		if c.confirmedBy = number; toEnd {
			c.endedBy = number
		}
	}
	read := Reading{Opening: c.fold.Opening, Last: c.fold.last}
	if toEnd && c.fold.listing.Whole() {
		if c.newest == nil || c.newest.Version() != c.fold.listing.Version {
			c.newest = rules.NewList(c.fold.listing)
		}
		read.Newest = c.newest
	}
	return read, nil
}

// readOn stops once the sale's list is whole, unless toEnd is set.
func (c *Copy) readOn(ctx context.Context, log events.StreamReader, sale string, toEnd bool) error {
	last := c.fold.last
	confirmed := last == events.Ref{}
	for page, err := range log.ReadStream(ctx, events.SaleStream(sale), last.Revision) {
		if err != nil {
			return err
		}
		for i := range page {
			switch {
			case confirmed:
				if err := c.fold.Take(&page[i]); err != nil {
					return err
				}
			case page[i].ID != last.ID:
				return errOtherHistory
			}
			if confirmed = true; !toEnd && c.fold.Opening.List != nil {
				return nil
			}
		}
	}
	if !confirmed {
		return errOtherHistory
	}
	return nil
}
