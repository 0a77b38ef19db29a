package events

import (
	"context"
	"errors"
	"iter"
)

// The errors that callers act on. Any other error of a store is transient.
var (
	// ErrConflict means that the stream was not at the expected revision, and that the batch is not in it.
	ErrConflict = errors.New("the stream is not at the expected revision")
	// ErrBadAppend means that the batch was not written and never will be: it was empty or above MaxAppendBytes, or
	// the server rejected it as malformed.
	ErrBadAppend = errors.New("the append is empty or too large")
	// ErrForeignPosition means that this log has no such event at that position: it is another log's, or this one
	// was wiped or restored.
	ErrForeignPosition = errors.New("the position is not one of this log")
	// ErrUnreadable means that the log holds something that this release cannot read. Nothing may skip it.
	ErrUnreadable = errors.New("the event log cannot be read")
	// ErrEventsLost means that one stream has been deleted, truncated or hidden behind the engine's back. Its sale
	// cannot go on, and the others can. The error that wraps it names the stream.
	ErrEventsLost = errors.New("the stream has lost events")
)

// Pages is a read: pages of events, none of them empty, and then at most one error. Pages say nothing about where
// appends begin or end. A page is valid only until the next one and must not be changed; the events in it may be kept.
// The loop's body may block, and may call the store. Leaving the loop releases all that the read holds.
type Pages = iter.Seq2[[]Recorded, error]

// StreamReader is the part of a Store that reads one stream.
type StreamReader interface {
	// ReadStream reads a stream's events from a revision on, up to at least its head when the read began.
	ReadStream(ctx context.Context, stream Stream, from Revision) Pages
}

// Store is an event log. It is safe for concurrent use. Package storetest checks this contract.
type Store interface {
	Submitter

	// Head is the stream's last event, or has the revision NoStream. It counts every append that succeeded before
	// the call. An embedded store leaves out the event's id.
	Head(ctx context.Context, stream Stream) (Ref, error)

	StreamReader

	// ReadPage returns up to limit consecutive events from a revision on, and none only past the stream's end. It
	// costs only what it returns.
	ReadPage(ctx context.Context, stream Stream, from Revision, limit int) ([]Recorded, error)

	// Last is the position of the log's last event, or zero. It counts every append that succeeded before the call.
	Last(ctx context.Context) (Position, error)

	// Follow reads every event after a position, in the log's order and once each, and then waits for more.
	// An append that succeeded before another began comes first. It ends only with an error.
	Follow(ctx context.Context, after Position) Pages

	// RemoveSales takes one short step in removing the events of the first purge's sale, and of as many of the others
	// as the step has room for. It returns the purges for which it found nothing left to do. It is safe to repeat, also
	// after a crash and from two processes. An error is always about the first purge, and is ErrConflict if one of its
	// segments has an event after it.
	//
	// A sale's own stream goes first, and from then on begins with the SalePurged, whatever revision a read asks for
	// below it. The segments' streams lose no event before. A read of one of those brings nothing, or fails with
	// ErrPurged. Follow passes over removed events, also when it starts at one, though a store may go on bringing
	// them for a time.
	RemoveSales(ctx context.Context, purges ...Purge) (done []Purge, err error)

	// Import adds another log's events in order, and returns this log's new end. Each run is consecutive events of one
	// stream, and a valid append. It fails with ErrConflict unless each run continues its stream. A store with
	// transactions adds all runs or none, and also fails with ErrConflict unless it ends at after.
	Import(ctx context.Context, after Position, runs [][]Recorded) (Position, error)

	// ImportPurge is Import for a SalePurged. The event keeps its revision, whatever of its stream this log lacks.
	ImportPurge(ctx context.Context, after Position, e Recorded) (Position, error)

	// ReadCheckpoint counts every write that succeeded before the call.
	ReadCheckpoint(ctx context.Context, name string) (Checkpoint, error)

	// WriteCheckpoint replaces the value if the stored one has c's Version, and returns the new version once that is
	// durable. Otherwise it fails with ErrConflict. After any other error the outcome is unknown. An empty
	// value also removes the earlier ones from a store that keeps those.
	WriteCheckpoint(ctx context.Context, c Checkpoint) (version int64, err error)

	// CheckpointNames lists those that have been written and begin with prefix, sorted.
	CheckpointNames(ctx context.Context, prefix string) ([]string, error)

	// Size is the bytes that the log takes, with the space in it that is free to be used again. It fails with
	// errors.ErrUnsupported where the server does not tell.
	Size(ctx context.Context) (int64, error)

	// Epochs is what this process knows of the log's histories. It stays empty where the server tells none apart.
	Epochs() *Epochs

	// Shared reports whether other processes may write to this log.
	Shared() bool

	Close() error
}
