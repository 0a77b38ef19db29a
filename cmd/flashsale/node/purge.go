package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"flashsale/actors"
	"flashsale/events"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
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

// startRetention has the node that writes the views purge each sale, Config.Retain after its end.
func (n *Node) startRetention(ctx context.Context) error {
	if n.config.Retain == 0 {
		return nil
	}
	const shortest, longest = 250 * time.Millisecond, time.Minute
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	complain := rate.Sometimes{Interval: time.Hour}
	var running sync.WaitGroup
	running.Go(func() {
		wait.Every(ctx, min(max(n.config.Retain/10, shortest), longest), func() {
			if err := n.purgeOldSales(ctx); err != nil && ctx.Err() == nil {
				complain.Do(func() {
					n.config.Logger.Warn("--retain cannot purge every sale that is due; it keeps trying", "error", err)
				})
			}
		})
	})
	n.closers = append(n.closers, func() error {
		stop()
		running.Wait()
		return nil
	})
	return nil
}

// purgeOldSales returns the first failure, and goes on to the other sales.
func (n *Node) purgeOldSales(ctx context.Context) (failure error) {
	const page = 256
	before := time.Now().Add(-n.config.Retain)
	for cursor, more := "", true; more && n.views.Projecting(); more = cursor != "" {
		ids, next, err := n.views.EndedBefore(ctx, before, cursor, page)
		if err != nil {
			return err
		}
		for _, id := range ids {
			err := n.purgeIfEndedBefore(id, before)
			switch refusal, _ := errors.AsType[*pb.Refusal](err); {
			case ctx.Err() != nil, refusal.GetCode() == pb.Refusal_upgrade_required:
				return err
			case refusal.GetCode() != pb.Refusal_sale_in_use && refusal.GetCode() != pb.Refusal_gone && failure == nil:
				failure = err
			}
		}
		cursor = next
	}
	return failure
}

// purgeIfEndedBefore asks the sale itself, since the view may not show yet that its end was moved.
func (n *Node) purgeIfEndedBefore(id string, before time.Time) error {
	sale, err := n.engine.Sale(id)
	if err != nil || sale.GetTerms().StateAt(before) != pb.Stock_ended {
		return err
	}
	if err = n.engine.Purge(id); err == nil {
		n.config.Logger.Info("purged a sale for --retain", "sale", id)
	}
	return err
}
