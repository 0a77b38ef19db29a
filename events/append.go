package events

import (
	"context"
	"time"

	"github.com/go-faster/jx"
	"github.com/google/uuid"

	"flashsale/events/internal/jsonform"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// AppendTimeout is about the longest that a store leaves an append unanswered.
const AppendTimeout = 5 * time.Second

// Append is a batch on its way into a stream. A store adds all of it or nothing, if the stream's last revision is
// Expected and the guard holds.
type Append struct {
	Stream   Stream
	Expected Revision
	Events   []Event
	Guard    Guard
	// Done is called exactly once, on any goroutine, and possibly before Submit returns. It must not block, and may
	// submit more.
	//
	// Without an error the batch is durable. After any error but ErrConflict and ErrBadAppend the outcome is unknown, and
	// the batch may still land later. Sending the identical batch again settles it: that succeeds if the batch is in
	// the stream, whatever followed it.
	Done func(error)
}

// Submitter is the part of a Store that appends.
type Submitter interface {
	// Submit begins appends, and does not block. Those of one call share a commit or a message where they can. The
	// caller may use the slice again, but not the events.
	Submit(appends []Append)
}

// Commit submits one append, and waits for its outcome or for the end of ctx.
func Commit(ctx context.Context, store Submitter, stream Stream, expected Revision, batch []Event, guard Guard) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	store.Submit([]Append{{Stream: stream, Expected: expected, Events: batch, Guard: guard, Done: func(err error) { done <- err }}})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// MaxAppendBytes bounds the sum of SizeBound over one append. It is EventStoreDB's default limit.
const MaxAppendBytes = 1 << 20

// SizeBound is at least the size of e in any store: JSON spends up to six bytes on one byte of text.
func SizeBound(e Event) int {
	const namesAndMetadata, worstEscape = 384, 6
	size := e.Payload.SizeVT()
	if listsItems(e.Payload) && e.OriginalJSON == nil {
		// The estimate is too low for many small items, and would keep many large ones out of an append.
		return namesAndMetadata + max(size, jsonSize(e.Payload))
	}
	return namesAndMetadata + worstEscape*size + 2*len(e.OriginalJSON)
}

func jsonSize(payload Payload) int {
	w := jx.GetWriter()
	defer jx.PutWriter(w)
	jsonform.Write(w, payload)
	return len(w.Buf)
}

// listsItems reports whether an event has more entries than a cart.
func listsItems(payload Payload) bool {
	switch event := payload.(type) {
	case interface{ GetLines() []*pb.Line }:
		return len(event.GetLines()) > domain.MaxCartLines
	case interface{ GetTerms() *pb.Terms }:
		return len(event.GetTerms().GetItems()) > 0 || len(event.GetTerms().GetLimits()) > 0
	case *pb.ItemsListed, *pb.ItemsChanged:
		return true
	case *pb.RefusalsCounted:
		return len(event.GetItemRefusals()) > domain.MaxCartLines
	default:
		return false
	}
}

// CheckAppend fails with ErrBadAppend unless every store takes batch as one append.
func CheckAppend(batch []Event) error {
	size := 0
	for _, e := range batch {
		size += SizeBound(e)
	}
	if size == 0 || size > MaxAppendBytes {
		return ErrBadAppend
	}
	return nil
}

// Ref names an event by its revision and by its id. The id tells it from an event that took the same revision after
// the log went back in time.
type Ref struct {
	Stream   Stream
	Revision Revision
	ID       uuid.UUID
}

// Guard lists what must be in the log for an append to succeed.
//
// A promoted standby or a restored backup can lack the end of any stream, and the
// expected revision ties an append to its own stream only. An embedded store checks no guard, since its log cannot go
// back while its process runs.
type Guard struct {
	// Epoch is the history in which the writer read its stream, if known.
	Epoch Epoch
	// After is the id of the event at the expected revision, if known.
	After uuid.UUID
	// Needs are events of other streams.
	Needs []Ref
}
