package follow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
)

// Progress is the stored value of a Cursor. The zero Progress is at the start of the log.
type Progress struct {
	// Label tells an operator which follower this is.
	Label string `json:"label,omitempty"`
	// Holder is the process that has the lease, if any.
	Holder string `json:"holder,omitempty"`
	// At is the last event that the follower has dealt with.
	At Mark `json:"at"`
	// Previous and Floor are where to go back to if the log lacks At. Previous was saved before At. Floor is where the
	// follower began, and then the latest SalePurged, which outlasts the events around it.
	Previous Mark `json:"previous"`
	Floor    Mark `json:"floor"`
	// Failures counts the attempts since one succeeded, and Error is the last one's.
	Failures int64  `json:"failures,omitempty"`
	Error    string `json:"error,omitempty"`
	// FailedAt is the Unix time of the last failure, and Gone says that the destination answered that it is gone for good.
	FailedAt int64 `json:"failed_at,omitempty"`
	Gone     bool  `json:"gone,omitempty"`
	// Refused, if set, is the event that holds the follower up.
	Refused Refused `json:"refused,omitzero"`
	// Skips counts the events that an operator has passed over, and Skipped is the last of them.
	Skips   int64   `json:"skips,omitempty"`
	Skipped Refused `json:"skipped,omitzero"`
	// RollCall is set by Forget, and cleared by any node that runs the follower.
	RollCall bool `json:"roll_call,omitempty"`
	// Forgotten stops the nodes that run the follower, until a node begins it anew.
	Forgotten bool `json:"forgotten,omitempty"`
}

// Advance moves on to an event that has been dealt with, which ends the failures.
func (p *Progress) Advance(to Mark) {
	p.At, p.Failures, p.Error, p.FailedAt, p.Gone, p.Refused = to, 0, "", 0, false, Refused{}
}

// Timing is that of a Cursor's lease. Renewal must be below half of Lease, and Lease below Takeover.
type Timing struct{ Renewal, Lease, Takeover time.Duration }

// forever is the lease on a log that no other process can open.
const forever = 365 * 24 * time.Hour

// Cursor is a follower's progress, kept in one of the log's checkpoints so that every node can see it.
//
// It is also that follower's Lease. While events are pending, the holder writes the checkpoint at each renewal, and
// another node takes over once it has seen events pending and no write for the takeover time. So an idle follower costs
// no writes, and no two clocks are compared.
type Cursor struct {
	store       events.Store
	name, label string
	timing      Timing
	logger      *slog.Logger
	id          string
	lag         *Lag
	locator     locator
	// begun says that this node runs the follower.
	begun atomic.Bool

	// These belong to Claim and Release. version is the checkpoint's, as last seen.
	version                 int64
	writtenAt, pendingSince time.Time

	mu sync.Mutex
	// progress is ahead of the checkpoint while this node has the lease, and otherwise as last seen.
	progress Progress
	held     bool
}

// NewCursor takes the name of its checkpoint. The other settings matter only if the cursor is claimed.
func NewCursor(store events.Store, name, label string, timing Timing, logger *slog.Logger) *Cursor {
	return &Cursor{
		store: store, name: name, label: label, timing: timing, logger: logger,
		id: rand.Text(), lag: NewLag(store), locator: locator{store: store},
	}
}

// stored is what one read of the checkpoint found. It is not known if it was never written, or has been forgotten.
type stored struct {
	Progress
	version int64
	known   bool
}

func (c *Cursor) read(ctx context.Context) (s stored, err error) {
	found, err := c.store.ReadCheckpoint(ctx, c.name)
	if s.version, s.known = found.Version, len(found.Value) > 0; err == nil && s.known {
		err = json.Unmarshal(found.Value, &s.Progress)
	}
	if err != nil {
		return stored{version: s.version}, fmt.Errorf("read the checkpoint %s: %w", c.name, err)
	}
	s.known = s.known && !s.Forgotten
	return s, nil
}

func (c *Cursor) write(ctx context.Context, p Progress, over int64) (version int64, err error) {
	value, err := json.Marshal(p)
	if err == nil {
		version, err = c.store.WriteCheckpoint(ctx, events.Checkpoint{Name: c.name, Version: over, Value: value})
	}
	if err != nil {
		return over, fmt.Errorf("save the checkpoint %s: %w", c.name, err)
	}
	return version, nil
}

// Begin makes a follower known to the log, at a position, unless it is known already.
func (c *Cursor) Begin(ctx context.Context, at events.Position) error {
	return c.BeginLike(ctx, c.startingAt(Mark{Position: at}))
}

// BeginLike is Begin at the place of another follower.
func (c *Cursor) BeginLike(ctx context.Context, other Progress) error {
	c.begun.Store(true)
	s, err := c.readAndAnswer(ctx)
	if err == nil && !s.known {
		s.Progress = Progress{Label: c.label, At: other.At, Previous: other.Previous, Floor: other.Floor}
		if _, err = c.write(ctx, s.Progress, s.version); errors.Is(err, events.ErrConflict) {
			return c.BeginLike(ctx, other) // Another node was first.
		}
	}
	c.set(s.Progress, false)
	return err
}

// Record stores the progress of a follower that has a lease of another kind, and the event that holds it up, if any.
func (c *Cursor) Record(ctx context.Context, at Mark, refused Refused) error {
	s, err := c.read(ctx)
	p := c.startingAt(at)
	if p.Skips, p.Skipped = s.Skips, s.Skipped; refused.ID() != s.Skipped.ID() {
		p.Refused = refused
	}
	if err == nil && (!s.known || s.At.Position != at.Position || s.Refused != p.Refused) {
		_, err = c.write(ctx, p, s.version)
	}
	return err
}

func (c *Cursor) startingAt(m Mark) Progress {
	return Progress{Label: c.label, At: m, Previous: m, Floor: m}
}

// Stored reads the saved progress, and reports whether the log knows the follower.
func (c *Cursor) Stored(ctx context.Context) (p Progress, known bool, err error) {
	s, err := c.read(ctx)
	return s.Progress, s.known, err
}

// Passed reports whether the stored progress is known to be at or after a position, or the log has no such follower.
func (c *Cursor) Passed(ctx context.Context, position events.Position) bool {
	s, err := c.read(ctx)
	if err != nil || !s.known {
		return err == nil
	}
	at, err := c.locator.locate(ctx, s.Progress)
	return err == nil && at.Position.Compare(position) >= 0
}

// Look reads the progress and measures the lag, for State. It is for a cursor that this node does not claim.
func (c *Cursor) Look(ctx context.Context) (known bool, err error) {
	s, err := c.read(ctx)
	if err == nil && s.known {
		_, _, err = c.observe(ctx, s.Progress)
	}
	return s.known, err
}

// observe finds where stored progress is in this log, and whether any events follow.
func (c *Cursor) observe(ctx context.Context, p Progress) (at Mark, pending bool, err error) {
	c.set(p, false)
	var lag time.Duration
	if at, err = c.locator.locate(ctx, p); err == nil {
		lag, err = c.lag.Measure(ctx, at.Position)
	}
	if err != nil {
		return at, false, fmt.Errorf("read the event log: %w", err)
	}
	return at, lag > 0, nil
}

// State is from memory, so it does not wait for the log.
func (c *Cursor) State() (p Progress, held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress, c.held
}

// Lag is from memory too.
func (c *Cursor) Lag() time.Duration { return c.lag.Latest() }

// Update changes the progress while this node has the lease. The next renewal saves it.
func (c *Cursor) Update(change func(*Progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.progress)
}

func (c *Cursor) set(p Progress, held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress, c.held = p, held
}

// Claim implements Lease.
func (c *Cursor) Claim(ctx context.Context) (time.Duration, error) {
	s, err := c.readAndAnswer(ctx)
	if err != nil {
		return 0, err
	}
	claim := c.take
	if _, held := c.State(); held {
		claim = c.renew
	}
	lasts, err := claim(ctx, s)
	switch {
	case errors.Is(err, events.ErrConflict):
		return 0, nil
	case lasts > 0 && !c.store.Shared():
		return forever, err
	}
	return lasts, err
}

func (c *Cursor) take(ctx context.Context, s stored) (time.Duration, error) {
	p := s.Progress
	if !s.known && !s.Forgotten {
		p, _ = c.State()
		p.Holder = ""
	}
	if p.Forgotten {
		c.set(p, false)
		return 0, nil
	}
	at, pending, err := c.observe(ctx, p)
	if !pending || s.version != c.version {
		c.pendingSince = time.Time{}
	}
	if c.version = s.version; pending && c.pendingSince.IsZero() {
		c.pendingSince = time.Now()
	}
	abandoned := pending && time.Since(c.pendingSince) > c.timing.Takeover
	if vacant := p.Holder == "" || p.Holder == c.id || !c.store.Shared() || abandoned; err != nil || !vacant {
		return 0, err
	}
	if at.Position.Event != p.At.Position.Event {
		c.logger.Warn("the log lacks the last event that a follower had, so it goes on from an earlier one",
			"from", p.At.Position.String(), "to", at.Position.String())
		p.Previous, p.Refused = at, Refused{}
	}
	p.Label, p.Holder, p.At = c.label, c.id, at
	if err := c.save(ctx, p, s); err != nil {
		return 0, err
	}
	c.set(p, true)
	return c.timing.Lease, nil
}

// isOurs is false after a takeover, after a skip, and after a restore has brought back one of this node's earlier writes.
func (c *Cursor) isOurs(s stored) bool {
	p, _ := c.State()
	return s.Holder == c.id && s.Skips == p.Skips && s.version >= c.version
}

func (c *Cursor) renew(ctx context.Context, s stored) (time.Duration, error) {
	if !c.isOurs(s) {
		return 0, nil
	}
	p := c.progressAfter(s)
	lag, err := c.lag.Measure(ctx, p.At.Position)
	switch age := time.Since(c.writtenAt); {
	case err != nil:
		return 0, fmt.Errorf("read the event log: %w", err)
	case p == s.Progress && (lag == 0 || !c.store.Shared()):
		// No other node can have seen a pending event yet, so none has begun to count.
		return c.timing.Lease, nil
	case age < c.timing.Renewal:
		return c.timing.Lease - age, nil
	}
	return c.timing.Lease, c.save(ctx, p, s)
}

// progressAfter is what to write over the stored value.
func (c *Cursor) progressAfter(s stored) Progress {
	p, _ := c.State()
	if p.Previous = s.Previous; p.At != s.At {
		p.Previous = s.At
	}
	return p
}

func (c *Cursor) save(ctx context.Context, p Progress, over stored) (err error) {
	began := time.Now()
	if c.version, err = c.write(ctx, p, over.version); err == nil {
		c.writtenAt = began
	}
	return err
}

// Release implements Lease, and saves the progress. If it fails, the next holder waits a little and repeats a little.
func (c *Cursor) Release(ctx context.Context) error {
	p, _ := c.State()
	c.set(p, false)
	s, err := c.read(ctx)
	if err != nil || !c.isOurs(s) {
		return err
	}
	p = c.progressAfter(s)
	p.Holder = ""
	return c.save(ctx, p, s)
}
