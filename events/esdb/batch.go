package esdb

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flashsale/events"
	"flashsale/internal/wait"
)

var errCallEnded = status.Error(codes.Unavailable, "the server has ended the call for appends")

// write is an append as the server takes it.
type write struct {
	stream   string
	expected client.ExpectedRevision
	events   []client.EventData
	began    time.Time
	// done gets the revision of the last event, or the error. It is called once, without a lock held.
	done func(events.Revision, error)
}

// numbered is a write and the number under which the server answers it.
type numbered struct {
	write
	number int64
}

// batchCall is one call of BatchAppend, on a connection of its own. It carries every append to one leader, many at a
// time. The client never makes this call, and opens a call for each append, which costs both sides three times as much.
type batchCall struct {
	address    string
	connection *grpc.ClientConn
	call       streams.Streams_BatchAppendClient
	ctx        context.Context
	// cancel is the only way to end the call: the server keeps it open when the client merely stops sending.
	cancel context.CancelCauseFunc
	// id is the first half of each correlation id, and a write's number is the second.
	id int64
	// queued wakes the sender, and emptied tells that the last write of a closed call has been answered.
	queued, emptied chan struct{}

	mutex      sync.Mutex
	unsent     []numbered
	unanswered map[int64]write
	count      int64
	closed     bool
}

// openBatchCall takes over the connection. The call lasts at most as long as life, and ctx bounds only its opening.
func openBatchCall(ctx, life context.Context, address string, connection *grpc.ClientConn) (_ *batchCall, err error) {
	b := &batchCall{
		address: address, connection: connection, id: rand.Int64(),
		queued: make(chan struct{}, 1), emptied: make(chan struct{}, 1), unanswered: map[int64]write{},
	}
	b.ctx, b.cancel = context.WithCancelCause(onLeader(life))
	defer context.AfterFunc(ctx, func() { b.cancel(context.Cause(ctx)) })()
	// gRPC must not replay appends on another connection: their guards were checked against this server.
	if b.call, err = streams.NewStreamsClient(connection).BatchAppend(b.ctx, grpc.MaxRetryRPCBufferSize(0)); err != nil {
		b.end(err)
		return nil, err
	}
	return b, nil
}

// add never blocks. It reports false, and leaves w alone, once the call takes no more.
func (b *batchCall) add(w write) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.closed {
		return false
	}
	b.count++
	b.unanswered[b.count] = w
	if b.unsent = append(b.unsent, numbered{w, b.count}); len(b.unsent) == 1 {
		wait.Signal(b.queued)
	}
	return true
}

// sendAll runs until the call ends. If the server has ended it, receiveAll learns why.
func (b *batchCall) sendAll() {
	var sending []numbered
	for {
		select {
		case <-b.queued:
		case <-b.ctx.Done():
			return
		}
		b.mutex.Lock()
		sending, b.unsent = b.unsent, sending[:0]
		b.mutex.Unlock()
		for _, w := range sending {
			if b.call.Send(requestOf(b.id, w)) != nil {
				return
			}
		}
		clear(sending)
	}
}

// receiveAll passes on the answers, which come in any order, until the call ends.
func (b *batchCall) receiveAll() {
	for {
		answer, err := b.call.Recv()
		if errors.Is(err, io.EOF) {
			err = errCallEnded
		}
		if err != nil {
			b.cancel(redirection(err, b.call.Trailer()))
			return
		}
		if w, found := b.take(answer.GetCorrelationId().GetStructured().GetLeastSignificantBits()); found {
			w.done(outcomeOf(answer))
		}
	}
}

func (b *batchCall) take(number int64) (w write, found bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	w, found = b.unanswered[number]
	if delete(b.unanswered, number); b.closed && len(b.unanswered) == 0 {
		wait.Signal(b.emptied)
	}
	return w, found
}

// longestWait is how long the oldest unanswered write has waited, or zero.
func (b *batchCall) longestWait() (longest time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	now := time.Now()
	for _, w := range b.unanswered {
		longest = max(longest, now.Sub(w.began))
	}
	return longest
}

// drain takes no more writes, and waits for the answers to the others until one of them is slow. A leader that is
// stopping still answers, whereas a resend that overtakes its original waits for the server's timeout.
func (b *batchCall) drain() {
	b.mutex.Lock()
	b.closed = true
	empty := len(b.unanswered) == 0
	b.mutex.Unlock()
	if !empty {
		wait.ForSignal(b.ctx, slowCall-b.longestWait(), b.emptied)
	}
}

// end fails the unanswered writes, all of which are in doubt. If the call has ended already, they get that cause.
func (b *batchCall) end(cause error) {
	b.cancel(cause)
	_ = b.connection.Close()
	b.mutex.Lock()
	unanswered := b.unanswered
	b.closed, b.unanswered, b.unsent = true, nil, nil
	b.mutex.Unlock()
	for _, w := range unanswered {
		w.done(events.NoStream, context.Cause(b.ctx))
	}
}
