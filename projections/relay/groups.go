package relay

import (
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// Payments names the consumer group whose messages become events, and its topic.
type Payments struct{ Group, Topic string }

// groups reads and changes the state of the consumer groups.
type groups struct {
	admin    sarama.ClusterAdmin
	payments Payments
}

func (r *Relay) openGroups() (groups, error) {
	client, err := sarama.NewClient(r.connection.Consumer())
	if err != nil {
		return groups{}, err
	}
	g := groups{payments: r.payments}
	if err = client.RefreshMetadata(checkpointTopic.Name); err == nil {
		g.admin, err = sarama.NewClusterAdminFromClient(client)
	}
	if err != nil {
		return groups{}, errors.Join(err, client.Close())
	}
	return g, nil
}

func (g groups) close() { _ = g.admin.Close() }

// members counts the nodes that stand for relaying or take payments.
func (g groups) members() (count int, err error) {
	names := []string{group}
	if g.payments.Group != "" {
		names = append(names, g.payments.Group)
	}
	described, err := g.admin.DescribeConsumerGroups(names)
	for _, d := range described {
		if !errors.Is(d.Err, sarama.ErrNoError) {
			return 0, fmt.Errorf("describe the group %s: %w", d.GroupId, d.Err)
		}
		count += len(d.Members)
	}
	return count, err
}

// paymentOffsets has the next message of each partition from which payments have been taken.
func (g groups) paymentOffsets() (map[int32]int64, error) {
	offsets := map[int32]int64{}
	if g.payments.Group == "" {
		return offsets, nil
	}
	committed, err := g.admin.ListConsumerGroupOffsets(g.payments.Group, nil)
	if err != nil {
		return nil, fmt.Errorf("read the offsets of the group %s: %w", g.payments.Group, err)
	}
	for partition, block := range committed.Blocks[g.payments.Topic] {
		if !errors.Is(block.Err, sarama.ErrNoError) {
			return nil, fmt.Errorf("read the offsets of the group %s: %w", g.payments.Group, block.Err)
		}
		if block.Offset > 0 {
			offsets[partition] = block.Offset
		}
	}
	return offsets, nil
}

// rewindPayments has payments taken again from the offsets, and from the oldest in other partitions.
// Kafka refuses this while the group has members.
func (g groups) rewindPayments(to map[int32]int64) error {
	committed, err := g.paymentOffsets()
	if err != nil || len(committed) == 0 {
		return err
	}
	offsets := map[int32]sarama.OffsetAndMetadata{}
	for partition, offset := range committed {
		offsets[partition] = sarama.OffsetAndMetadata{Offset: min(offset, to[partition]), LeaderEpoch: -1}
	}
	answer, err := g.admin.AlterConsumerGroupOffsets(g.payments.Group, map[string]map[int32]sarama.OffsetAndMetadata{g.payments.Topic: offsets}, nil)
	if err == nil {
		for _, refusal := range answer.Errors[g.payments.Topic] {
			if !errors.Is(refusal, sarama.ErrNoError) {
				err = refusal
			}
		}
	}
	if err != nil {
		return fmt.Errorf("rewind the group %s: %w", g.payments.Group, err)
	}
	return nil
}
