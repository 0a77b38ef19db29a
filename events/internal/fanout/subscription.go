package fanout

import (
	"context"
	"slices"
	"sort"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

// subscription is one call of the Source, and the latest pages that it has brought. The hub's lock guards it.
type subscription struct {
	cancel    context.CancelFunc
	followers int

	pages []page
	kept  int
	end   events.Position
	// untaken counts the events of the last page, until a follower has had it. taken then lets the next come.
	untaken int
	taken   chan struct{}
	// err is set once it has ended. changed is closed and replaced then, and with each page.
	err     error
	changed chan struct{}
}

// page is consecutive events, and the position just before them.
type page struct {
	after   events.Position
	events  []events.Recorded
	arrived time.Time
}

func (s *subscription) add(arrived []events.Recorded) {
	s.pages = append(s.pages, page{s.end, arrived, time.Now()})
	s.end, s.kept, s.untaken = arrived[len(arrived)-1].Position, s.kept+len(arrived), len(arrived)
	s.announce()
}

func (s *subscription) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// droppable counts the events that it keeps for the slower followers only.
func (s *subscription) droppable() int { return s.kept - s.untaken }

func (s *subscription) dropPage() (dropped int) {
	dropped = len(s.pages[0].events)
	s.pages[0], s.pages, s.kept = page{}, s.pages[1:], s.kept-dropped
	return dropped
}

// has reports whether it can go on from a position.
func (s *subscription) has(position events.Position) bool {
	_, rest := s.find(position)
	return position == s.end || len(rest) > 0
}

// find returns the events after a position to the end of their page, and that page's index.
func (s *subscription) find(position events.Position) (int, []events.Recorded) {
	i := sort.Search(len(s.pages), func(i int) bool { return s.pages[i].after.Compare(position) > 0 }) - 1
	if i < 0 {
		return i, nil
	}
	p := s.pages[i]
	if p.after == position {
		return i, p.events
	}
	n, found := slices.BinarySearchFunc(p.events, position, func(e events.Recorded, p events.Position) int { return e.Position.Compare(p) })
	if !found || p.events[n].Position != position {
		return i, nil
	}
	return i, p.events[n+1:]
}

// take joins small pages in the follower's buffer, since a follower may pay for each visit, as with a round trip.
func (s *subscription) take(after events.Position, buffer *[]events.Recorded) []events.Recorded {
	i, rest := s.find(after)
	if len(rest) > 0 && s.joins(i+1, len(rest)) {
		for rest = append((*buffer)[:0], rest...); s.joins(i+1, len(rest)); i++ {
			rest = append(rest, s.pages[i+1].events...)
		}
		*buffer = rest
	}
	if s.untaken > 0 && (i == len(s.pages)-1 || after == s.end) {
		s.untaken = 0
		wait.Signal(s.taken)
	}
	return rest
}

func (s *subscription) joins(i, events int) bool {
	return i < len(s.pages) && events+len(s.pages[i].events) <= joinedEvents
}

// stalled is true if its source has long been waiting for a follower, and so cannot have noticed a fault or a restore.
func (s *subscription) stalled() bool {
	return s.untaken > 0 && time.Since(s.pages[len(s.pages)-1].arrived) > keptFor
}
