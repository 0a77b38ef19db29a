package node

import (
	"context"

	"flashsale/actors"
	"flashsale/events"
)

// followers have passed a position once each of them has.
type followers []actors.Followers

func (all followers) Passed(ctx context.Context, position events.Position) bool {
	for _, one := range all {
		if !one.Passed(ctx, position) {
			return false
		}
	}
	return true
}

func (n *Node) followers() followers {
	if n.relay == nil {
		return followers{n.views, n.webhooks}
	}
	return followers{n.views, n.webhooks, n.relay}
}
