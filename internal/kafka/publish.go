package kafka

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"
)

// KeyHeader is the entry of a message's metadata that becomes its Kafka key.
const KeyHeader = "partitionkey"

const (
	// roundBytes keeps a record batch, even uncompressed, well below the brokers' default limit of 1 MiB.
	roundBytes = 512 << 10
	// recordOverhead covers a record's key, headers and framing.
	recordOverhead = 320
	// produceVersion is known to brokers from 2.1 on.
	produceVersion = 7
)

var marshaler = kafka.NewWithPartitioningMarshaler(func(_ string, m *message.Message) (string, error) {
	return m.Metadata.Get(KeyHeader), nil
})

var _ message.Publisher = (*Connection)(nil)

// TooLargeError is a message that the brokers refuse for its size, though it is sent alone. All before it are published.
type TooLargeError struct {
	Message *message.Message
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a message of %d bytes is too large for the topic's max.message.bytes", len(e.Message.Payload))
}

// Publish returns once all in-sync replicas have the messages. After an error, each partition has some prefix of
// its messages, so publishing them all again makes repeats but never a gap.
//
// Watermill's own publisher takes a round trip for each message, and sarama's producers go on past a batch that
// failed. So this sends each partition one record batch, which lands whole or not at all, and waits for it.
func (c *Connection) Publish(topic string, messages ...*message.Message) error {
	for len(messages) > 0 {
		count, size := 0, 0
		for count < len(messages) && size < roundBytes {
			size += len(messages[count].Payload) + recordOverhead
			count++
		}
		if err := c.publishRound(topic, messages[:count]); err != nil {
			return fmt.Errorf("publish to %s on %s: %w", topic, c, brief(err))
		}
		messages = messages[count:]
	}
	return nil
}

// publishRound sends a batch that was too large again in halves, since a topic may have a lower limit than the default.
func (c *Connection) publishRound(topic string, messages []*message.Message) error {
	refused, err := c.send(topic, messages)
	switch {
	case err != nil || len(refused) == 0:
		return err
	case len(refused) == 1:
		return &TooLargeError{refused[0]}
	}
	for half := range slices.Chunk(refused, (len(refused)+1)/2) {
		if err := c.publishRound(topic, half); err != nil {
			return err
		}
	}
	return nil
}

// batch is one partition's share of a round.
type batch struct {
	*sarama.RecordBatch
	tooLarge bool
}

// send gives each partition one batch, and returns the messages of those that were too large, in their order.
func (c *Connection) send(topic string, messages []*message.Message) (refused []*message.Message, err error) {
	batches, partitionOf, err := c.partition(topic, messages)
	if err != nil {
		return nil, err
	}
	byLeader := map[*sarama.Broker]map[int32]*batch{}
	for partition, b := range batches {
		leader, err := c.client.Leader(topic, partition)
		if err != nil {
			return nil, err
		}
		if byLeader[leader] == nil {
			byLeader[leader] = map[int32]*batch{}
		}
		byLeader[leader][partition] = b
	}
	var requests errgroup.Group
	for leader, batches := range byLeader {
		requests.Go(func() error { return produce(leader, topic, batches) })
	}
	err = requests.Wait() // The probe finds new leaders before the caller tries again.
	for i, m := range messages {
		if batches[partitionOf[i]].tooLarge {
			refused = append(refused, m)
		}
	}
	return refused, err
}

// partition places keys as the Java client does. It also returns the partition of each message.
func (c *Connection) partition(topic string, messages []*message.Message) (map[int32]*batch, []int32, error) {
	partitions, err := c.client.Partitions(topic)
	if err != nil {
		return nil, nil, err
	}
	partitioner, now := sarama.NewMurmur2Partitioner(topic), time.Now()
	batches, partitionOf := map[int32]*batch{}, make([]int32, 0, len(messages))
	for _, m := range messages {
		marshalled, err := marshaler.Marshal(topic, m)
		if err != nil {
			return nil, nil, err
		}
		partition, err := partitioner.Partition(marshalled, int32(len(partitions)))
		if err != nil {
			return nil, nil, err
		}
		partitionOf = append(partitionOf, partition)
		b := batches[partition]
		if b == nil {
			b = &batch{RecordBatch: &sarama.RecordBatch{
				Version: 2, Codec: sarama.CompressionSnappy, CompressionLevel: sarama.CompressionLevelDefault,
				FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
			}}
			batches[partition] = b
		}
		b.LastOffsetDelta = int32(len(b.Records))
		record := &sarama.Record{
			OffsetDelta: int64(b.LastOffsetDelta), Key: []byte(m.Metadata.Get(KeyHeader)), Value: m.Payload,
		}
		for i := range marshalled.Headers {
			record.Headers = append(record.Headers, &marshalled.Headers[i])
		}
		b.Records = append(b.Records, record)
	}
	return batches, partitionOf, nil
}

// produce marks the batches that are too large, and fails for any other refusal.
func produce(leader *sarama.Broker, topic string, batches map[int32]*batch) error {
	request := &sarama.ProduceRequest{
		Version: produceVersion, RequiredAcks: sarama.WaitForAll, Timeout: int32(requestTimeout.Milliseconds() / 2),
	}
	for partition, b := range batches {
		request.AddBatch(topic, partition, b.RecordBatch)
	}
	response, err := leader.Produce(request)
	if err != nil {
		_ = leader.Close() // The client opens it anew when it is next asked for.
		return err
	}
	for partition, b := range batches {
		switch block := response.GetBlock(topic, partition); {
		case block == nil:
			return sarama.ErrIncompleteResponse
		case errors.Is(block.Err, sarama.ErrMessageSizeTooLarge), errors.Is(block.Err, sarama.ErrMessageSetSizeTooLarge):
			b.tooLarge = true
		case !errors.Is(block.Err, sarama.ErrNoError):
			return block.Err
		}
	}
	return nil
}
