package replay

import (
	"time"

	"flashsale/projections/export"
)

// clock puts no event before one that it depends on.
//
// Times are not in log order, and nodes' clocks disagree, so a plain cut at an instant could keep a payment
// and drop its hold, or count a unit as sold in one segment before another let go of it.
type clock struct {
	sale     time.Time
	segments []segmentClock
}

type segmentClock struct {
	now             time.Time
	grants, returns moves
}

// moves are those that a giver has logged and the taker has not, oldest first.
type moves []move

type move struct {
	runningTotal int64
	at           time.Time
}

// take drops the moves up to a running total, and returns the time of the last.
func (m *moves) take(runningTotal int64) (at time.Time) {
	for len(*m) > 0 && (*m)[0].runningTotal <= runningTotal {
		at, *m = (*m)[0].at, (*m)[1:]
	}
	return at
}

func newClock(created time.Time, segments int) clock {
	c := clock{sale: created, segments: make([]segmentClock, segments)}
	for i := range c.segments {
		c.segments[i].now = created
	}
	return c
}

// place is the time at which an event counts. Events must come in log order.
func (c *clock) place(eventType string, row *export.Row) time.Time {
	at := row.Time(export.Time)
	if !row.Has(export.Segment) {
		c.sale = later(c.sale, at)
		return c.sale
	}
	segment := &c.segments[row.Int(export.Segment)]
	switch eventType {
	case "StockGranted":
		c.sale = later(c.sale, at)
		segment.grants = append(segment.grants, move{row.Int(export.GrantedTotal), c.sale})
		return c.sale
	case "StockReclaimed":
		c.sale = later(later(c.sale, at), segment.returns.take(row.Int(export.ReclaimedTotal)))
		return c.sale
	case "StockReceived":
		at = later(at, segment.grants.take(row.Int(export.ReceivedTotal)))
	case "StockReturned":
		segment.returns = append(segment.returns, move{row.Int(export.ReturnedTotal), later(segment.now, at)})
	}
	segment.now = later(segment.now, at)
	return segment.now
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
