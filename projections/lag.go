package projections

import (
	"context"
	"errors"
	"sync"
	"time"

	"flashsale/events"
)

var errSeenEnough = errors.New("seen enough")

// nextEventTime is when the event after a position was decided, or zero if there is none yet.
// It fails with events.ErrForeignPosition for a position that is not of this log.
func nextEventTime(ctx context.Context, store events.Store, after events.Position) (next time.Time, err error) {
	err = readAll(ctx, store, after, func(page []events.Recorded) error {
		next = page[0].Time
		return errSeenEnough
	})
	if errors.Is(err, errSeenEnough) {
		err = nil
	}
	return next, err
}

// lagMeter tells the age of the oldest event that a view lacks.
// It remembers a few answers, so that watching a view that stands still reads only the log's end.
type lagMeter struct {
	store events.Store

	mu   sync.Mutex
	next map[events.Position]time.Time
}

// measure returns 0 only for a view that holds the whole log.
func (m *lagMeter) measure(ctx context.Context, at events.Position) (time.Duration, error) {
	const remembered = 64
	// What once followed this position may have been lost since.
	if last, err := m.store.Last(ctx); err != nil || last == at {
		return 0, err
	}
	m.mu.Lock()
	next, known := m.next[at]
	m.mu.Unlock()
	if !known {
		var err error
		if next, err = nextEventTime(ctx, m.store, at); err != nil || next.IsZero() {
			return 0, err
		}
		m.mu.Lock()
		if m.next == nil || len(m.next) >= remembered {
			m.next = map[events.Position]time.Time{}
		}
		m.next[at] = next
		m.mu.Unlock()
	}
	return max(time.Since(next), time.Microsecond), nil
}
