package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/wait"
)

const logLostAfter = 5 * time.Second

// vacantLooks is how often in a row the groups must be seen empty, since a member that fails rejoins after retryPause.
const vacantLooks = 3

var errRewinding = errors.New("this log is a copy, or may have lost its end; events and payments go on from an earlier point " +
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

var errUnread = errors.New("the checkpoint in Kafka has not been checked against this log yet")

// Foreign fails unless the latest checkpoint in Kafka is known to be of this log. The topics may then be another
// cluster's, so the node must stay out of both consumer groups.
func (r *Relay) Foreign() error {
	return *r.foreign.Load()
}

// watchCheckpoints keeps Foreign up to date. Every node does, since the one that is elected may be another cluster's.
func (r *Relay) watchCheckpoints(ctx context.Context) {
	w := &rewinder{Relay: r, answeredAt: time.Now()}
	for ctx.Err() == nil {
		err := r.readCheckpoints(func(records <-chan *sarama.ConsumerMessage, none bool) error {
			return w.judgeEach(ctx, records, none)
		})
		if ctx.Err() == nil && r.Foreign() != nil {
			r.fail(fmt.Errorf("read %s on %s: %w", checkpointTopic.Name, r.connection, err))
		}
		wait.For(ctx, retryPause)
	}
}

// judgeEach also judges the same checkpoint again and again, since the log may lose it.
func (w *rewinder) judgeEach(ctx context.Context, records <-chan *sarama.ConsumerMessage, none bool) error {
	if none {
		w.judge(ctx, nil)
	}
	var latest *sarama.ConsumerMessage
	var again <-chan time.Time
	for {
		select {
		case record, ok := <-records:
			if !ok {
				return sarama.ErrOffsetOutOfRange
			}
			if latest, w.vacant = record, 0; len(records) > 0 {
				continue
			}
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
		w.judge(ctx, latest)
		again = time.After(retryPause)
	}
}

// judge notes whether the checkpoint is of this log. Through a short outage of the log the last verdict stands; after
// that the node leaves the consumer groups to those that still have the log.
func (w *rewinder) judge(ctx context.Context, record *sarama.ConsumerMessage) {
	c, err := parseCheckpoint(record)
	foreign, related := err != nil, false
	if !foreign {
		err = follow.Check(ctx, w.store, c.position)
	}
	if err == nil && c.precedes(w.store.Epochs().State().Current) {
		foreign, related, err = true, true, fmt.Errorf("the checkpoint in the topic %s is of %s: %w", checkpointTopic.Name, c.Epoch, errRewinding)
	}
	if !foreign && errors.Is(err, events.ErrForeignPosition) {
		foreign = true
		switch related, err = w.related(ctx, c); {
		case err != nil:
		case related:
			err = fmt.Errorf("the checkpoint %s in the topic %s: %w: %w", c.value(), checkpointTopic.Name, events.ErrForeignPosition, errRewinding)
		default:
			err = foreignCheckpoint(c.value(), events.ErrForeignPosition)
		}
	}
	if err == nil {
		w.accepted = c
		w.checkpoint.Store(&c.position)
	}
	if err == nil || foreign {
		w.answeredAt = time.Now()
	}
	if err == nil || foreign || time.Since(w.answeredAt) > logLostAfter {
		w.foreign.Store(new(err))
	}
	if related {
		err = cmp.Or(w.rewind(ctx, c), err)
	}
	if err != nil && ctx.Err() == nil && w.Foreign() != nil {
		w.fail(err)
	}
}

// related reports whether a checkpoint is of this log, or of a copy, a backup or a standby of it.
func (w *rewinder) related(ctx context.Context, c checkpoint) (bool, error) {
	if c.position == w.accepted.position || c.names(w.accepted.Log) {
		return true, nil
	}
	log, err := w.logID(ctx)
	return c.names(log), err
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
	to.Epoch = w.store.Epochs().State().Current
	for ; len(to.Marks) > 0; to.Marks = to.Marks[:len(to.Marks)-1] {
		newest := to.Marks[len(to.Marks)-1]
		if err := follow.Check(ctx, w.store, newest.position()); err == nil && !newest.position().IsZero() {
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
	w.logger.Warn("the log may lack what followed an earlier checkpoint in Kafka, so events are published and payments are taken again from there",
		"from", from.value(), "to", to.value())
	return nil
}
