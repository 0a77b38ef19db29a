package rowlog

import (
	"context"
	"sync/atomic"
)

const (
	// maxQueued bounds the calls that a Merger holds. Further callers wait for room until their context ends.
	maxQueued = 4096
	// groupWeight is about the most that one group carries, in bytes.
	groupWeight = 4 << 20
)

// Merger serves concurrent calls in groups, one group at a time. A group begins after each of its calls did.
type Merger[T any] struct {
	life    context.Context
	queue   chan call[T]
	weight  atomic.Int64
	stopped chan struct{}
}

type call[T any] struct {
	ctx    context.Context
	item   T
	weight int
	done   chan error
}

// NewMerger serves calls until life ends. Before each group it calls linger with the weight that waits.
func NewMerger[T any](life context.Context, linger func(waiting int), serve func(group []T) error) *Merger[T] {
	m := &Merger[T]{life: life, queue: make(chan call[T], maxQueued), stopped: make(chan struct{})}
	go func() {
		defer close(m.stopped)
		for life.Err() == nil {
			select {
			case <-life.Done():
			case first := <-m.queue:
				linger(int(m.weight.Load()))
				m.serveGroup(first, serve)
			}
		}
	}()
	return m
}

func (m *Merger[T]) serveGroup(next call[T], serve func(group []T) error) {
	group := make([]T, 0, 1+len(m.queue))
	callers := make([]chan error, 0, cap(group))
	for weight := 0; ; next = <-m.queue {
		m.weight.Add(-int64(next.weight))
		if next.ctx.Err() == nil {
			group, callers = append(group, next.item), append(callers, next.done)
			weight += next.weight
		}
		if len(m.queue) == 0 || len(group) == maxQueued || weight >= groupWeight {
			break
		}
	}
	if len(group) == 0 {
		return
	}
	err := serve(group)
	for _, done := range callers {
		done <- err
	}
}

// Do returns the error of the group that served item. After any error, the group may still be using item.
func (m *Merger[T]) Do(ctx context.Context, item T, weight int) error {
	done := make(chan error, 1)
	m.weight.Add(int64(weight))
	select {
	case m.queue <- call[T]{ctx, item, weight, done}:
	case <-ctx.Done():
		m.weight.Add(-int64(weight))
		return ctx.Err()
	case <-m.life.Done():
		return errClosed
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-m.stopped:
		return errClosed
	}
}

// Wait returns once life has ended and no group is being served.
func (m *Merger[T]) Wait() {
	<-m.stopped
}
