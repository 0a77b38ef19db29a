package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// ErrPurged ends the read of a stream whose events a purge has removed meanwhile.
var ErrPurged = errors.New("the sale has been purged")

// RemovalBatch is how many purges are worth giving to one call of Store.RemoveSales.
const RemovalBatch = 128

// Purge is a SalePurged event, and where the log has it.
type Purge struct {
	Sale     string
	Segments int
	Revision Revision
	Position Position
}

// PurgeOf reports whether an event is a SalePurged.
func PurgeOf(e *Recorded) (Purge, bool) {
	purged, ok := e.Payload.(*pb.SalePurged)
	return Purge{Sale: e.Stream.Sale, Segments: int(purged.GetSegments()), Revision: e.Revision, Position: e.Position}, ok
}

// Streams are the sale's own, and then its segments'.
func (p Purge) Streams() []Stream {
	return StreamsOf(p.Sale, p.Segments)
}

// HeadReader is the part of a Store that finds the last event of a stream.
type HeadReader interface {
	StreamReader
	Head(ctx context.Context, stream Stream) (Ref, error)
}

// ReadPurge returns the last event of a sale's stream, if that is a SalePurged.
func ReadPurge(ctx context.Context, store HeadReader, sale string) (purge Purge, found bool, err error) {
	last, err := readLast(ctx, store, SaleStream(sale))
	purge, found = PurgeOf(&last)
	return purge, found, err
}

// readLast returns the zero event for an empty stream.
func readLast(ctx context.Context, store HeadReader, stream Stream) (last Recorded, err error) {
	head, err := store.Head(ctx, stream)
	if err != nil || head.Revision == NoStream {
		return Recorded{}, err
	}
	for page, err := range store.ReadStream(ctx, stream, head.Revision) {
		if err != nil {
			return Recorded{}, err
		}
		last = page[len(page)-1]
	}
	return last, nil
}

// CheckPurge fails with ErrConflict if a purge has been logged again, and with ErrForeignPosition if it is not in the log.
func CheckPurge(ctx context.Context, store HeadReader, purge Purge) error {
	switch logged, found, err := ReadPurge(ctx, store, purge.Sale); {
	case err != nil, found && logged == purge:
		return err
	case found && logged.Revision > purge.Revision:
		return ErrConflict
	}
	return fmt.Errorf("%w: the purge of %s", ErrForeignPosition, purge.Sale)
}

// RepeatPurge logs a sale's purge again, so that it follows what a segment appended late. It does nothing if that has
// been done. The repeat is the only event that stays, so it must say who purged the sale.
func RepeatPurge(ctx context.Context, store Store, purge Purge) error {
	last, err := readLast(ctx, store, SaleStream(purge.Sale))
	if _, purged := PurgeOf(&last); !purged {
		return err
	}
	again := New(last.Payload, time.Now())
	if err := Commit(ctx, store, SaleStream(purge.Sale), purge.Revision, []Event{again}, Guard{}); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// Removed reports whether a sale's streams have nothing but its purge.
func Removed(ctx context.Context, store Store, purge Purge) (bool, error) {
	first, _, err := ReadFirst(ctx, store, SaleStream(purge.Sale))
	if err != nil || first.Revision < purge.Revision {
		return false, err
	}
	for segment := range purge.Segments {
		if head, err := store.Head(ctx, SegmentStream(purge.Sale, segment)); err != nil || head.Revision != NoStream {
			return false, err
		}
	}
	return true, nil
}

// RemoveAll carries out purges, with no rest between the steps.
func RemoveAll(ctx context.Context, store Store, purges ...Purge) error {
	for _, purge := range purges {
		if err := EraseSeed(ctx, store, purge.Sale); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(slices.Clone(purges), RemovalBatch) {
		for len(batch) > 0 {
			done, err := store.RemoveSales(ctx, batch...)
			if err != nil {
				return err
			}
			batch = Without(batch, done)
		}
	}
	return nil
}

// Without deletes the purges that are done from a batch, in place.
func Without(batch, done []Purge) []Purge {
	return slices.DeleteFunc(batch, func(p Purge) bool { return slices.Contains(done, p) })
}
