// Package standing says whether a log may be sold from. A backup may not until an operator ends its recovery, and the
// source of a move never may again.
//
// The standing is a checkpoint and not an event, so that a backup stays event for event the beginning of its source.
package standing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
)

// CheckpointName is that of the Mark, beside the log.
const CheckpointName = "standing"

// ErrMoved means that a log is the source of a move.
var ErrMoved = errors.New("this event log has been moved by flashsale copy --move, and sells nothing more: " +
	"start the node on the move's target, or, if the move was interrupted, run the same copy --move again")

// Mark is the standing of a log. A log that has none sells.
type Mark struct {
	// Recovering is set on a backup. Moved leaves it as it was, for the target to inherit.
	Recovering bool `json:"recovering,omitzero"`
	// CompleteTo is a time up to which a backup has all that its source had. It is zero if none is known.
	CompleteTo time.Time `json:"complete_to,omitzero"`
	// Copying is set from before a copy writes its first event until it has checked its last.
	Copying bool `json:"copying,omitzero"`
	// MovedIn names the move that this log is the target of.
	MovedIn string `json:"moved_in,omitzero"`
	// Probe means nothing. A copy writes it to find out whether its source and its target are one store.
	Probe string `json:"probe,omitzero"`

	// MovedOut names the move that this log is the source of. HandedOver is set once that move's target has every
	// event. From then on the target may be selling, so the log can be moved nowhere else.
	MovedOut   string `json:"moved_out,omitzero"`
	HandedOver bool   `json:"handed_over,omitzero"`
}

// Moved reports whether the log is the source of a move, finished or not.
func (m Mark) Moved() bool { return m.MovedOut != "" }

// Read returns a log's standing.
func Read(ctx context.Context, store events.Store) (Mark, error) {
	stored, err := store.ReadCheckpoint(ctx, CheckpointName)
	return decode(stored), err
}

// decode takes a damaged mark for a backup's, which an operator can end.
func decode(stored events.Checkpoint) (mark Mark) {
	if stored.Version > 0 && json.Unmarshal(stored.Value, &mark) != nil {
		return Mark{Recovering: true}
	}
	return mark
}

// Update changes a log's standing. If another process does so meanwhile, change is called again, with that one's mark.
func Update(ctx context.Context, store events.Store, change func(*Mark) error) (Mark, error) {
	for {
		stored, err := store.ReadCheckpoint(ctx, CheckpointName)
		if err != nil {
			return Mark{}, err
		}
		before := decode(stored)
		mark := before
		if err := change(&mark); err != nil || mark == before {
			return before, err
		}
		if stored.Value, err = json.Marshal(mark); err == nil {
			_, err = store.WriteCheckpoint(ctx, stored)
		}
		if !errors.Is(err, events.ErrConflict) {
			return mark, err
		}
	}
}

// Check fails with ErrMoved for the source of a move. With beginRecovery, any other log is recovering from then on.
func Check(ctx context.Context, store events.Store, beginRecovery bool) error {
	_, err := Update(ctx, store, func(m *Mark) error {
		if m.Moved() {
			return ErrMoved
		}
		m.Recovering = m.Recovering || beginRecovery
		return nil
	})
	if err != nil && !errors.Is(err, ErrMoved) {
		return fmt.Errorf("find out whether the event log is a backup: %w", err)
	}
	return err
}
