package machine

import "time"

// patience is how many times longer a rest waits for an event while the batch is smaller than the last.
const patience = 4

// rest keeps a batch open after an append, for as long as events keep coming. Buyers who each wait for an answer
// send no more, so it would only slow them.
type rest struct {
	// until is when it ends unless another event comes, and limit when it ends anyway.
	until, limit time.Time
	// took and appended describe the last append. Waiting that long for an event costs no more than missing an append does.
	took     time.Duration
	appended int
	events   int
}

func newRest(now time.Time, took time.Duration, appended int, longest time.Duration) rest {
	r := rest{limit: now.Add(longest), took: took, appended: appended}
	r.extend(now)
	return r
}

// lasts takes the size of the open batch.
func (r *rest) lasts(now time.Time, events int) bool {
	if events > r.events && now.Before(r.until) {
		r.events = events
		r.extend(now)
	}
	return now.Before(r.until)
}

func (r *rest) extend(now time.Time) {
	lull := r.took
	if r.events < r.appended {
		lull *= patience
	}
	r.until = earlier(now.Add(lull), r.limit)
}
