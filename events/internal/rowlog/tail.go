package rowlog

import (
	"sort"
	"sync"
	"time"

	"flashsale/events"
)

const (
	// tailBytes bounds the memory of a tail. It holds some 30,000 purchases.
	tailBytes = 16 << 20
	// decodedEventBytes is about what an event takes in memory beyond its stored size.
	decodedEventBytes = 384
	// backlogEvents in one read suggest that there are more, so the next poll does not wait.
	backlogEvents = pageEvents / 4
)

// chunk is the events that follow a position, with nothing but holes between them.
type chunk struct {
	after  events.Position
	events []events.Recorded
	bytes  int
}

func (c chunk) end() events.Position {
	if len(c.events) == 0 {
		return c.after
	}
	return c.events[len(c.events)-1].Position
}

// extend adds events that lie right behind c's own in memory, as those of one commit do.
func (c *chunk) extend(next []events.Recorded, bytes int) bool {
	size := len(c.events) + len(next)
	if size > min(cap(c.events), backlogEvents) || &c.events[:size][len(c.events)] != &next[0] {
		return false
	}
	c.events, c.bytes = c.events[:size], c.bytes+bytes
	return true
}

// since is the events after a position, if that is after's or one of theirs.
func (c chunk) since(position events.Position) ([]events.Recorded, bool) {
	if position == c.after {
		return c.events, true
	}
	i := sort.Search(len(c.events), func(i int) bool { return c.events[i].Position.Major >= position.Major })
	if i == len(c.events) || c.events[i].Position != position {
		return nil, false
	}
	return c.events[i+1:], true
}

// fromLastPurge drops what comes before the chunk's last SalePurged, if it has one.
func (c chunk) fromLastPurge() (chunk, bool) {
	for i := len(c.events) - 1; i >= 0; i-- {
		if c.events[i].Stream.Kind != events.KindSale {
			continue
		}
		if _, purges := events.PurgeOf(&c.events[i]); purges {
			if i > 0 {
				c.after, c.events = c.events[i-1].Position, c.events[i:]
			}
			return c, true
		}
	}
	return c, false
}

func (c chunk) memory() int {
	return c.bytes + decodedEventBytes*len(c.events)
}

// tail is the newest part of the log, decoded. Followers that are close behind share it, and its polls.
type tail struct {
	poll time.Duration

	mutex  sync.Mutex
	known  bool
	end    events.Position
	chunks []chunk
	memory int
	pollAt time.Time
	// changed is closed and replaced whenever known or end changes.
	changed chan struct{}
}

// tailRead is what a follower finds in the tail. With no page and no reason to wait, it must read the table.
type tailRead struct {
	page        []events.Recorded
	atEnd, wait bool
	pollAt      time.Time
	changed     chan struct{}
}

func newTail(poll time.Duration) *tail {
	return &tail{poll: poll, changed: make(chan struct{})}
}

func (t *tail) after(position events.Position, buffer []events.Recorded) tailRead {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	seen := tailRead{page: buffer, pollAt: t.pollAt, changed: t.changed}
	if t.known && position == t.end {
		seen.atEnd, seen.wait = true, t.poll == 0 || time.Now().Before(t.pollAt)
		if !seen.wait {
			t.pollAt = time.Now().Add(t.poll)
		}
		return seen
	}
	i := sort.Search(len(t.chunks), func(i int) bool { return t.chunks[i].end().Major > position.Major })
	if i == len(t.chunks) {
		return seen
	}
	later, found := t.chunks[i].since(position)
	if !found {
		return seen
	}
	seen.page = append(seen.page, later...)
	for i++; i < len(t.chunks) && len(seen.page)+len(t.chunks[i].events) <= pageEvents; i++ {
		seen.page = append(seen.page, t.chunks[i].events...)
	}
	return seen
}

// addWritten takes what this process has just committed. If others wrote in between, a poll fetches both.
func (t *tail) addWritten(written []chunk) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, c := range written {
		if !t.join(c) && (t.poll == 0 || !t.known) {
			t.restart(c)
		}
	}
	t.wake()
}

// addRead takes what a follower read from the table after it saw the tail.
func (t *tail) addRead(read chunk, seen tailRead) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if seen.atEnd && len(read.events) >= backlogEvents {
		t.pollAt = time.Time{}
	}
	unchanged := seen.changed == t.changed
	switch {
	case len(read.events) == 0:
		// The log ended here at a moment after the tail last changed, so a tail that ends elsewhere is out of date.
		if !unchanged || seen.atEnd {
			return
		}
		t.restart(read)
	case t.poll == 0 || t.known && read.end().Major <= t.end.Major:
		return
	case !t.join(read):
		t.restart(read)
		t.pollAt = time.Time{}
	}
	t.wake()
}

// forget sends the followers to the table.
func (t *tail) forget() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.known, t.chunks, t.memory = false, nil, 0
	t.wake()
}

// join adds the part of c that is new, if c reaches back to the tail's end.
func (t *tail) join(c chunk) bool {
	later, found := c.since(t.end)
	if !t.known || !found {
		return false
	}
	if c.after, c.events = t.end, later; len(c.events) == 0 {
		return true
	}
	// Any process may remove the sale's events from here on, and the tail would not notice.
	c, purges := c.fromLastPurge()
	if purges {
		t.chunks, t.memory = nil, 0
	}
	t.chunks, t.end, t.memory = append(t.chunks, c), c.end(), t.memory+c.memory()
	for t.memory > tailBytes {
		t.memory -= t.chunks[0].memory()
		t.chunks[0] = chunk{}
		t.chunks = t.chunks[1:]
	}
	return true
}

func (t *tail) restart(c chunk) {
	t.known, t.end, t.chunks, t.memory = true, c.after, nil, 0
	t.join(c)
}

func (t *tail) wake() {
	close(t.changed)
	t.changed = make(chan struct{})
}
