package esdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/jackc/puddle/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"flashsale/internal/wait"
)

// slowCall is how long a call waits for the leader before the members are asked whether they have another.
const slowCall = 250 * time.Millisecond

var (
	errLeaderLeft = errors.New("the leader has stopped, failed or been replaced")
	errNoAnswer   = fmt.Errorf("the leader has left an append unanswered: %w", context.DeadlineExceeded)
)

// leader is the member that calls go to. Each has connections of its own, so the calls that hang on a frozen one
// leave its successor all of them.
type leader struct {
	address string
	clients *puddle.Pool[*client.Client]
	appends *batchCall
	// leading ends once the leader is forgotten or replaced. The calls that last must end with it, because a server that
	// is stopping keeps the lead until they have.
	leading context.Context
	letGo   context.CancelFunc
}

// sharedSearch is a search that runs for as long as a call waits for it.
type sharedSearch struct {
	waiting int
	cancel  context.CancelFunc
	ended   chan struct{}
	err     error
}

func (p *pool) leaderAddress() string {
	if current := p.leader.Load(); current != nil {
		return current.address
	}
	return ""
}

// awaitLeader returns the leader, once there is one at another address than except.
func (p *pool) awaitLeader(ctx context.Context, except string) (*leader, error) {
	for {
		p.mutex.Lock()
		if current := p.leader.Load(); current != nil && current.address != except {
			p.mutex.Unlock()
			return current, nil
		}
		if p.search == nil {
			p.search = p.startSearch()
		}
		s := p.search
		s.waiting++
		p.mutex.Unlock()

		select {
		case <-s.ended:
			if s.err != nil {
				return nil, s.err
			}
		case <-ctx.Done():
			p.leave(s)
			if obstacle := p.obstacle.Load(); obstacle != nil {
				return nil, fmt.Errorf("no leader was found (%w): %w", *obstacle, context.Cause(ctx))
			}
			return nil, fmt.Errorf("no leader has answered: %w", context.Cause(ctx))
		}
	}
}

func (p *pool) startSearch() *sharedSearch {
	ctx, cancel := context.WithCancel(p.open)
	s := &sharedSearch{cancel: cancel, ended: make(chan struct{})}
	p.obstacle.Store(nil)
	go func() {
		defer close(s.ended)
		defer cancel()
		reached, err := p.findLeader(ctx)
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if s.err = cause(ctx, err); s.err == nil {
			s.err = p.adopt(reached)
		}
		if s.err != nil && reached != nil {
			reached.end(s.err)
		}
		if p.search == s {
			p.search = nil
		}
	}()
	return s
}

func (p *pool) leave(s *sharedSearch) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if s.waiting--; s.waiting == 0 && p.search == s {
		s.cancel()
		p.search = nil
	}
}

func (p *pool) adopt(appends *batchCall) error {
	clients, err := puddle.NewPool(&puddle.Config[*client.Client]{
		// Connecting ignores contexts, so it is done here, where the pool lets the caller leave.
		Constructor: func(context.Context) (*client.Client, error) { return p.connect(appends.address) },
		Destructor:  func(c *client.Client) { _ = c.Close() },
		MaxSize:     maxConnections,
	})
	if err != nil {
		return err
	}
	l := &leader{address: appends.address, clients: clients, appends: appends}
	l.leading, l.letGo = context.WithCancel(p.open)
	p.adopted(l.address)
	p.leader.Swap(l).close()
	go p.carryAppends(l)
	return nil
}

// carryAppends runs a leader's call for appends. When that call or its connection ends, so does the leader.
func (p *pool) carryAppends(l *leader) {
	go l.appends.sendAll()
	go func() {
		l.appends.receiveAll()
		p.forget(l)
	}()
	go func() {
		// A server that is stopping tells its connections to go away, and so even an idle node lets go at once.
		l.appends.connection.WaitForStateChange(l.leading, connectivity.Ready)
		p.forget(l)
	}()
	p.watchAppends(l)
	p.forget(l)
	l.appends.drain()
	l.appends.end(errLeaderLeft)
}

// watchAppends stands in for a timer on each append. It looks for another leader while an append is slow, and returns
// when one is overdue or the leader has been let go.
func (p *pool) watchAppends(l *leader) {
	const interval = slowCall / 2
	var stopLooking context.CancelFunc
	for wait.For(l.leading, interval) {
		switch longest := l.appends.longestWait(); {
		case longest >= p.appendDeadline:
			l.appends.cancel(errNoAnswer)
			return
		case longest >= slowCall && stopLooking == nil:
			stopLooking = p.lookPast(l)
		case longest < slowCall && stopLooking != nil:
			stopLooking()
			stopLooking = nil
		}
	}
}

// lookPast looks for a leader's successor until it is stopped, or the leader has been let go.
func (p *pool) lookPast(l *leader) (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(l.leading)
	go p.awaitSuccessor(ctx, l)
	return stop
}

// awaitSuccessor reports whether another member has been found to lead before ctx ended. A frozen leader breaks no
// connection, so only the other members can tell.
func (p *pool) awaitSuccessor(ctx context.Context, l *leader) bool {
	return p.clustered() && wait.Until(ctx, searchInterval, func() bool {
		_, err := p.awaitLeader(ctx, l.address)
		return err == nil
	})
}

// forget makes the next call look for the leader again, unless another has been found already.
func (p *pool) forget(l *leader) {
	if p.leader.CompareAndSwap(l, nil) {
		l.close()
	}
}

// forgetIfAtFault forgets a leader if an error shows that it has gone, hangs, no longer leads or no longer knows the user.
// Any other error may be of one stream alone, and must not cost all the others their call and their subscription.
func (p *pool) forgetIfAtFault(l *leader, err error) bool {
	atFault := hasCode(err, client.ErrorCodeNotLeader) ||
		slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.NotFound, codes.Unauthenticated}, status.Code(err))
	if atFault {
		p.forget(l)
	}
	return atFault
}

func (l *leader) close() {
	if l != nil {
		l.letGo()
		go l.clients.Close() // It waits for calls and for attempts to connect, which cannot be interrupted.
	}
}

// whileLeading makes a context that ends with errLeaderLeft if it lasts, and l is replaced.
func (p *pool) whileLeading(ctx context.Context, l *leader) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	slow := time.AfterFunc(slowCall, func() {
		if p.awaitSuccessor(ctx, l) {
			cancel(errLeaderLeft)
		}
	})
	return ctx, func() {
		slow.Stop()
		cancel(nil)
	}
}
