package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
)

// vacantLooks is how often in a row the groups must be seen empty, since a member that fails rejoins after retryPause.
const vacantLooks = 3

var errRewinding = errors.New("this log is a copy, or has lost its end; events and payments go on from an earlier point " +
	"as soon as no node of the former log is in the consumer groups")

// rewinder replaces a checkpoint that a copy, a restore or a failover has left behind.
type rewinder struct {
	*Relay
	// accepted is the latest checkpoint that was of this log, which may since have lost even its first event.
	accepted checkpoint
	vacant   int
	// answeredAt is when the log last gave a verdict.
	answeredAt time.Time
}

// related reports whether a checkpoint's log began as this one did.
func (w *rewinder) related(ctx context.Context, c checkpoint) (bool, error) {
	if c.position == w.accepted.position || c.matches(w.accepted.identity) {
		return true, nil
	}
	var log identity
	err := w.identify(ctx, &log)
	return c.matches(log), err
}

// rewind goes back to the newest mark that the log has, or to the start. While the groups have members it waits:
// they may be selling from the log that this one was copied from.
func (w *rewinder) rewind(ctx context.Context, from checkpoint) error {
	looks := w.vacant + 1
	w.vacant = 0
	groups, err := w.openGroups()
	if err != nil {
		return err
	}
	defer groups.close()
	if members, err := groups.members(); err != nil || members > 0 {
		return err
	}
	if looks < vacantLooks {
		w.vacant = looks
		return nil
	}
	to, offsets := checkpoint{lineage: from.lineage}, map[int32]int64{}
	for ; len(to.Marks) > 0; to.Marks = to.Marks[:len(to.Marks)-1] {
		newest := to.Marks[len(to.Marks)-1]
		if err := w.find(ctx, newest.position()); err == nil && !newest.position().IsZero() {
			to.position, offsets = newest.position(), newest.Offsets
			break
		} else if err != nil && !errors.Is(err, events.ErrForeignPosition) {
			return fmt.Errorf("read the event log: %w", err)
		}
	}
	// In this order, a crash in between has it all done again.
	if err := groups.rewindPayments(offsets); err != nil {
		return err
	}
	if err := w.saveCheckpoint(to); err != nil {
		return err
	}
	w.logger.Warn("the log lacks the checkpoint in Kafka, so events are published and payments are taken again from an earlier one",
		"from", from.value(), "to", to.value())
	return nil
}
