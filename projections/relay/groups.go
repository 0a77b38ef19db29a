package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/internal/wait"

	"github.com/IBM/sarama"
)

// group elects the relay: it is the member that Kafka gives the checkpoint's partition to.
const group = "flashsale.relay"

// groupLease is the relay's follow.Lease. It is kept in Kafka and not in the log, because what must not publish together
// includes the nodes of another log or of a copy, which share nothing but the topics.
type groupLease struct {
	relay  *Relay
	offers chan grant
	// held belongs to Claim and Release.
	held *grant
}

// grant is the checkpoint's partition, which this node has until revoked ends. The next holder waits for released.
type grant struct {
	revoked  context.Context
	released chan struct{}
}

func (l *groupLease) Claim(context.Context) (time.Duration, error) {
	const untilRevoked = time.Hour
	if l.held == nil {
		select {
		case offer := <-l.offers:
			l.held = &offer
			return untilRevoked, nil
		default:
		}
	} else if l.held.revoked.Err() == nil {
		return untilRevoked, nil
	}
	return 0, nil
}

func (l *groupLease) Release(context.Context) error {
	close(l.held.released)
	l.held = nil
	return nil
}

// stand keeps this node in the group until ctx ends.
func (l *groupLease) stand(ctx context.Context) {
	for ok := true; ok; ok = wait.For(ctx, retryPause) {
		brokers, config := l.relay.connection.Consumer()
		config.Consumer.Offsets.Initial = sarama.OffsetNewest
		config.Consumer.Offsets.AutoCommit.Enable = false
		member, err := sarama.NewConsumerGroup(brokers, group, config)
		if err == nil {
			for err == nil && ctx.Err() == nil {
				err = member.Consume(ctx, []string{checkpointTopic.Name}, l)
			}
			_ = member.Close()
		}
		if ctx.Err() == nil {
			l.relay.fail(fmt.Errorf("the group %s on %s: %w", group, l.relay.connection, err))
		}
	}
}

func (l *groupLease) Setup(session sarama.ConsumerGroupSession) error {
	if len(session.Claims()[checkpointTopic.Name]) == 0 {
		l.relay.health.Report(nil) // Standing by is all that this node has to do.
	}
	return nil
}

func (*groupLease) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (l *groupLease) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	revoked, revoke := context.WithCancel(session.Context())
	go func() {
		defer revoke()
		for range claim.Messages() { //nolint:revive // The claim matters, not its records.
		}
	}()
	if offer := (grant{revoked, make(chan struct{})}); claim.Partition() == 0 {
		select {
		case l.offers <- offer:
			<-offer.released
		case <-revoked.Done():
		}
	}
	<-revoked.Done()
	return nil
}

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
