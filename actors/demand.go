package actors

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// DemandInterval is the usual Config.DemandInterval.
	DemandInterval = 5 * time.Second
	// maxDemandWrites bounds the sales whose refusals are being logged at once.
	maxDemandWrites = 64
	// lastDemandTimeout is how long a closing node goes on to further sales.
	lastDemandTimeout = time.Second
)

// Demand is the refusals that all nodes have logged for a sale.
func (e *Engine) Demand(saleID string) (*pb.Demand, error) {
	reply := e.askSale(saleID, &pb.Request{Kind: &pb.Request_ReadDemand{ReadDemand: new(pb.Signal)}})
	if reply.GetRefusal() != nil {
		return nil, afterRead(reply.GetRefusal())
	}
	return reply.GetDemand(), nil
}

// CountRefusal adds a purchase that was refused before it got here to the demand of its sale, if this node has met that sale.
func (e *Engine) CountRefusal(saleID string, refusal *pb.Refusal) {
	if e.demand != nil && e.catalog.known(saleID) > 0 {
		e.demand.Add(saleID, nil, refusal)
	}
}

func (e *Engine) countRefusals(saleID string, purchases []*pb.Purchase, outcomes []*pb.Outcome) {
	for i, outcome := range outcomes {
		if e.demand != nil && outcome.GetRefusal() != nil {
			e.demand.Add(saleID, purchases[i], outcome.GetRefusal())
		}
	}
}

// keepLoggingDemand logs what is left once more when ctx ends.
func (e *Engine) keepLoggingDemand(ctx context.Context, interval time.Duration) {
	for wait.For(ctx, interval) {
		e.logDemand(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastDemandTimeout)
	defer cancel()
	e.logDemand(ctx)
}

func (e *Engine) logDemand(ctx context.Context) {
	if e.standing.Recovering() {
		return // A backup that gains an event can no longer be brought up to date, so the counts wait.
	}
	var writes errgroup.Group
	writes.SetLimit(maxDemandWrites)
	for sale, counted := range e.demand.Take() {
		if ctx.Err() != nil {
			break
		}
		writes.Go(func() error {
			if !e.askSale(sale, &pb.Request{Kind: &pb.Request_CountRefusals{CountRefusals: counted}}).GetRefusal().Transient() {
				e.demand.Settled(sale)
			}
			return nil
		})
	}
	_ = writes.Wait() // None fails.
}
