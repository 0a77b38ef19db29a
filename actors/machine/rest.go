package machine

import "time"

// rest keeps a batch open after an append, for as long as events keep coming. Buyers who each wait for an answer
// send no more, so it would only slow them.
type rest struct {
	// until is when it ends unless another event comes, and limit when it ends anyway.
	until, limit time.Time
	// lull is how long it waits for each event.
	lull   time.Duration
	events int
}

// newRest follows an append that took so long. Waiting that long for an event costs no more than missing an append does.
func newRest(now time.Time, took, longest time.Duration) rest {
	limit := now.Add(longest)
	return rest{until: earlier(now.Add(took), limit), limit: limit, lull: took}
}

// lasts takes the size of the open batch.
func (r *rest) lasts(now time.Time, events int) bool {
	if events > r.events && now.Before(r.until) {
		r.events, r.until = events, earlier(now.Add(r.lull), r.limit)
	}
	return now.Before(r.until)
}
