package node

import (
	"context"
	"time"

	"github.com/google/uuid"

	"flashsale/events/follow"
	"flashsale/gateway"
	"flashsale/projections/relay"
	pb "flashsale/proto/flashsale/v1"
)

// webhookControls are the gateway's Webhooks. Their commands also take relayName.
type webhookControls struct{ *Node }

// Statuses leaves out the URLs that only the log knows while the log does not answer.
func (c webhookControls) Statuses() (statuses []gateway.WebhookStatus) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	absent, _ := c.webhooks.Absent(ctx)
	for _, status := range append(c.webhooks.Statuses(), absent...) {
		statuses = append(statuses, gateway.WebhookStatus(status))
	}
	return statuses
}

func (c webhookControls) Skip(ctx context.Context, name string, event uuid.UUID) (skipped follow.Refused, repeat bool, err error) {
	cursor, err := c.cursor(ctx, name)
	if err != nil {
		return follow.Refused{}, false, err
	}
	return cursor.Skip(ctx, event)
}

func (c webhookControls) Forget(ctx context.Context, name string) error {
	if name == relayName && c.relay != nil {
		return pb.Refuse(pb.Refusal_wrong_status, "this node still has --kafka; first start every node without it")
	}
	cursor, err := c.cursor(ctx, name)
	if err != nil {
		return err
	}
	return cursor.Forget(ctx)
}

func (c webhookControls) cursor(ctx context.Context, name string) (*follow.Cursor, error) {
	if name == relayName {
		return relay.Cursor(c.log), nil
	}
	return c.webhooks.Cursor(ctx, name)
}
