package kafkarig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"flashsale/test/rig"
)

// The indexes have Kafka's default size. A long run fills small ones, and a follower whose index is full stops copying.
const replicatedProperties = `default.replication.factor=3
offsets.topic.replication.factor=3
min.insync.replicas=2
log.index.size.max.bytes=10485760
`

// Cluster is brokers that each have a copy of every partition.
type Cluster []*Broker

// StartCluster runs three brokers until the test ends, and waits until they serve.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	c := Cluster{newBroker(t, 1), newBroker(t, 2), newBroker(t, 3)}
	voters := strings.Join([]string{c[0].voters, c[1].voters, c[2].voters}, ",")
	for _, b := range c {
		b.voters = voters
		b.format(t, "", replicatedProperties)
	}
	for _, b := range c {
		b.launch(t)
	}
	for _, b := range c {
		b.awaitServing(t)
	}
	return c
}

// Addresses are those of the brokers, in order.
func (c Cluster) Addresses() (addresses []string) {
	for _, b := range c {
		addresses = append(addresses, b.Address)
	}
	return addresses
}

// Leader waits until every copy of a topic is in sync, and returns the broker that leads its first partition.
func (c Cluster) Leader(t testing.TB, topic string) (leader *Broker) {
	t.Helper()
	rig.Await(t, "the copies of "+topic+" to be in sync", func() error {
		client, err := sarama.NewClient(c.Addresses(), clientConfig())
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()
		partitions, err := client.Partitions(topic)
		if err != nil {
			return err
		}
		for _, partition := range partitions {
			if inSync, err := client.InSyncReplicas(topic, partition); len(inSync) < len(c) {
				return errors.Join(err, fmt.Errorf("partition %d has only %v", partition, inSync))
			}
		}
		found, err := client.Leader(topic, 0)
		if err == nil {
			leader = c[slices.Index(c.Addresses(), found.Addr())]
		}
		return err
	})
	return leader
}
