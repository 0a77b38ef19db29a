package kafkarig

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// LimitBytes sets a topic's max.message.bytes, and waits until the broker has the setting.
func (b *Broker) LimitBytes(t testing.TB, topic string, bytes int) {
	t.Helper()
	const setting = "max.message.bytes"
	admin, err := sarama.NewClusterAdmin([]string{b.Address}, clientConfig())
	require.NoError(t, err)
	defer func() { _ = admin.Close() }()
	value := strconv.Itoa(bytes)
	change := map[string]sarama.IncrementalAlterConfigsEntry{setting: {Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}}
	require.NoError(t, admin.IncrementalAlterConfig(sarama.TopicResource, topic, change, false))
	rig.Await(t, "the broker to have the limit", func() error {
		resource := &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{setting}}
		found, err := admin.DescribeConfigs([]*sarama.ConfigResource{resource}, sarama.DescribeConfigsOptions{})
		if err == nil && (len(found[0].Configs) == 0 || found[0].Configs[0].Value != value) {
			return fmt.Errorf("it has %+v", found[0])
		}
		return err
	})
}
