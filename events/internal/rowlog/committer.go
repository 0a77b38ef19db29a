package rowlog

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"flashsale/events"
)

// groupEvents is about the most that one commit carries.
const groupEvents = 16384

var errStuck = fmt.Errorf("a commit has not ended within %s: %w", events.AppendTimeout, context.DeadlineExceeded)

// committer runs one commit at a time. Whatever is submitted meanwhile makes the next, so it needs no timer to gather a crowd.
type committer struct {
	// write gives the outcome of each append of a group, in a slice that it may use again.
	write func(group []events.Append) []error
	// confirm finds out whether an append that met a conflict had landed before.
	confirm func(events.Append) error
	work    chan struct{}
	running sync.WaitGroup

	mutex  sync.Mutex
	queue  []events.Append
	closed bool
	// writing is the group whose answers are owed. Whoever takes it gives them: the commit, or the watchdog.
	writing []events.Append
	// watchdog runs while began is set.
	watchdog *time.Timer
	began    time.Time
}

func (c *committer) start(life context.Context) {
	c.work = make(chan struct{}, 1)
	c.watchdog = time.AfterFunc(events.AppendTimeout, c.giveUp)
	c.watchdog.Stop()
	c.running.Go(func() {
		var group []events.Append
		for life.Err() == nil {
			select {
			case <-life.Done():
			case <-c.work:
				// Go runs a goroutine that was just woken ahead of those that were ready. Without yielding to them, a
				// busy processor would take each request through a commit of its own.
				runtime.Gosched()
				if group = c.take(group); len(group) > 0 {
					c.answer(c.write(group))
					clear(group)
				}
			}
		}
		c.close()
	})
}

func (c *committer) submit(appends []events.Append) {
	c.mutex.Lock()
	closed := c.closed
	if !closed {
		c.queue = append(c.queue, appends...)
	}
	c.mutex.Unlock()
	if closed {
		fail(appends, errClosed)
	}
	c.signal()
}

func (c *committer) signal() {
	select {
	case c.work <- struct{}{}:
	default:
	}
}

// take begins a commit. The queue goes on in the memory of the last group.
func (c *committer) take(last []events.Append) []events.Append {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	taken := 0
	for count := 0; taken < len(c.queue) && count < groupEvents; taken++ {
		count += len(c.queue[taken].Events)
	}
	if taken == 0 {
		return last[:0]
	}
	rest := c.queue[taken:]
	c.writing, c.queue, c.began = c.queue[:taken], append(last[:0], rest...), time.Now() //nolint:gocritic // The two slices take turns.
	if clear(rest); len(rest) > 0 {
		c.signal()
	}
	c.watchdog.Reset(events.AppendTimeout)
	return c.writing
}

func (c *committer) answer(outcomes []error) {
	c.mutex.Lock()
	group := c.writing
	c.writing, c.began = nil, time.Time{}
	c.watchdog.Stop()
	c.mutex.Unlock()
	for i := range group {
		if outcomes[i] == errNotWritten { //nolint:errorlint // It is never wrapped.
			a := group[i]
			c.running.Go(func() { a.Done(c.confirm(a)) })
		} else {
			group[i].Done(outcomes[i])
		}
	}
}

// giveUp answers all that wait for a stuck commit, and goes on doing so until it ends.
func (c *committer) giveUp() {
	var waiting []events.Append
	c.mutex.Lock()
	if !c.began.IsZero() && time.Since(c.began) >= events.AppendTimeout {
		waiting = append(append(waiting, c.writing...), c.queue...)
		c.writing, c.queue = nil, nil
		c.watchdog.Reset(events.AppendTimeout)
	}
	c.mutex.Unlock()
	fail(waiting, errStuck)
}

func (c *committer) close() {
	c.mutex.Lock()
	waiting := c.queue
	c.queue, c.closed = nil, true
	c.mutex.Unlock()
	fail(waiting, errClosed)
}

func fail(appends []events.Append, err error) {
	for _, a := range appends {
		a.Done(fmt.Errorf("append to %s: %w", a.Stream, err))
	}
}
