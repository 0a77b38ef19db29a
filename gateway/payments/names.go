package payments

// Subscription names the consumer group and the topic that it reads.
func Subscription() (groupName, topicName string) {
	return group, paymentsTopic.Name
}
