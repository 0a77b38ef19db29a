package projections

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"flashsale/events"
	"flashsale/projections/tables"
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

// The followers, as the metric of their lag names them.
const followerOrders, followerStockTable, followerMemory = "orders", "stock_table", "stock"

var tableFollowers = map[tables.View]string{tables.Orders: followerOrders, tables.Stock: followerStockTable}

// completeness has the last time of which each follower is known to hold all events. A lag that cannot be measured goes
// on from there.
type completeness struct {
	started time.Time

	mu sync.Mutex
	at map[string]time.Time
}

// note keeps the later of two times, unless the new one is exact.
func (c *completeness) note(follower string, at time.Time, exact bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at == nil {
		c.at = map[string]time.Time{}
	}
	if exact || at.After(cmp.Or(c.at[follower], c.started)) {
		c.at[follower] = at
	}
}

func (c *completeness) lag(follower string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(time.Since(cmp.Or(c.at[follower], c.started)), time.Microsecond)
}

// noteComplete reads nothing: a table that has got as far as memory has all that memory is known to have.
func (v *Views) noteComplete(all tables.Checkpoints) {
	confirmed, _ := v.memory.Confirmed()
	position := v.memory.Position()
	v.complete.note(followerMemory, confirmed, false)
	for _, c := range all {
		if c.Copy == tables.Live && !c.Disowned && !position.IsZero() && c.Position.Compare(position) >= 0 {
			v.complete.note(tableFollowers[c.View], confirmed, false)
		}
	}
}
