package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill/message"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/kafka"
	"flashsale/internal/wait"
)

// publishAll runs on the node that has the lease.
func (r *Relay) publishAll(ctx context.Context) {
	r.active.Set(1)
	defer r.active.Set(0)
	// Going back is the watcher's job, on every node, because it must wait until the consumer groups are empty.
	rewind := func(_ context.Context, cause error) error {
		r.fail(cause)
		return nil
	}
	if err := (follow.Job{Store: r.store, Load: r.load, Rewind: rewind, Failed: r.fail}).Run(ctx); err != nil {
		r.fail(err)
	}
	<-ctx.Done()
}

// publisher is one attempt to publish.
type publisher struct {
	*Relay
	groups groups
	start  events.Position
	// reached is the last event in Kafka, and purged the last SalePurged, or else start.
	reached atomic.Pointer[events.Position]
	purged  atomic.Pointer[follow.Mark]
	// refused is the event that is too large for Kafka, while the relay waits at it.
	refused atomic.Pointer[follow.Refused]

	saved checkpoint
	log   events.LogID
	// offsets are those of the next mark, or nil. Their payments have had their effect by the position due.
	offsets map[int32]int64
	due     events.Position
}

func (r *Relay) load(ctx context.Context) (follow.Attempt, error) {
	saved, err := r.loadCheckpoint(ctx)
	if err != nil {
		return follow.Attempt{}, err
	}
	p := &publisher{Relay: r, start: saved.position, saved: saved}
	p.reached.Store(&p.start)
	p.purged.Store(&follow.Mark{Position: p.start})
	p.refused.Store(new(follow.Refused))
	p.groups, err = r.openGroups()
	return follow.Attempt{After: p.start, Apply: p.publish, Flush: p.keepSaving, Close: p.close}, err
}

func (p *publisher) publish(ctx context.Context, page []events.Recorded) error {
	messages := make([]*message.Message, len(page))
	for i := range page {
		messages[i] = cloudEvent(page[i])
	}
	for {
		err := p.connection.Publish(eventsTopic.Name, messages...)
		tooLarge, ok := errors.AsType[*kafka.TooLargeError](err)
		if !ok {
			if err == nil {
				p.published.Add(float64(len(page)))
				p.advance(page)
			}
			return err
		}
		i := slices.Index(messages, tooLarge.Message)
		p.published.Add(float64(i))
		p.advance(page[:i])
		if err := p.waitAt(ctx, &page[i], messages[i]); err != nil {
			return err
		}
		p.advance(page[i : i+1])
		page, messages = page[i+1:], messages[i+1:]
	}
}

func (p *publisher) advance(done []events.Recorded) {
	if len(done) == 0 {
		return
	}
	p.reached.Store(new(done[len(done)-1].Position))
	for i := range done {
		if _, purges := events.PurgeOf(&done[i]); purges {
			p.purged.Store(new(follow.MarkOf(&done[i])))
		}
	}
}

// waitAt returns once Kafka has taken an event that was too large, or an operator has skipped it. Failing the attempt
// would publish the events around it again and again.
func (p *publisher) waitAt(ctx context.Context, e *events.Recorded, m *message.Message) error {
	refused := follow.RefusalOf(e, len(m.Payload))
	p.refused.Store(&refused)
	defer p.refused.Store(new(follow.Refused))
	for {
		if progress, _, _ := p.cursor.Stored(ctx); progress.Skipped.ID() == e.ID { // After a failure, the next round looks again.
			return nil
		}
		p.fail(fmt.Errorf("%s is too large for the topic %s, and all later events wait; raise its max.message.bytes, "+
			"or pass over this event with: flashsale webhooks skip kafka", refused, eventsTopic.Name))
		if !wait.For(ctx, retryPause) {
			return ctx.Err()
		}
		err := p.connection.Publish(eventsTopic.Name, m)
		if err == nil {
			p.published.Inc()
		}
		if _, still := errors.AsType[*kafka.TooLargeError](err); !still {
			return err
		}
	}
}

func (p *publisher) keepSaving(ctx context.Context) error {
	for wait.For(ctx, checkpointInterval) {
		purged := p.purged.Load()
		p.prepareMark(ctx)
		if err := p.save(ctx); err != nil {
			return err
		}
		// A log that takes no writes must not stop the relay. The next round tries again.
		_ = p.record(ctx, *purged)
		if p.health.Err() != nil && p.refused.Load().IsZero() && p.caughtUpOrMoving(ctx) {
			p.health.Report(nil)
		}
	}
	return ctx.Err()
}

func (p *publisher) record(ctx context.Context, at follow.Mark) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	return p.cursor.Record(ctx, at, *p.refused.Load())
}

// close saves once more. If that fails, the last second's events are published again. If the log has lost them, the
// checkpoint tells every node.
func (p *publisher) close(ctx context.Context) {
	_ = p.save(ctx)
	p.groups.close()
}

// caughtUpOrMoving keeps an attempt that is merely slow to fail from passing for a recovery.
func (p *publisher) caughtUpOrMoving(ctx context.Context) bool {
	if p.saved.position != p.start {
		return true
	}
	last, err := p.store.Last(ctx)
	return err == nil && last == p.start
}

// prepareMark may fail, since a mark that is missing only means going further back.
func (p *publisher) prepareMark(ctx context.Context) {
	published, marks := *p.reached.Load(), p.saved.Marks
	if p.offsets != nil || published.IsZero() || len(marks) > 0 && marks[len(marks)-1].position() == published {
		return
	}
	offsets, err := p.groups.paymentOffsets()
	if err != nil {
		return
	}
	if p.due, err = p.store.Last(ctx); err == nil {
		p.offsets = offsets
	}
}

func (p *publisher) save(ctx context.Context) error {
	epoch := p.store.Epochs().State().Current
	if p.saved.precedes(epoch) {
		return nil // A new mark would hide the payments that the log may have lost. The watcher goes back first.
	}
	next := checkpoint{position: *p.reached.Load(), lineage: p.saved.lineage}
	next.Epoch = epoch
	marking := p.offsets != nil && next.position.Compare(p.due) >= 0
	if marking {
		next.Marks = addMark(next.Marks, mark{Position: next.position.String(), Offsets: p.offsets})
	} else if next.position == p.saved.position {
		return nil
	}
	if p.log == "" {
		p.log, _ = p.logID(ctx) // Or the next save tries again.
	}
	if p.log != "" && !next.names(p.log) {
		next.Log, next.Format = p.log, ""
	}
	if err := p.saveCheckpoint(next); err != nil {
		return err
	}
	if p.saved = next; marking {
		p.offsets = nil
	}
	return nil
}
