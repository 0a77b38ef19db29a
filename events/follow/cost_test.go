package follow

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/wait"
)

// steadyLog gains an event every millisecond from began on. A page has at most maxPage of them.
type steadyLog struct {
	events.Store
	began   time.Time
	ahead   time.Duration
	maxPage int
	epochs  *events.Epochs
	saves   atomic.Int64
}

func newSteadyLog(began time.Time, maxPage int) *steadyLog {
	return &steadyLog{began: began, maxPage: maxPage, epochs: new(events.Epochs)}
}

func (l *steadyLog) Epochs() *events.Epochs { return l.epochs }

func (*steadyLog) Last(context.Context) (events.Position, error) { return events.Position{}, nil }

func (l *steadyLog) ReadCheckpoint(_ context.Context, name string) (events.Checkpoint, error) {
	return events.Checkpoint{Name: name, Version: l.saves.Load()}, nil
}

func (l *steadyLog) WriteCheckpoint(context.Context, events.Checkpoint) (int64, error) {
	return l.saves.Add(1), nil
}

func (l *steadyLog) Follow(ctx context.Context, _ events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for next := l.began; wait.For(ctx, time.Until(next)); {
			var page []events.Recorded
			for ; !next.After(time.Now()) && len(page) < l.maxPage; next = next.Add(time.Millisecond) {
				page = append(page, events.Recorded{Event: events.Event{Time: next.Add(l.ahead)}})
			}
			if !yield(page, nil) {
				return
			}
		}
		yield(nil, ctx.Err())
	}
}

func TestAnUnhurriedJobIsWokenSeldomAndNeverFallsBehind(t *testing.T) {
	for name, c := range map[string]struct {
		unhurried      bool
		backlog, ahead time.Duration
		maxPage, pages int
	}{
		"prompt":                {maxPage: 100, pages: 1000},
		"unhurried":             {unhurried: true, maxPage: 100, pages: 100},
		"behind, in tiny pages": {unhurried: true, backlog: time.Second, maxPage: 1, pages: 2000},
		"a clock runs ahead":    {unhurried: true, ahead: time.Minute, maxPage: 1, pages: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log, pages, applied := newSteadyLog(time.Now().Add(-c.backlog), c.maxPage), 0, 0
				log.ahead = c.ahead
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				apply := func(_ context.Context, page []events.Recorded) error { //nolint:unparam // Attempt.Apply has this type.
					pages, applied = pages+1, applied+len(page)
					return nil
				}
				load := func(context.Context) (Attempt, error) { return Attempt{Apply: apply}, nil }
				require.NoError(t, Job{Store: log, Load: load, Unhurried: c.unhurried}.Run(ctx))
				require.InDelta(t, c.pages, pages, 11)
				require.InDelta(t, (time.Second + c.backlog).Milliseconds(), applied, 11)
			})
		})
	}
}

// bulky is a Fold whose snapshots have a given size.
type bulky struct {
	counter
	size int
}

func (b *bulky) Snapshot() ([]byte, error) { return make([]byte, b.size), nil }

func TestALargeSnapshotIsSavedLessOften(t *testing.T) {
	// Each count includes the save at the end. The largest is saved after 2 s, and then for being a minute old.
	for size, saves := range map[int]int{100: 36, 38_000: 8, 500_000: 3} {
		synctest.Test(t, func(t *testing.T) {
			log := newSteadyLog(time.Now(), 100)
			ctx, cancel := context.WithTimeout(t.Context(), 71*time.Second)
			defer cancel()
			require.NoError(t, NewReplica(log, "bulky", &bulky{size: size}, discard).Run(ctx, func(err error) { t.Error(err) }))
			require.EqualValues(t, saves, log.saves.Load(), "%d bytes", size)
		})
	}
}
