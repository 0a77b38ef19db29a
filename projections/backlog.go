package projections

import (
	"context"
	"sync"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	// eventsPerChunk bounds a transaction, give or take a page of the log.
	eventsPerChunk = 1 << 16
	// delayedChunks is the most that a view lets gather while it gives way.
	delayedChunks = 12
	// maxChunks bounds a backlog. Beyond it, events wait in the log, and cost more to read than from its tail in
	// memory. So it leaves the writer time to get going.
	maxChunks = delayedChunks + 4
)

// chunk is the changes of one transaction.
type chunk struct {
	commit  commit
	through events.Position
	events  int64
	// since is when its first event was decided.
	since time.Time
}

// backlog holds what has been folded and not yet written. One goroutine adds, and another takes.
type backlog struct {
	added, taken chan struct{}

	mu     sync.Mutex
	fold   fold
	sealed []chunk
	open   chunk
	// arrived counts all the events ever added.
	arrived int64
	// broken is the fold's error. What the fold holds then is part of a page, and must not be written.
	broken error
}

// add folds a page, and then waits while the backlog is full.
func (b *backlog) add(ctx context.Context, page []events.Recorded) error {
	if err := b.apply(ctx, page); err != nil {
		return err
	}
	wait.Signal(b.added)
	for b.load().chunks >= maxChunks {
		select {
		case <-b.taken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (b *backlog) apply(ctx context.Context, page []events.Recorded) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.broken = b.fold.sales.prepare(ctx, page); b.broken != nil {
		return b.broken
	}
	for i := range page {
		if b.broken = b.fold.apply(&page[i]); b.broken != nil {
			return b.broken
		}
	}
	if b.open.events == 0 {
		b.open.since = page[0].Time
	}
	b.open.through = page[len(page)-1].Position
	b.open.events += int64(len(page))
	b.arrived += int64(len(page))
	if b.open.events >= eventsPerChunk {
		b.seal()
	}
	return nil
}

func (b *backlog) seal() {
	b.open.commit = b.fold.cut()
	b.sealed, b.open = append(b.sealed, b.open), chunk{}
}

// take returns the oldest changes, if there are any.
func (b *backlog) take() (chunk, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.sealed) == 0 {
		if b.open.events == 0 || b.broken != nil {
			return chunk{}, false
		}
		b.seal()
	}
	oldest := b.sealed[0]
	b.sealed[0], b.sealed = chunk{}, b.sealed[1:]
	wait.Signal(b.taken)
	return oldest, true
}

func (b *backlog) load() load {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := load{arrived: b.arrived, since: b.open.since, chunks: len(b.sealed)}
	if l.chunks > 0 {
		l.since = b.sealed[0].since
	}
	return l
}
