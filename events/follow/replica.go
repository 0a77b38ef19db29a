package follow

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	// A replica is saved at an interval once it has had saveChanges. If it has had fewer, it waits longestUnsaved for each
	// checkpoint that its snapshot fills.
	saveInterval   = 2 * time.Second
	saveChanges    = 1000
	longestUnsaved = time.Minute
	// bytesPerChange makes a large snapshot wait for more changes, so that saving costs the same for each at any size.
	bytesPerChange = 4
)

// Fold is state in memory that is made from the log. Snapshot runs beside Apply, so the fold needs its own lock.
type Fold interface {
	// Restore replaces the state with a snapshot, or with the empty state for nil, and returns its position.
	Restore(snapshot []byte) (events.Position, error)
	Apply(page []events.Recorded)
	// Snapshot encodes the state, including the position of its last event.
	Snapshot() ([]byte, error)
	// Rewind is as in Job. Restore follows it.
	Rewind(ctx context.Context, cause error) error
}

// Replica keeps a Fold up to date on every node, without a lease. It starts from a snapshot that is kept beside the log.
type Replica struct {
	store  events.Store
	stored snapshots
	fold   Fold
	logger *slog.Logger
	saving *Health

	caughtUp atomic.Bool
	// changes counts those since the last snapshot.
	changes atomic.Int64
	// loaded says whether at, the fold's position, and end, the log's end at the start, are set.
	loaded  bool
	at, end events.Position
}

// NewReplica takes the name of the checkpoint that holds the snapshot.
func NewReplica(store events.Store, name string, fold Fold, logger *slog.Logger) *Replica {
	logger = logger.With("checkpoint", name)
	return &Replica{
		store: store, stored: snapshots{store: store, name: name}, fold: fold, logger: logger,
		saving: NewHealth(logger, "cannot save a checkpoint, so the next start reads more of the log", "a checkpoint is saved again"),
	}
}

// CaughtUp reports whether the fold has all that the log had at the start, or at the latest rewind.
func (r *Replica) CaughtUp() bool { return r.caughtUp.Load() }

// Changed notes a change of the fold that no event caused, so that it is saved too.
func (r *Replica) Changed() { r.changes.Add(1) }

// Run is as in Job, and failed is Job.Failed. It saves once more when ctx ends.
func (r *Replica) Run(ctx context.Context, failed func(error)) error {
	err := Job{Store: r.store, Load: r.load, Rewind: r.rewind, Failed: failed, Unhurried: true}.Run(ctx)
	if err == nil && r.changes.Load() > 0 {
		r.saving.Report(r.save(context.WithoutCancel(ctx), releaseTimeout))
	}
	return err
}

func (r *Replica) load(ctx context.Context) (a Attempt, err error) {
	if !r.loaded {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if r.end, err = r.store.Last(bounded); err != nil {
			return a, err
		}
		if r.at, err = r.restore(ctx); err != nil {
			r.logger.Warn("reading the whole log, since a checkpoint cannot be used", "cause", err)
			if r.at, err = r.fold.Restore(nil); err != nil {
				return a, err
			}
		}
		r.loaded = true
		r.caughtUp.Store(r.at.Compare(r.end) >= 0)
	}
	return Attempt{After: r.at, Apply: r.apply, Flush: r.keepSaving}, nil
}

func (r *Replica) restore(ctx context.Context) (events.Position, error) {
	snapshot, err := r.stored.read(ctx)
	if err != nil {
		return events.Position{}, err
	}
	at, err := r.fold.Restore(snapshot)
	if err != nil || snapshot == nil {
		return at, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return at, Check(ctx, r.store, at)
}

func (r *Replica) apply(_ context.Context, page []events.Recorded) error {
	r.fold.Apply(page)
	r.at = page[len(page)-1].Position
	r.changes.Add(int64(len(page)))
	r.caughtUp.Store(r.at.Compare(r.end) >= 0)
	return nil
}

func (r *Replica) rewind(ctx context.Context, cause error) error {
	r.loaded = false
	r.caughtUp.Store(false)
	r.changes.Store(0)
	return r.fold.Rewind(ctx, cause)
}

func (r *Replica) keepSaving(ctx context.Context) error {
	for savedAt := time.Now(); wait.For(ctx, saveInterval); {
		enough, patience := int64(max(saveChanges, r.stored.size/bytesPerChange)), longestUnsaved*time.Duration(1+r.stored.size/partBytes)
		if changes := r.changes.Load(); changes >= enough || changes > 0 && time.Since(savedAt) >= patience {
			if err := r.save(ctx, callTimeout); ctx.Err() == nil {
				r.saving.Report(err)
			}
			savedAt = time.Now()
		}
	}
	return ctx.Err()
}

// save allows the timeout for each call to the store.
func (r *Replica) save(ctx context.Context, timeout time.Duration) error {
	r.changes.Store(0)
	err := r.stored.write(ctx, timeout, r.fold.Snapshot)
	if err != nil {
		r.Changed() // It is tried again, also if no event follows.
	}
	return err
}
