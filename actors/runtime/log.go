package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"flashsale/actors/machine"
	"flashsale/events"
	"flashsale/events/standing"
	"flashsale/internal/workers"
)

const (
	// callTimeout bounds one call to the store, other than a load.
	callTimeout = events.AppendTimeout
	// loadTimeout is enough for a segment of a hundred million events.
	loadTimeout = 10 * time.Minute
	maxLoads    = 64
)

var errLogWentBack = errors.New("the event log was promoted or restored during the read")

// Log is the store as actors use it: with deadlines, and with its troubles noticed in one place.
type Log struct {
	store    events.Store
	epochs   *events.Epochs
	standing *standing.Watcher
	logger   *slog.Logger
	// inform is Config.Inform.
	inform func(context.Context, events.EpochState)
	// open ends when the engine has closed.
	open  context.Context
	close context.CancelFunc
	loads chan struct{}

	fatal chan error
	// workers run the long turns of actors, and their reads of the store.
	workers *workers.Pool
	gate    gate
	// raisedIn is the epoch in which the log was found to have the newest format, or nil.
	raisedIn atomic.Pointer[events.Epoch]
	raising  sync.Mutex

	// failure is the last write's, if it failed.
	failure                           atomic.Pointer[writeFailure]
	complain, reportLoss, reportPanic rate.Sometimes
	batches                           prometheus.Histogram
	conflicts                         prometheus.Counter
}

type writeFailure struct {
	err error
	at  time.Time
}

func newLog(config Config) *Log {
	l := &Log{
		store:       config.Store,
		epochs:      config.Store.Epochs(),
		standing:    config.Standing,
		logger:      config.Logger,
		inform:      config.Inform,
		loads:       make(chan struct{}, maxLoads),
		fatal:       make(chan error, 1),
		complain:    rate.Sometimes{Interval: 5 * time.Second},
		reportLoss:  rate.Sometimes{Interval: 5 * time.Second},
		reportPanic: rate.Sometimes{Interval: 5 * time.Second},
		batches:     newBatchHistogram(),
		conflicts:   newConflictCounter(),
	}
	l.open, l.close = context.WithCancel(context.Background())
	l.workers = workers.New(maxIdleWorkers, l.open.Done())
	return l
}

// survive turns a panic into an error. These calls run outside any mailbox, where a panic would end the process.
func (l *Log) survive(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", machine.ErrPanicked, cause)
			l.reportPanic.Do(func() {
				l.logger.Error("an actor panicked while it read or wrote its stream", "cause", cause, "stack", string(debug.Stack()))
			})
		}
	}()
	return call()
}

func (l *Log) head(stream events.Stream) (head events.Ref, err error) {
	ctx, cancel := context.WithTimeout(l.open, callTimeout)
	defer cancel()
	err = l.survive(func() (err error) {
		if head, err = l.store.Head(ctx, stream); err != nil || l.standing.Leased() {
			return err
		}
		// An answer that writes nothing may still rest on an append that a move has missed.
		return l.standing.Confirm(ctx)
	})
	l.Notice(err)
	return head, err
}

func (l *Log) keepSeed(sale string, candidate []byte) (seed []byte, err error) {
	ctx, cancel := context.WithTimeout(l.open, callTimeout)
	defer cancel()
	err = l.survive(func() (err error) {
		seed, err = events.KeepSeed(ctx, l.store, sale, candidate)
		return err
	})
	l.Notice(err)
	return seed, err
}

// load also returns the epoch in which it read.
func (l *Log) load(ctx context.Context, read func(context.Context, events.StreamReader) error) (events.Epoch, error) {
	select {
	case l.loads <- struct{}{}:
		defer func() { <-l.loads }()
	case <-ctx.Done():
		return events.Epoch{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	state := l.epochs.State()
	l.inform(ctx, state)
	epoch := state.Current
	err := l.survive(func() error { return read(ctx, l.store) })
	if l.epochs.State().Current != epoch {
		return epoch, errLogWentBack // What was read may be part of one history and part of another.
	}
	l.Notice(err)
	return epoch, err
}

// Notice logs a passing error now and then, and reports a lasting one as fatal.
func (l *Log) Notice(err error) {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, events.ErrPurged), errors.Is(err, machine.ErrPanicked):
	case errors.Is(err, events.ErrUnreadable), errors.Is(err, events.ErrForeignPosition), errors.Is(err, standing.ErrMoved):
		select {
		case l.fatal <- err:
		default:
		}
	case errors.Is(err, events.ErrEventsLost):
		l.reportLoss.Do(func() { l.logger.Error("a sale cannot go on", "error", err) })
	default:
		l.complain.Do(func() { l.logger.Warn("the event log is failing; retrying", "error", err) })
	}
}

// Failed reports the first lasting error.
func (l *Log) Failed() <-chan error { return l.fatal }

// Health fails while the log does not take writes.
func (l *Log) Health() error {
	// A failed write is tried until it settles, so an older failure belongs to an actor that has left.
	if failure := l.failure.Load(); failure != nil && time.Since(failure.at) < callTimeout+time.Second {
		return fmt.Errorf("the event log does not take writes: %w", failure.err)
	}
	return nil
}
