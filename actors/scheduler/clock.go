package scheduler

import "time"

// longestClockFault is how long the wall clock may be ahead without a sale being purged for it.
const longestClockFault = time.Hour

// cautiousClock believes a forward jump of the wall clock only once that has lasted for longestClockFault. Until then it
// goes on from the earlier readings, by the monotonic clock.
type cautiousClock struct {
	wall    func() time.Time
	started time.Time
	// readings are oldest first, and each implies a later start than those before it.
	readings []clockReading
}

type clockReading struct {
	// start is the wall clock's time less the uptime.
	start time.Time
	// replacedAt is the uptime at the next reading. The clock may have been right until then.
	replacedAt time.Duration
}

func newCautiousClock(wall func() time.Time) *cautiousClock {
	c := &cautiousClock{wall: wall, started: time.Now()}
	c.now()
	return c
}

func (c *cautiousClock) now() time.Time {
	uptime := c.uptime()
	start, kept := c.wall().Round(0).Add(-uptime), len(c.readings)
	if kept > 0 {
		c.readings[kept-1].replacedAt = uptime
	}
	for kept > 0 && !c.readings[kept-1].start.Before(start) {
		kept--
	}
	c.readings = append(c.readings[:kept], clockReading{start: start})
	for len(c.readings) > 1 && uptime-c.readings[0].replacedAt >= longestClockFault {
		c.readings = c.readings[1:]
	}
	return c.readings[0].start.Add(uptime)
}

func (c *cautiousClock) uptime() time.Duration { return time.Since(c.started) }

// proven reports whether now may be believed. At first it may not, since the wall clock may have been ahead from the start.
func (c *cautiousClock) proven() bool { return c.uptime() >= longestClockFault }
