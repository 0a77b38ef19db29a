package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"flashsale/events"
	"flashsale/events/kafka"
)

// The checkpoint is the last record of a compacted topic: a position, up to which every event is in Kafka.
// Whoever wrote it, and however late, that stays true, so two relays at once can only cause repeats.
var checkpointTopic = kafka.Topic{Name: "flashsale.events.checkpoint", Partitions: 1, Compacted: true}

const (
	checkpointKey = "relay"
	// fromStart is what an operator writes to have the whole log published.
	fromStart   = "start"
	loadTimeout = 10 * time.Second
)

func (r *Relay) saveCheckpoint(position events.Position) error {
	m := message.NewMessage(watermill.NewUUID(), []byte(position.String()))
	m.Metadata.Set(kafka.KeyHeader, checkpointKey)
	return r.connection.Publish(checkpointTopic.Name, m)
}

func (r *Relay) loadCheckpoint(ctx context.Context) (events.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	text := fromStart
	err := r.readCheckpoints(func(records <-chan *sarama.ConsumerMessage, none bool) error {
		if none {
			return nil
		}
		select {
		case record, ok := <-records:
			if !ok {
				return sarama.ErrOffsetOutOfRange
			}
			text = checkpointIn(record)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return events.Position{}, fmt.Errorf("read %s on %s: %w", checkpointTopic.Name, r.connection, err)
	}
	return parseCheckpoint(text)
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

func checkpointIn(record *sarama.ConsumerMessage) string {
	return strings.TrimSpace(string(record.Value))
}

func parseCheckpoint(text string) (events.Position, error) {
	if text == fromStart {
		return events.Position{}, nil
	}
	position, err := events.ParsePosition(text)
	if err != nil {
		return position, foreignCheckpoint(text, err)
	}
	return position, nil
}

func foreignCheckpoint(text string, err error) error {
	return fmt.Errorf("the checkpoint %.80q in the topic %s is from another log, or this one was wiped or restored "+
		"(%w), so this node neither publishes nor takes payments; if no other cluster uses this Kafka, "+
		"publish this log from its beginning: write the value %q to that topic under the key %q",
		text, checkpointTopic.Name, err, fromStart, checkpointKey)
}
