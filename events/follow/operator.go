package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"flashsale/events"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// An operator's commands change a cursor's checkpoint, and the nodes that run the follower see that at their next claim.
// So any node can take them. Their errors are a *pb.Refusal unless the log has failed.

// Refused is an event that a follower's destination keeps refusing, though it is sent alone.
type Refused struct {
	Mark Mark   `json:"mark"`
	Type string `json:"type"`
	Sale string `json:"sale,omitempty"`
	// Bytes is the size of what was sent.
	Bytes  int  `json:"bytes"`
	Purges bool `json:"purges,omitempty"`
}

// RefusalOf describes an event that was sent in so many bytes.
func RefusalOf(e *events.Recorded, bytes int) Refused {
	_, purges := events.PurgeOf(e)
	return Refused{Mark: MarkOf(e), Type: e.Type(), Sale: e.Stream.Sale, Bytes: bytes, Purges: purges}
}

// ID is the event's.
func (r Refused) ID() uuid.UUID { return r.Mark.Position.Event }

// IsZero reports whether there is no such event.
func (r Refused) IsZero() bool { return r == Refused{} }

func (r Refused) String() string {
	return fmt.Sprintf("the event %s (%s, %d bytes)", r.ID(), r.Type, r.Bytes)
}

// UnknownFollower is the answer to a command for a follower that the log does not know.
func UnknownFollower() error {
	return pb.Refuse(pb.Refusal_not_found, "there is no webhook with this name; flashsale webhooks lists them")
}

// Skip passes over the event that the follower's destination keeps refusing, and returns it. With an id it passes over
// no other event, and is safe to repeat.
func (c *Cursor) Skip(ctx context.Context, id uuid.UUID) (skipped Refused, repeat bool, err error) {
	repeats := func(s stored) bool { return id != uuid.Nil && s.Skipped.ID() == id }
	last, err := c.store.Last(ctx)
	if err != nil {
		return Refused{}, false, fmt.Errorf("read the event log: %w", err)
	}
	// The holder may need a moment to narrow a failed batch down to one event, and to save that.
	s, err := c.await(ctx, 2*c.timing.Lease, func(s stored) bool { return !s.Refused.IsZero() || repeats(s) || s.At.Position == last })
	switch {
	case err != nil:
		return Refused{}, false, err
	case !s.known:
		return Refused{}, false, UnknownFollower()
	case repeats(s):
		return s.Skipped, true, nil
	case s.Refused.IsZero() && s.Error != "":
		return Refused{}, false, pb.Refuse(pb.Refusal_wrong_status, "nothing was skipped, since no single event has been refused so far: %s", s.Error)
	case s.Refused.IsZero():
		return Refused{}, false, pb.Refuse(pb.Refusal_wrong_status, "nothing was skipped, since no event is being refused")
	case id != uuid.Nil && s.Refused.ID() != id:
		return Refused{}, false, pb.Refuse(pb.Refusal_wrong_status, "nothing was skipped, since what is refused now is %s", s.Refused)
	}
	p := s.Progress
	p.Previous, p.Skipped, p.Skips = p.At, p.Refused, p.Skips+1
	if p.Refused.Purges {
		p.Floor = p.Refused.Mark
	}
	p.Advance(p.Refused.Mark)
	switch _, err = c.write(ctx, p, s.version); {
	case errors.Is(err, events.ErrConflict):
		return c.Skip(ctx, p.Skipped.ID())
	case err != nil:
		return Refused{}, false, pb.Refuse(pb.Refusal_outcome_unknown, "%s may have been skipped; repeat this with its id", p.Skipped)
	}
	return p.Skipped, false, nil
}

// Forget makes a follower unknown to the log. It refuses while any node runs the follower, unless the destination has
// said that it is gone. Those nodes then stop.
func (c *Cursor) Forget(ctx context.Context) error {
	seen, _ := c.State()
	s, err := c.await(ctx, c.timing.Lease, func(s stored) bool { return s.Gone || !seen.Gone }) // The holder saves it soon.
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		return c.erase(ctx, s.version)
	}
	inUse := c.begun.Load()
	if err == nil && s.known && !s.Gone && !inUse && c.store.Shared() {
		s, err = c.callRoll(ctx, s)
		inUse = !s.RollCall
	}
	switch {
	case err != nil:
	case !s.known:
		return UnknownFollower()
	case s.Gone:
		if _, err = c.write(ctx, Progress{Forgotten: true}, s.version); err == nil {
			c.Update(func(p *Progress) { p.Forgotten = true })
		}
	case inUse:
		return pb.Refuse(pb.Refusal_wrong_status, "a running node still sends events to %s; first start every node without it", s.Label)
	default:
		err = c.erase(ctx, s.version)
	}
	if errors.Is(err, events.ErrConflict) {
		return c.Forget(ctx)
	}
	return err
}

// erase leaves no trace, so a node that was cut off from the log during the roll call writes its progress again.
func (c *Cursor) erase(ctx context.Context, over int64) error {
	_, err := c.store.WriteCheckpoint(ctx, events.Checkpoint{Name: c.name, Version: over})
	return err
}

// callRoll asks whether any node runs the follower, which an idle follower's checkpoint does not show.
func (c *Cursor) callRoll(ctx context.Context, s stored) (stored, error) {
	s.RollCall = true
	if _, err := c.write(ctx, s.Progress, s.version); err != nil {
		return s, err
	}
	return c.await(ctx, c.timing.Lease, func(s stored) bool { return !s.RollCall })
}

// readAndAnswer is read for a node that runs the follower, and so answers a roll call.
func (c *Cursor) readAndAnswer(ctx context.Context) (stored, error) {
	s, err := c.read(ctx)
	if err == nil && s.RollCall {
		s.RollCall = false
		if s.version, err = c.write(ctx, s.Progress, s.version); errors.Is(err, events.ErrConflict) {
			return c.readAndAnswer(ctx)
		}
	}
	return s, err
}

// await reads the checkpoint until it is as wanted, the follower is unknown, or the patience is over.
func (c *Cursor) await(ctx context.Context, patience time.Duration, wanted func(stored) bool) (s stored, err error) {
	const interval = 50 * time.Millisecond
	began := time.Now()
	if !wait.Until(ctx, interval, func() bool {
		s, err = c.read(ctx)
		return err != nil || !s.known || wanted(s) || time.Since(began) >= patience
	}) {
		return s, ctx.Err()
	}
	return s, err
}
