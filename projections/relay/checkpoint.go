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
	text, err := r.lastCheckpointRecord(ctx)
	if err != nil {
		return events.Position{}, fmt.Errorf("read %s on %s: %w", checkpointTopic.Name, r.connection, err)
	}
	if text == fromStart {
		return events.Position{}, nil
	}
	position, err := events.ParsePosition(text)
	if err != nil {
		return position, foreignCheckpoint(text, err)
	}
	return position, nil
}

func (r *Relay) lastCheckpointRecord(ctx context.Context) (string, error) {
	client, err := sarama.NewClient(r.connection.Consumer())
	if err != nil {
		return "", err
	}
	defer func() { go func() { _ = client.Close() }() }() // It waits for a long poll to end.
	oldest, oldestErr := client.GetOffset(checkpointTopic.Name, 0, sarama.OffsetOldest)
	next, err := client.GetOffset(checkpointTopic.Name, 0, sarama.OffsetNewest)
	if err = errors.Join(oldestErr, err); err != nil || next == oldest {
		return fromStart, err
	}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return "", err
	}
	records, err := consumer.ConsumePartition(checkpointTopic.Name, 0, next-1)
	if err != nil {
		return "", err
	}
	defer records.AsyncClose()
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	select {
	case record, ok := <-records.Messages():
		if !ok {
			return "", sarama.ErrOffsetOutOfRange
		}
		return strings.TrimSpace(string(record.Value)), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func foreignCheckpoint(text string, err error) error {
	return fmt.Errorf("the checkpoint %.80q in the topic %s is from another log, or this one was wiped or restored "+
		"(%w); to publish this log from its beginning, write the value %q to that topic under the key %q",
		text, checkpointTopic.Name, err, fromStart, checkpointKey)
}
