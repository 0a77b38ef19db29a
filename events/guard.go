package events

import (
	"context"
	"errors"

	"github.com/google/uuid"
)

// Ref names an event by its place in a stream and by its id, which tells it from one that took that place after the
// log went back in time.
type Ref struct {
	Stream   Stream
	Revision Revision
	ID       uuid.UUID
}

// Guard is what an append rests on. A promoted standby or a restored backup can lack the end of any stream, and the
// expected revision ties an append to its own stream only.
type Guard struct {
	// Epoch is the history in which the writer read its stream, if known.
	Epoch Epoch
	// After is the id of the event at the expected revision, if known.
	After uuid.UUID
	// Needs are events of other streams.
	Needs []Ref
}

// GuardedStore is a Store that checks a Guard in the same transaction as the append.
type GuardedStore interface {
	Store
	// AppendGuarded is Append. It also fails with ErrConflict if the guard does not hold.
	AppendGuarded(ctx context.Context, stream Stream, expected Revision, batch []Event, guard Guard) error
	// HeadEvent is Head, with the id of that event.
	HeadEvent(ctx context.Context, stream Stream) (Ref, error)
	// Epochs is the same for the store's whole life.
	Epochs() *Epochs
}

// AppendGuarded appends under a guard on any store. One that is no GuardedStore has the guard's Needs read just
// before, unless it is embedded: that log cannot go back while its process runs.
func AppendGuarded(ctx context.Context, store Store, stream Stream, expected Revision, batch []Event, guard Guard) error {
	if guarded, ok := store.(GuardedStore); ok {
		return guarded.AppendGuarded(ctx, stream, expected, batch, guard)
	}
	if store.Shared() {
		for _, need := range guard.Needs {
			if err := requireEvent(ctx, store, need); err != nil {
				return err
			}
		}
	}
	return store.Append(ctx, stream, expected, batch)
}

func requireEvent(ctx context.Context, store StreamReader, ref Ref) error {
	verdict := ErrConflict
	err := store.ReadStream(ctx, ref.Stream, ref.Revision, func(page []Recorded) error {
		if page[0].ID == ref.ID {
			verdict = nil
		}
		return errReachedEnd
	})
	if err != nil && !errors.Is(err, errReachedEnd) {
		return err
	}
	return verdict
}

// HeadEvent is a stream's last event on any store. Its ID is zero where the store does not tell it.
func HeadEvent(ctx context.Context, store Store, stream Stream) (Ref, error) {
	if guarded, ok := store.(GuardedStore); ok {
		return guarded.HeadEvent(ctx, stream)
	}
	head, err := store.Head(ctx, stream)
	return Ref{Stream: stream, Revision: head}, err
}

// EpochsOf is what a store knows of its epochs. For one that has none, it stays empty.
func EpochsOf(store Store) *Epochs {
	if guarded, ok := store.(GuardedStore); ok {
		return guarded.Epochs()
	}
	return new(Epochs)
}
