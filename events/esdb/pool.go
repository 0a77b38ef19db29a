package esdb

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/jackc/puddle/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"flashsale/events"
)

const (
	// maxConnections bounds the reads in flight. The appends have a connection besides, as has each subscription.
	maxConnections  = 64
	defaultDeadline = 10 * time.Second
)

var errClosed = errors.New("the store is closed")

// pool keeps the connections to the leader. It lends each read a client of its own, and replaces a client whose call broke.
//
// A shared client does not survive an outage: one failed discovery ends it for good, strands the callers queued
// behind it whatever their context says, and makes Close panic them. Its own reconnections also leak. A client
// with one caller, closed at its first failure, gets into none of these states.
type pool struct {
	config   *client.Configuration
	deadline time.Duration
	// appendDeadline is the longest that an append waits for its answer.
	appendDeadline time.Duration
	open           context.Context
	shut           context.CancelFunc

	// leader is nil while none is known.
	leader atomic.Pointer[leader]
	// learned are the members that gossip last named.
	learned atomic.Pointer[[]string]
	// obstacle is the latest reason that a search has found no leader.
	obstacle atomic.Pointer[error]

	// mutex guards the rest, and is held while a leader is adopted.
	mutex  sync.Mutex
	search *sharedSearch
	// adopted is called before any call goes to a leader that has been found, be it the same one again.
	adopted func(address string)
}

func newPool(config *client.Configuration, adopted func(address string)) *pool {
	p := &pool{config: config, deadline: defaultDeadline, adopted: adopted}
	if config.DefaultDeadline != nil && *config.DefaultDeadline > 0 {
		p.deadline = *config.DefaultDeadline
	}
	config.DefaultDeadline, p.appendDeadline = &p.deadline, min(p.deadline, events.AppendTimeout)
	p.open, p.shut = context.WithCancel(context.Background())
	return p
}

// connect returns a client that is connected to the leader, and allowed to read the whole log.
func (p *pool) connect(address string) (*client.Client, error) {
	direct := *p.config
	direct.Address, direct.GossipSeeds, direct.DnsDiscover = directTarget(address), nil, false
	c, err := client.NewClient(&direct)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(onLeader(p.open), p.deadline)
	defer cancel()
	if _, err = collect(c.ReadAll(ctx, client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}, 1)); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// operation is a call to the server that is safe to repeat.
type operation[T any] func(context.Context, *client.Client) (T, error)

// call runs an operation on a client of the leader.
func call[T any](ctx context.Context, p *pool, run operation[T]) (T, error) {
	return repeat(ctx, p, func(ctx context.Context, l *leader) (T, error) { return attempt(ctx, p, l, run) })
}

// repeat tries something on the leader under the deadline. If its connection turns out to be stale, it tries once more on
// a new one, so that a restart or an election that is already over fails nothing. It also tries again on each new leader.
func repeat[T any](ctx context.Context, p *pool, try func(context.Context, *leader) (T, error)) (result T, err error) {
	ctx, release := p.bind(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, p.deadline)
	defer cancel()
	for repeated := false; ctx.Err() == nil; {
		l, err := p.awaitLeader(ctx, "")
		if err != nil {
			return result, err
		}
		switch result, err := try(ctx, l); {
		case errors.Is(err, errLeaderLeft), errors.Is(err, puddle.ErrClosedPool):
		case answered(err), repeated:
			return result, err
		default:
			repeated = true
		}
	}
	return result, context.Cause(ctx)
}

// attempt lets the caller leave when ctx ends or l is deposed, even while the client ignores its context to reconnect.
// The operation then runs on to its answer or the deadline.
func attempt[T any](ctx context.Context, p *pool, l *leader, run operation[T]) (none T, err error) {
	ctx, release := p.whileLeading(ctx, l)
	defer release()
	lent, err := p.borrow(ctx, l)
	if err != nil {
		return none, err
	}
	var result T
	ended := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(onLeader(p.open), p.deadline)
		defer cancel()
		var err error
		if result, err = run(ctx, lent.Value()); answered(err) {
			lent.Release()
		} else {
			lent.Destroy()
			p.forgetIfAtFault(l, err)
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (p *pool) borrow(ctx context.Context, l *leader) (*puddle.Resource[*client.Client], error) {
	lent, err := l.clients.Acquire(ctx)
	if err == nil {
		return lent, nil
	}
	if ctx.Err() == nil {
		p.forget(l)
	}
	return nil, cause(ctx, err)
}

// take removes a client from the pool for a call that lasts. The caller closes it.
func (p *pool) take(ctx context.Context) (*client.Client, *leader, error) {
	ctx, cancel := context.WithTimeout(ctx, p.deadline)
	defer cancel()
	l, err := p.awaitLeader(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	ctx, release := p.whileLeading(ctx, l)
	defer release()
	lent, err := p.borrow(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	c := lent.Value()
	lent.Hijack()
	return c, l, nil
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
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.shut()
	p.leader.Swap(nil).close()
}

// onLeader sets the header that the client's RequiresLeader option fails to send.
func onLeader(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "requires-leader", "true")
}

// answered reports whether a call ended with the leader's answer, which leaves its connection fit for use.
func answered(err error) bool {
	return err == nil || invalid(err) || invalidPosition(err) || noSuchStream(err) ||
		errors.Is(err, events.ErrConflict) || errors.Is(err, errStreamDeleted) || hasCode(err, client.ErrorCodeStreamDeleted) ||
		status.Code(err) == codes.Aborted || status.Code(err) == codes.PermissionDenied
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
