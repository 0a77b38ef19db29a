package lists

import "sync"

// QueueClock gives the times by which one sale's entries queue on a node. Unlike the node's clock, it never steps back.
// It is safe for concurrent use.
type QueueClock struct {
	mutex sync.Mutex
	last  int64
}

// Next is a time in microseconds that is later than any before it.
func (c *QueueClock) Next(atLeast int64) int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.last = max(atLeast, c.last+1)
	return c.last
}
