package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"flashsale/events"
	"flashsale/events/kafka"
)

var errUnread = errors.New("the checkpoint in Kafka has not been checked against this log yet")

// Foreign fails unless the latest checkpoint in Kafka is known to be of this log. The topics may then be another
// cluster's, so the node must stay out of both consumer groups.
func (r *Relay) Foreign() error {
	return *r.foreign.Load()
}

// watchCheckpoints keeps Foreign up to date. Every node does, since the one that is elected may be another cluster's.
func (r *Relay) watchCheckpoints(ctx context.Context) {
	for ctx.Err() == nil {
		err := r.readCheckpoints(func(records <-chan *sarama.ConsumerMessage, none bool) error {
			return r.judgeEach(ctx, records, none)
		})
		if ctx.Err() == nil && r.Foreign() != nil {
			r.report(fmt.Errorf("read %s on %s: %w", checkpointTopic.Name, r.connection, err))
		}
		kafka.Pause(ctx, retryPause)
	}
}

func (r *Relay) judgeEach(ctx context.Context, records <-chan *sarama.ConsumerMessage, none bool) error {
	if none {
		r.judge(ctx, fromStart)
	}
	var latest string
	var again <-chan time.Time
	for {
		select {
		case record, ok := <-records:
			if !ok {
				return sarama.ErrOffsetOutOfRange
			}
			if latest = checkpointIn(record); len(records) > 0 {
				continue
			}
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
		if again = nil; !r.judge(ctx, latest) {
			again = time.After(retryPause)
		}
	}
}

// judge reports whether the checkpoint is of this log. While the log does not answer, the last verdict stands.
func (r *Relay) judge(ctx context.Context, checkpoint string) bool {
	position, err := parseCheckpoint(checkpoint)
	foreign := err != nil
	if !foreign && !position.IsZero() {
		err = r.find(ctx, position)
		if foreign = errors.Is(err, events.ErrForeignPosition); foreign {
			err = foreignCheckpoint(checkpoint, err)
		}
	}
	if err == nil || foreign {
		r.foreign.Store(&err)
	}
	if err != nil && ctx.Err() == nil && r.Foreign() != nil {
		r.report(err)
	}
	return err == nil
}

func (r *Relay) find(ctx context.Context, position events.Position) error {
	errFound := errors.New("found")
	err := events.ReadAll(ctx, r.store, position, func([]events.Recorded) error { return errFound })
	if errors.Is(err, errFound) {
		return nil
	}
	return err
}
