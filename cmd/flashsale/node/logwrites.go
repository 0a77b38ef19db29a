package node

import (
	"context"

	"flashsale/events/postgres"
)

// checkLogWrites fails after an append has failed, and on Postgres also while an append would wait for a standby.
func (n *Node) checkLogWrites(ctx context.Context) error {
	if err := n.engine.Health(); err != nil {
		return err
	}
	if store, ok := n.log.(*postgres.Store); ok {
		return store.CheckStandbys(ctx)
	}
	return nil
}
