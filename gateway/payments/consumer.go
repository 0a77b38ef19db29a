// Package payments confirms, cancels and refunds reservations as a payment service reports outcomes on Kafka.
package payments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	watermillkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events/kafka"
)

// A partition has one message in hand at a time, so their number bounds the rate of payments.
var (
	paymentsTopic = kafka.Topic{Name: "flashsale.payments", Partitions: 32}
	rejectedTopic = kafka.Topic{Name: "flashsale.payments.rejected", Partitions: 1}
)

const (
	group      = "flashsale.payments"
	retryPause = 250 * time.Millisecond
)

// Config is what a consumer needs. Logger and Metrics may be nil.
type Config struct {
	Engine  Engine
	Kafka   kafka.Settings
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Consumer handles this node's share of the payments topic.
type Consumer struct {
	connection *kafka.Connection
	trouble    *trouble
	stop       context.CancelFunc
	stopped    chan struct{}
}

// Start connects to Kafka and consumes in the background, from the oldest message that no node has handled.
func Start(ctx context.Context, config Config) (*Consumer, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	connection, err := kafka.Connect(ctx, config.Kafka, paymentsTopic, rejectedTopic)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	c := &Consumer{connection: connection, trouble: &trouble{logger: config.Logger}, stop: stop, stopped: make(chan struct{})}
	router, err := c.route(newHandler(config, connection))
	if err != nil {
		stop()
		return nil, errors.Join(err, connection.Close())
	}
	ended := make(chan error, 1)
	go func() {
		defer close(c.stopped)
		ended <- router.Run(running)
	}()
	select {
	case <-router.Running():
		return c, nil
	case err = <-ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, errors.Join(fmt.Errorf("cannot subscribe to %s: %w", connection, err), c.Close())
}

func (c *Consumer) route(h *handler) (*message.Router, error) {
	var logger watermill.LoggerAdapter = c.trouble
	brokers, config := c.connection.Consumer()
	config.Consumer.Return.Errors = true
	subscriber, err := watermillkafka.NewSubscriber(watermillkafka.SubscriberConfig{
		Brokers: brokers, OverwriteSaramaConfig: config, ConsumerGroup: group,
		Unmarshaler: watermillkafka.DefaultMarshaler{}, NackResendSleep: retryPause,
	}, logger)
	if err != nil {
		return nil, err
	}
	router, err := message.NewRouter(message.RouterConfig{}, logger)
	if err != nil {
		return nil, err
	}
	router.AddConsumerHandler("payments", paymentsTopic.Name, subscriber, h.handle)
	return router, nil
}

// Health says why payments are not being applied, as far as this node knows.
func (c *Consumer) Health() error {
	return cmp.Or(c.connection.Health(), c.trouble.recent())
}

// Close records how far this node has got, and leaves its partitions to the others.
func (c *Consumer) Close() error {
	c.stop()
	c.connection.CloseAfter(c.stopped)
	return nil
}
