package machine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// TermsFold is a sale's terms, as far as its stream has been read.
type TermsFold struct {
	listing domain.Listing
	// last is the last event that it has taken.
	last events.Ref
	// Opening is zero until the sale's list is whole.
	Opening Opening
}

// Take applies the next event of the sale's stream. It fails with events.ErrPurged for the sale's purge.
func (f *TermsFold) Take(e *events.Recorded) error {
	if _, purged := e.Payload.(*pb.SalePurged); purged {
		return events.ErrPurged
	}
	if _, err := f.listing.Apply(e.Payload); err != nil {
		return fmt.Errorf("%w: event %s of %s: %w", events.ErrUnreadable, e.ID, e.Stream, err)
	}
	f.last = events.Ref{Stream: e.Stream, Revision: e.Revision, ID: e.ID}
	if f.Opening.List == nil && f.listing.Whole() {
		f.Opening = Opening{Last: f.last, List: rules.NewList(f.listing)}
	}
	return nil
}

// SharedTerms is a node's one copy of a sale's list, for all of that sale's segments. It is safe for concurrent use.
//
// The log may have lost or purged what the copy was read from. So every answer rests on a read that began after the question,
// which starts at the copy's last event. All who asked before a read began share it.
type SharedTerms struct {
	// reads numbers the reads as they begin.
	reads atomic.Uint64
	// lock guards the rest. It is a channel, so that a caller can give up.
	lock chan struct{}
	// confirmedBy is the last read that succeeded, and endedBy the last that also reached the stream's end.
	confirmedBy, endedBy uint64
	fold                 TermsFold
	// newest is the list that was last handed out.
	newest *rules.List
}

// NewSharedTerms reads nothing until a segment asks.
func NewSharedTerms() *SharedTerms {
	return &SharedTerms{lock: make(chan struct{}, 1)}
}

// termsRead is what a segment gets of SharedTerms.
type termsRead struct {
	opening Opening
	// newest is set if the read went to the stream's end. An append that relies on it needs the event last.
	newest *rules.List
	last   events.Ref
}

var errOtherHistory = errors.New("the log no longer has the event at which the last read ended")

func (t *SharedTerms) read(ctx context.Context, log events.StreamReader, sale string, toEnd bool) (termsRead, error) {
	asked := t.reads.Load()
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return termsRead{}, ctx.Err()
	}
	if t.confirmedBy <= asked || toEnd && t.endedBy <= asked {
		number := t.reads.Add(1)
		err := t.readOn(ctx, log, sale, toEnd)
		if errors.Is(err, errOtherHistory) {
			t.fold, t.newest, t.confirmedBy, t.endedBy = TermsFold{}, nil, 0, 0
			err = t.readOn(ctx, log, sale, toEnd)
		}
		if err != nil {
			return termsRead{}, err
		}
		if t.confirmedBy = number; toEnd {
			t.endedBy = number
		}
	}
	read := termsRead{opening: t.fold.Opening, last: t.fold.last}
	if toEnd && t.fold.listing.Whole() {
		if t.newest == nil || t.newest.Version() != t.fold.listing.Version {
			t.newest = rules.NewList(t.fold.listing)
		}
		read.newest = t.newest
	}
	return read, nil
}

// readOn stops once the sale's list is whole, unless toEnd is set.
func (t *SharedTerms) readOn(ctx context.Context, log events.StreamReader, sale string, toEnd bool) error {
	last := t.fold.last
	confirmed := last == events.Ref{}
	for page, err := range log.ReadStream(ctx, events.SaleStream(sale), last.Revision) {
		if err != nil {
			return err
		}
		for i := range page {
			switch {
			case confirmed:
				if err := t.fold.Take(&page[i]); err != nil {
					return err
				}
			case page[i].ID != last.ID:
				return errOtherHistory
			}
			if confirmed = true; !toEnd && t.fold.Opening.List != nil {
				return nil
			}
		}
	}
	if !confirmed {
		return errOtherHistory
	}
	return nil
}
