// Package machine runs the rules as actors do: it loads a stream, commits in groups, waits for stock in rounds, and
// answers only what is durable. It does no I/O and reads no clock but through a Host, so the very same code runs in
// a node and in the simulator.
package machine

import (
	"context"
	"errors"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Host is a machine's world. No method blocks. Each done runs later and at most once, never at the same time as
// anything else of the same machine.
type Host interface {
	Now() time.Time
	// Random must be unforeseeable, since it makes seeds.
	Random() uint64

	// Load runs read, which touches nothing that the machine uses until done.
	Load(read func(context.Context, events.StreamReader) error, done func(error))
	// Read is Load for a machine that has been loaded, and that goes on meanwhile. Its appends keep their epoch.
	Read(read func(context.Context, events.StreamReader) error, done func(error))
	// Compute runs a long job beside the actor, and slows it down as other work needs. The job calls step every few microseconds.
	Compute(job func(step func()), done func())
	// Append and Head are the store's, on the machine's stream, and always end. The host adds the guard's epoch.
	Append(expected events.Revision, batch []events.Event, guard events.Guard, done func(error))
	Head(done func(events.Ref, error))
	// KeepSeed is events.KeepSeed for the machine's sale, and always ends.
	KeepSeed(candidate []byte, done func(seed []byte, err error))
	// Gathering reports whether more requests are about to arrive, which the next call of the store should serve too.
	// If so, Resume is called once they have.
	Gathering() bool

	// Call sends a request to another actor. The request or its reply may be lost.
	Call(actor events.Stream, request *pb.Request, done func(*pb.Reply))

	// NoteFreed adds to TimesFreed, which all of this node's machines of a sale share. Other sales may add to it too.
	NoteFreed()
	TimesFreed() uint64

	// Recovering reports whether the log is a backup that an operator has yet to let sell.
	Recovering() bool

	// Alarm has Wake called at that time, in place of any alarm before it.
	Alarm(at time.Time)
}

// ErrPanicked ends a call of the store that has panicked.
var ErrPanicked = errors.New("the actor met a bug")

// Answer takes the reply to a request, once. It must neither block nor call the machine.
type Answer func(*pb.Reply)

const (
	// waitTimeout is the longest that a request waits for one thing: a load, the store, stock, or the segments.
	waitTimeout = 2500 * time.Millisecond
	// recallTimeout is the longest that a round waits for the segments. Two rounds fit into waitTimeout.
	recallTimeout = 1200 * time.Millisecond
	// recallInterval is the shortest time between two recalls, so that a crowd of losers shares each one.
	recallInterval = 2 * time.Millisecond
	// askWindow is how long after a round's answers the next recall waits for further asks.
	askWindow = time.Millisecond
	// retryBackoff comes before a load, an append or an ask is tried again.
	retryBackoff = 50 * time.Millisecond
	// damageBackoff comes before a stream is loaded again that could not be read, or whose append the store rejected.
	damageBackoff = 500 * time.Millisecond
	// expiryStep gathers holds that end close together into one append.
	expiryStep = 20 * time.Millisecond
	// briefWork is how many holds or waiting buyers a brief turn may have to deal with.
	briefWork = 256
)

var (
	errSuperseded = &pb.Refusal{Code: pb.Refusal_busy, Resend: true, Detail: "the stock is moving to another node"}
	errUnanswered = pb.Refuse(pb.Refusal_outcome_unknown, "the event log has not confirmed the write; retry with the same key")
	errLogDown    = pb.Refuse(pb.Refusal_busy, "the event log is not answering")
	errRejected   = pb.Refuse(pb.Refusal_busy, "the event log rejected the write; the node's log says why")
	errLate       = pb.Refuse(pb.Refusal_busy, "the request reached the node that has this stock too late")
	errWrongHome  = &pb.Refusal{Code: pb.Refusal_busy, Detail: "the sale has been created anew; try again"}
	errLoading    = pb.Refuse(pb.Refusal_busy, "the sale is still being read from the event log")
	errPanicked   = pb.Refuse(pb.Refusal_busy, "the sale could not be read from the event log; the node's log says why")
	errExpiring   = pb.Refuse(pb.Refusal_busy, "expired holds are being released")
	errNotFound   = pb.Refuse(pb.Refusal_busy, "not every segment could be searched for stock in time")
	errUndrawn    = pb.Refuse(pb.Refusal_busy, "the draw is waiting for its seed")
	errUnpushed   = pb.Refuse(pb.Refusal_outcome_unknown, "not every segment has confirmed the new terms; send the change again")
	errNoList     = pb.Refuse(pb.Refusal_busy, "the sale's items could not be read from the event log")
	errUnchecked  = pb.Refuse(pb.Refusal_busy, "not every segment has said that it has no holds; ask again")
	errNewRequest = pb.Refuse(pb.Refusal_busy, "the node that has this sale does not know this request yet")
)

// Damaged is the refusal for a store's events.ErrEventsLost.
func Damaged(err error) *pb.Refusal {
	return pb.Refuse(pb.Refusal_log_damaged, "%v", err)
}

func isDamage(refusal *pb.Refusal) bool {
	return refusal.GetCode() == pb.Refusal_log_damaged
}

// late reports whether the sender of a request with this deadline, in microseconds, may have given up on it.
func late(deadline int64, now time.Time) bool {
	return deadline != 0 && now.UnixMicro() >= deadline
}

// earlier is the earlier of two times, where zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// timeOf and microsOf keep zero, which is never, as it is.
func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func microsOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
