package esdb

import (
	"context"
	"errors"
	"io"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/jackc/puddle/v2"
	"google.golang.org/grpc/metadata"
)

const (
	// maxConnections bounds the appends and reads in flight. Each follower has a connection besides.
	maxConnections  = 64
	defaultDeadline = 10 * time.Second
)

var errClosed = errors.New("the store is closed")

// pool lends each call a client of its own, and replaces a client whose call broke.
//
// A shared client does not survive an outage: one failed discovery ends it for good, strands the callers queued
// behind it whatever their context says, and makes Close panic them. Its own reconnections also leak. A client
// with one caller, closed at its first failure, gets into none of these states.
type pool struct {
	clients  *puddle.Pool[*client.Client]
	deadline time.Duration
	open     context.Context
	shut     context.CancelFunc
}

func newPool(config *client.Configuration) (*pool, error) {
	p := &pool{deadline: defaultDeadline}
	if config.DefaultDeadline != nil && *config.DefaultDeadline > 0 {
		p.deadline = *config.DefaultDeadline
	}
	config.DefaultDeadline = &p.deadline
	p.open, p.shut = context.WithCancel(context.Background())
	var err error
	p.clients, err = puddle.NewPool(&puddle.Config[*client.Client]{
		// Connecting ignores contexts, so it is done here, where the pool lets the caller leave.
		Constructor: func(context.Context) (*client.Client, error) { return p.connect(config) },
		Destructor:  func(c *client.Client) { _ = c.Close() },
		MaxSize:     maxConnections,
	})
	return p, err
}

// connect returns a client that is connected to the leader, and allowed to read the whole log.
func (p *pool) connect(config *client.Configuration) (*client.Client, error) {
	c, err := client.NewClient(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(onLeader(p.open), p.deadline)
	defer cancel()
	probe := func() error {
		_, err := collect(c.ReadAll(ctx, client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}, 1))
		return err
	}
	if err = probe(); hasCode(err, client.ErrorCodeNotLeader) {
		err = probe() // The client has moved to the leader that the follower named.
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// call runs an operation that is safe to repeat, under the deadline. If its connection turns out to be stale, it
// runs once more on a new one, so that a restart or an election that is already over fails nothing.
func (p *pool) call(ctx context.Context, operation func(context.Context, *client.Client) error) error {
	ctx, release := p.bind(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, p.deadline)
	defer cancel()
	for repeated := false; ; repeated = true {
		lent, err := p.clients.Acquire(ctx)
		if err != nil {
			return cause(ctx, err)
		}
		err = operation(ctx, lent.Value())
		if answered(err) {
			lent.Release()
			return err
		}
		lent.Destroy()
		if ctx.Err() != nil {
			return cause(ctx, err)
		}
		p.clients.Reset() // The others lead to the same server.
		if repeated {
			return err
		}
	}
}

// callToTheEnd is call for an append. When ctx ends the caller leaves, and the operation runs on to its answer or the
// deadline: the client has a data race on the trailers of an append that is cancelled in mid-send.
func (p *pool) callToTheEnd(ctx context.Context, operation func(context.Context, *client.Client) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ended := make(chan error, 1)
	go func() { ended <- p.call(context.WithoutCancel(ctx), operation) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take removes a client from the pool for a call that lasts. The caller closes it.
func (p *pool) take(ctx context.Context) (*client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, p.deadline)
	defer cancel()
	lent, err := p.clients.Acquire(ctx)
	if err != nil {
		return nil, cause(ctx, err)
	}
	c := lent.Value()
	lent.Hijack()
	return c, nil
}

// bind makes a context for calls to the leader, which also ends when the pool closes.
func (p *pool) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(onLeader(ctx))
	if p.open.Err() != nil {
		cancel(errClosed) // AfterFunc would do it a moment too late.
	}
	stop := context.AfterFunc(p.open, func() { cancel(errClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (p *pool) close() {
	p.shut()
	go p.clients.Close() // It waits for attempts to connect, which cannot be interrupted.
}

// onLeader sets the header that the client's RequiresLeader option fails to send.
func onLeader(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "requires-leader", "true")
}

// answered reports whether a call ended with the leader's answer, which leaves its connection fit for use.
func answered(err error) bool {
	return err == nil || invalid(err) || noSuchStream(err) ||
		hasCode(err, client.ErrorCodeWrongExpectedVersion, client.ErrorCodeStreamDeleted, client.ErrorAborted)
}

// cause prefers the reason that ctx ended to the gRPC status that it became.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// collect drains a read. After an error the client reports a clean end, so the first error is final.
func collect(read *client.ReadStream, err error) ([]*client.RecordedEvent, error) {
	if err != nil {
		return nil, err
	}
	defer read.Close()
	var page []*client.RecordedEvent
	for {
		resolved, err := read.Recv()
		if err == io.EOF { //nolint:errorlint // A wrapped io.EOF is a broken read.
			return page, nil
		}
		if err != nil {
			return nil, err
		}
		page = append(page, resolved.OriginalEvent())
	}
}
