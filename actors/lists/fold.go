// Package lists reads a sale's list of items from the log, for the segments and for the node's catalog.
package lists

import (
	"fmt"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Opening is how a sale was created, which its segments start from. Without a List there is no such sale.
type Opening struct {
	// Last is the event that made the list whole.
	Last events.Ref
	List *rules.List
}

// Segments is 0 if there is no such sale.
func (o Opening) Segments() int {
	if o.List == nil {
		return 0
	}
	return int(o.List.Terms().GetSegments())
}

// Fold is a sale's terms, as far as its stream has been read.
type Fold struct {
	listing domain.Listing
	// last is the last event that it has taken.
	last events.Ref
	// Opening is zero until the sale's list is whole.
	Opening Opening
}

// Take applies the next event of the sale's stream. It fails with events.ErrPurged for the sale's purge.
func (f *Fold) Take(e *events.Recorded) error {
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
