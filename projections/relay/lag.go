package relay

import (
	"context"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

// caughtUpFor is how long a finding that Kafka has the whole log stands without being renewed.
const caughtUpFor = 3 * checkpointInterval

// backlog is what a node last found out about the events that Kafka lacks.
type backlog struct {
	// since is the time of the oldest of them, or else the last time at which there were none.
	since    time.Time
	caughtUp bool
}

// lagSeconds asks no store, so it is quick and goes on growing while one is down.
func (r *Relay) lagSeconds() float64 {
	b := r.backlog.Load()
	lag := max(time.Since(b.since), time.Microsecond)
	if b.caughtUp && lag < caughtUpFor {
		return 0
	}
	return lag.Seconds()
}

// measureLag holds the checkpoint against the log, on every node.
func (r *Relay) measureLag(ctx context.Context) {
	for wait.For(ctx, checkpointInterval) {
		found := backlog{since: r.backlog.Load().since}
		asked := time.Now()
		if published, known := r.checkpointed(); known {
			switch next, err := r.eventAfter(ctx, published); {
			case err != nil:
			case next == nil:
				found = backlog{since: asked, caughtUp: true}
			default:
				found.since = next.Time
			}
		}
		r.backlog.Store(&found)
	}
}

// checkpointed is the latest checkpoint that this node has seen in Kafka, if that is of this log.
func (r *Relay) checkpointed() (events.Position, bool) {
	if r.Foreign() != nil {
		return events.Position{}, false
	}
	return *r.checkpoint.Load(), true
}

// Passed reports whether Kafka is known to have every event up to a position, whichever node published them.
func (r *Relay) Passed(ctx context.Context, position events.Position) bool {
	published, known := r.checkpointed()
	// The log may have lost its end since the checkpoint was last judged.
	return known && published.Compare(position) >= 0 && r.find(ctx, published) == nil
}
