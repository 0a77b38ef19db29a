package projections

import "time"

// pace decides when a live view writes. It knows no clock.
//
// In quiet times it writes at once. Under load it rests between commits, so that each carries more. At a peak it
// gives way to selling until its delay or its backlog reaches the limit, and then keeps up for the rest of that peak,
// in large commits.
type pace struct {
	// maxDelay is how old the oldest unwritten event may get at a peak.
	maxDelay time.Duration
	// The pause after a commit is at least rest, and at most longestRest.
	rest, longestRest time.Duration
	// restRatio is how much longer than a commit the pause after it is.
	restRatio time.Duration
	// peakRest is the pause at a peak. A commit writes a page for each sale, however few rows it has.
	peakRest time.Duration

	wroteAt, restUntil time.Time
	windowBegan        time.Time
	// counted is how many events had arrived when the window began.
	counted     int64
	peak, spent bool
	// busyAt is the end of the last window with a peak or a long backlog.
	busyAt time.Time
}

var (
	ordersPace = pace{maxDelay: 11 * time.Second, rest: 5 * time.Millisecond, longestRest: 200 * time.Millisecond, restRatio: 8, peakRest: 750 * time.Millisecond}
	// Nodes serve stock from memory, so only SQL users and restarts read its table.
	stockPace = pace{rest: 100 * time.Millisecond, longestRest: 2 * time.Second, restRatio: 32, peakRest: 750 * time.Millisecond}
)

const (
	peakEventsPerSecond = 5000
	peakWindow          = 100 * time.Millisecond
	// longestLull is how long events may pause within one peak.
	longestLull = time.Second
)

// load describes a backlog.
type load struct {
	// arrived counts all the events ever added.
	arrived int64
	// since is the time of the oldest unwritten event, or zero.
	since time.Time
	// chunks counts the whole ones that are waiting.
	chunks int
}

// wait says how long to wait before asking again, or 0 to write now.
func (p *pace) wait(now time.Time, l load) time.Duration {
	if elapsed := now.Sub(p.windowBegan); elapsed >= peakWindow {
		p.peak = float64(l.arrived-p.counted) >= peakEventsPerSecond*elapsed.Seconds()
		p.windowBegan, p.counted = now, l.arrived
		// A long backlog holds the follower back, which must not pass for the end of the peak.
		if p.peak || l.chunks > 0 {
			p.busyAt = now
		}
		p.spent = p.spent && now.Sub(p.busyAt) < longestLull
	}
	if p.peak && !p.spent && !l.since.IsZero() {
		// The time is another node's. If that clock runs ahead, only a long backlog would end the wait.
		age := now.Sub(l.since)
		if p.spent = l.chunks >= delayedChunks || age >= p.maxDelay || age < -time.Second; !p.spent {
			return peakWindow
		}
	}
	if l.chunks > 0 {
		return 0
	}
	if left := p.wroteAt.Add(p.peakRest).Sub(now); p.peak && left > 0 {
		return min(left, peakWindow)
	}
	return max(0, p.restUntil.Sub(now))
}

// wrote notes a commit.
func (p *pace) wrote(began, ended time.Time) {
	p.restUntil = ended.Add(max(p.rest, min(p.restRatio*ended.Sub(began), p.longestRest)))
	p.wroteAt = ended
}
