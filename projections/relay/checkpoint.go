package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"flashsale/events"
	"flashsale/internal/kafka"
)

// The checkpoint is the last record of a compacted topic: a position, up to which every event is in Kafka.
// Whoever wrote it, and however late, that stays true, so two relays at once can only cause repeats.
var checkpointTopic = kafka.Topic{Name: "flashsale.events.checkpoint", Partitions: 1, Compacted: true}

const (
	checkpointKey = "relay"
	lineageHeader = "lineage"
	// fromStart is what an operator writes to have the whole log published.
	fromStart   = "start"
	loadTimeout = 10 * time.Second
)

// checkpoint is a record of that topic. Its value is the position alone, so that an operator can read and write it.
type checkpoint struct {
	position events.Position
	lineage
}

// lineage is a checkpoint's header, in JSON. An operator's checkpoint has none, and neither has an earlier release's.
type lineage struct {
	// Log is the log's identity. Earlier releases wrote its first event's id there, and its first format event's in
	// Format. The identity is one of the two, and a backup from before an upgrade may have the other, so both are kept.
	Log    events.LogID `json:"log,omitempty"`
	Format events.LogID `json:"format,omitempty"`
	Marks  []mark       `json:"marks,omitempty"`
	// Epoch is the history of the log in which the payments since the last mark were taken.
	Epoch events.Epoch `json:"epoch,omitzero"`
}

// precedes reports whether the log is known to have been promoted, restored or copied since the checkpoint. It may then
// lack the effect of a payment, even if it has every event that the relay had read.
func (l lineage) precedes(now events.Epoch) bool {
	then := l.Epoch
	return then.System != 0 && now.System != 0 && (then.System != now.System || then.Timeline > 0 && then.Timeline < now.Timeline)
}

func (l lineage) names(log events.LogID) bool {
	return log != "" && (log == l.Log || log == l.Format)
}

func (r *Relay) logID(ctx context.Context) (events.LogID, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	format, err := events.ReadFormat(ctx, r.store)
	return format.Log, err
}

// mark is a place that the relay and the payments can go back to, in any log that has its position: every event up to
// there is in Kafka, and every payment before the offsets has had its effect by there.
type mark struct {
	Position string          `json:"position"`
	Offsets  map[int32]int64 `json:"offsets,omitempty"`
}

// position is zero if the text is none, which only means going further back.
func (m mark) position() events.Position {
	position, _ := events.ParsePosition(m.Position)
	return position
}

// addMark keeps the marks oldest first, and the sparser the older they are. So they stay few, and going back
// repeats a bounded multiple of what the log has lost.
func addMark(marks []mark, newest mark) []mark {
	const spread = 8
	marks = append(slices.Clone(marks), newest)
	age := func(i int) uint64 { return newest.position().Major - marks[i].position().Major }
	for i := len(marks) - 2; i > 0; i-- {
		if age(i-1)/spread < age(i+1) {
			marks = slices.Delete(marks, i, i+1)
		}
	}
	return marks
}

func (c checkpoint) value() string {
	return cmp.Or(c.position.String(), fromStart)
}

func (r *Relay) saveCheckpoint(c checkpoint) error {
	header, err := json.Marshal(c.lineage)
	if err != nil {
		return err
	}
	m := message.NewMessage(watermill.NewUUID(), []byte(c.value()))
	m.Metadata.Set(kafka.KeyHeader, checkpointKey)
	m.Metadata.Set(lineageHeader, string(header))
	return r.connection.Publish(checkpointTopic.Name, m)
}

func (r *Relay) loadCheckpoint(ctx context.Context) (checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	var latest *sarama.ConsumerMessage
	err := r.readCheckpoints(func(records <-chan *sarama.ConsumerMessage, none bool) error {
		if none {
			return nil
		}
		select {
		case record, ok := <-records:
			if !ok {
				return sarama.ErrOffsetOutOfRange
			}
			latest = record
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return checkpoint{}, fmt.Errorf("read %s on %s: %w", checkpointTopic.Name, r.connection, err)
	}
	return parseCheckpoint(latest)
}

// readCheckpoints gives read the topic's records from the latest on, and tells it if there are none so far.
func (r *Relay) readCheckpoints(read func(records <-chan *sarama.ConsumerMessage, none bool) error) error {
	client, err := sarama.NewClient(r.connection.Consumer())
	if err != nil {
		return err
	}
	defer func() { go func() { _ = client.Close() }() }() // It waits for a long poll to end.
	oldest, oldestErr := client.GetOffset(checkpointTopic.Name, 0, sarama.OffsetOldest)
	next, err := client.GetOffset(checkpointTopic.Name, 0, sarama.OffsetNewest)
	if err = errors.Join(oldestErr, err); err != nil {
		return err
	}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	records, err := consumer.ConsumePartition(checkpointTopic.Name, 0, max(oldest, next-1))
	if err != nil {
		return err
	}
	defer records.AsyncClose()
	return read(records.Messages(), next == oldest)
}

// parseCheckpoint takes nil for an empty topic.
func parseCheckpoint(record *sarama.ConsumerMessage) (c checkpoint, err error) {
	if record == nil {
		return c, nil
	}
	for _, header := range record.Headers {
		if string(header.Key) == lineageHeader && json.Unmarshal(header.Value, &c.lineage) != nil {
			c.lineage = lineage{} // The position still holds.
		}
	}
	if text := strings.TrimSpace(string(record.Value)); text != fromStart {
		if c.position, err = events.ParsePosition(text); err != nil {
			return c, foreignCheckpoint(text, err)
		}
	}
	return c, nil
}

func foreignCheckpoint(text string, err error) error {
	return fmt.Errorf("the checkpoint %.80q in the topic %s is from another log, or this one was wiped or restored "+
		"(%w), so this node neither publishes nor takes payments; if no other cluster uses this Kafka, "+
		"publish this log from its beginning: write the value %q to that topic under the key %q",
		text, checkpointTopic.Name, err, fromStart, checkpointKey)
}
