package relay

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/kafka"
)

// checkpointInterval bounds what is published twice after a crash.
const checkpointInterval = time.Second

// election is told by the consumer group when this node's term begins and ends.
type election struct {
	relay *Relay
}

func (e election) Setup(session sarama.ConsumerGroupSession) error {
	if len(session.Claims()[checkpointTopic.Name]) == 0 {
		e.relay.report(nil) // Standing by is all that this node has to do.
	}
	return nil
}

func (election) Cleanup(sarama.ConsumerGroupSession) error {
	return nil
}

func (e election) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	ctx, cancel := context.WithCancel(session.Context())
	go func() {
		defer cancel()
		for range claim.Messages() { // The claim matters, not its records.
		}
	}()
	if claim.Partition() == 0 {
		e.relay.active.Set(1)
		defer e.relay.active.Set(0)
		e.relay.persist(ctx, e.relay.publishFromCheckpoint)
	}
	<-ctx.Done()
	return nil
}

// publishFromCheckpoint follows the log until ctx ends or something fails.
func (r *Relay) publishFromCheckpoint(ctx context.Context) error {
	saved, err := r.loadCheckpoint(ctx)
	if err != nil {
		return err
	}
	start := saved
	var published atomic.Pointer[events.Position]
	published.Store(&start)
	save := func() error {
		position := *published.Load()
		if position == saved {
			return nil
		}
		err := r.saveCheckpoint(position)
		if err == nil {
			saved = position
		}
		return err
	}

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		return r.store.Follow(ctx, start, func(page []events.Recorded) error {
			if err := r.publish(page); err != nil {
				return err
			}
			published.Store(new(page[len(page)-1].Position))
			return nil
		})
	})
	tasks.Go(func() error {
		for kafka.Pause(ctx, checkpointInterval) {
			if err := save(); err != nil {
				return err
			}
			if r.caughtUpOrMoving(ctx, start, saved) {
				r.report(nil)
			}
		}
		return nil
	})
	err = tasks.Wait()
	_ = save() // If this fails, the last second's events are published again.
	if errors.Is(err, events.ErrForeignPosition) {
		return foreignCheckpoint(start.String(), err)
	}
	return err
}

// caughtUpOrMoving keeps an attempt that is merely slow to fail from passing for a recovery.
func (r *Relay) caughtUpOrMoving(ctx context.Context, start, saved events.Position) bool {
	if failure := r.failure.Load(); failure == nil || *failure == nil || saved != start {
		return true
	}
	last, err := r.store.Last(ctx)
	return err == nil && last == saved
}

func (r *Relay) publish(page []events.Recorded) error {
	messages := make([]*message.Message, len(page))
	for i, e := range page {
		messages[i] = cloudEvent(e)
	}
	if err := r.connection.Publish(eventsTopic.Name, messages...); err != nil {
		return err
	}
	r.published.Add(float64(len(page)))
	return nil
}
