package standing

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	// lease is how long a node may rely on a reading of a shared log's standing. It is counted from when the reading
	// began, on the monotonic clock.
	lease        = time.Second
	pollInterval = lease / 5
	readTimeout  = events.AppendTimeout
)

// AwaitNodes returns once no node relies on a reading from before the call. After a log has been marked as moved, it
// then has every append that a node has acknowledged or ever will.
func AwaitNodes(ctx context.Context, store events.Store) error {
	if store.Shared() && !wait.For(ctx, lease+lease/10) { // Clocks differ a little in their rates.
		return ctx.Err()
	}
	return nil
}

// Watcher is what a node knows of its log's standing. It is safe for concurrent use.
type Watcher struct {
	store  events.Store
	shared bool
	logger *slog.Logger

	mark atomic.Pointer[Mark]
	// leaseEnd is the time after began until which the log counts as not moved.
	began    time.Time
	leaseEnd atomic.Int64
	// confirming lets appends share a reading, and noting orders the changes of mark and leaseEnd.
	confirming, noting sync.Mutex
}

// Watch reads a log's standing. It fails with ErrMoved for the source of a move.
func Watch(ctx context.Context, store events.Store, logger *slog.Logger) (*Watcher, error) {
	w := &Watcher{store: store, shared: store.Shared(), logger: logger, began: time.Now()}
	w.mark.Store(new(Mark))
	return w, w.Refresh(ctx)
}

// Run follows what other processes do to the standing, until ctx ends. It passes on the outcome of each reading.
func (w *Watcher) Run(ctx context.Context, notice func(error)) {
	if w.shared {
		wait.Every(ctx, pollInterval, func() { notice(w.Refresh(ctx)) })
	}
}

// Mark is the standing as it was last read.
func (w *Watcher) Mark() Mark { return *w.mark.Load() }

// Recovering reports whether nothing may be sold but what an operator makes good.
func (w *Watcher) Recovering() bool { return w.mark.Load().Recovering }

// Moved reports whether the log is known to be the source of a move.
func (w *Watcher) Moved() bool { return w.mark.Load().Moved() }

// Leased reports whether an append that has landed may be acknowledged at once. Otherwise Confirm must succeed first.
func (w *Watcher) Leased() bool {
	return !w.shared || int64(time.Since(w.began)) < w.leaseEnd.Load()
}

// Confirm succeeds if any move of the log will copy the appends that landed before the call.
func (w *Watcher) Confirm(ctx context.Context) error {
	asked := int64(time.Since(w.began))
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	w.confirming.Lock()
	defer w.confirming.Unlock()
	if asked < w.leaseEnd.Load() {
		return nil // Another caller has read meanwhile.
	}
	return w.Refresh(ctx)
}

// Refresh reads the standing again.
func (w *Watcher) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leaseEnd := int64(time.Since(w.began) + lease)
	mark, err := Read(ctx, w.store)
	if err != nil {
		return fmt.Errorf("find out whether the event log is a backup: %w", err)
	}
	w.noting.Lock()
	defer w.noting.Unlock()
	switch {
	case w.Moved(): // It stays so, even if a failover loses the mark.
		return ErrMoved
	case mark.Moved():
		w.mark.Store(&mark)
		w.leaseEnd.Store(0)
		return ErrMoved
	case leaseEnd >= w.leaseEnd.Load(): // Otherwise a later reading has overtaken this one.
		w.announce(*w.mark.Swap(&mark), mark)
		w.leaseEnd.Store(leaseEnd)
	}
	return nil
}

func (w *Watcher) announce(before, mark Mark) {
	switch {
	case mark.Recovering && !before.Recovering:
		w.logger.Warn("the event log is a backup, so this node is recovering: it sells nothing and lets no hold expire until these steps are done")
		for i, step := range mark.Steps() {
			w.logger.Warn("to recover", "step", i+1, "do", step)
		}
	case before.Recovering && !mark.Recovering:
		w.logger.Info("the recovery has ended, and selling goes on")
	}
}

// EndRecovery lets the log be sold from. It is safe to repeat, and returns once the other nodes have had time to notice.
func (w *Watcher) EndRecovery(ctx context.Context) error {
	var ended bool
	_, err := Update(ctx, w.store, func(m *Mark) error {
		if m.Moved() {
			return ErrMoved
		}
		ended, *m = m.Recovering, Mark{MovedIn: m.MovedIn}
		return nil
	})
	if err != nil {
		return err
	}
	if ended && w.shared {
		wait.For(ctx, 2*pollInterval)
	}
	return w.Refresh(ctx)
}
