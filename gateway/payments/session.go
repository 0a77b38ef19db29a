package payments

import (
	"context"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
)

// groupSession knows when a rebalance has begun. Watermill shows sessions only to a tracer, so it is one.
type groupSession struct {
	current atomic.Pointer[context.Context]
}

// releasing lets go of a message that fails during a rebalance. Watermill would go on retrying it, and the node gets
// no partition until every message of the old session is answered. It records no acknowledgement once the session
// has ended, so the partition's next owner begins with this message.
func (s *groupSession) releasing(handle message.NoPublishHandlerFunc) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		session := *s.current.Load()
		if err := handle(m); session.Err() == nil {
			return err
		}
		return nil
	}
}

type sessionHandler struct {
	sarama.ConsumerGroupHandler
	session *groupSession
}

func (h sessionHandler) Setup(session sarama.ConsumerGroupSession) error {
	h.session.current.Store(new(session.Context()))
	return h.ConsumerGroupHandler.Setup(session)
}

func (s *groupSession) WrapConsumerGroupHandler(h sarama.ConsumerGroupHandler) sarama.ConsumerGroupHandler {
	return sessionHandler{h, s}
}

func (*groupSession) WrapConsumer(c sarama.Consumer) sarama.Consumer { return c }

func (*groupSession) WrapPartitionConsumer(c sarama.PartitionConsumer) sarama.PartitionConsumer {
	return c
}

func (*groupSession) WrapSyncProducer(_ *sarama.Config, p sarama.SyncProducer) sarama.SyncProducer {
	return p
}
