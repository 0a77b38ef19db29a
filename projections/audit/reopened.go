package audit

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// closings counts the entries that an end has closed, by item. Like a cancellation, an end that is taken back breaks no
// rule, but staff could use it to clear the list for a friend, so a Verdict shows it.
type closings struct {
	// ended has the items whose end still stands, and thrownOut the entries of ends that were taken back.
	ended     map[int]closing
	thrownOut map[int]int64
	// version is that of the sale's terms, which ended has been held against.
	version int64
}

type closing struct {
	entries int64
	// at is when the last of them left, by its segment's clock, which may be ahead of the sale's.
	at time.Time
}

func (c *closings) note(s *sale, e *events.Recorded) {
	if left, _ := e.Payload.(*pb.LineLeft); left != nil && left.GetReason() == pb.LineLeft_unserved {
		var item int
		if lines := left.GetLines(); len(lines) > 0 {
			item = s.itemIndexes[lines[0].GetItem()]
		}
		c.ended[item] = closing{c.ended[item].entries + 1, e.Time}
		c.checkEnd(s.terms, item, e.Time) // The segment may lag behind the sale's terms.
	}
	if c.version != s.terms.GetVersion() {
		c.version = s.terms.GetVersion()
		for item := range c.ended {
			c.checkEnd(s.terms, item, e.Time)
		}
	}
}

// checkEnd counts an item's closed entries as thrown out, unless the terms still have it ended.
func (c *closings) checkEnd(terms *pb.Terms, item int, at time.Time) {
	closed := c.ended[item]
	if closed.at.After(at) {
		at = closed.at
	}
	at = at.Add(time.Microsecond - 1) // An event's time is cut to the microsecond.
	if items := terms.GetItems(); domain.StateAt(terms, at) == pb.Stock_ended || item < len(items) && itemHasEnded(items[item], at) {
		return
	}
	c.thrownOut[item] += closed.entries
	delete(c.ended, item)
}
