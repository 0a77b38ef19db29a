// Package load lets a crowd of buyers at a sale over HTTP, and counts what they are told.
package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"flashsale/internal/domain"
	"flashsale/internal/wait"
)

// MaxBatch is the most purchases that a node takes in one request.
const MaxBatch = 1000

// Plan describes a crowd. Every buyer is new, and makes one purchase.
type Plan struct {
	URL, Key, Sale string
	Buyers         int64
	Connections    int
	// Rate is in buyers a second. At 0 each connection sends as soon as it has an answer.
	Rate float64
	// Batch is the purchases in a request. At 1 they take the single route.
	Batch int
	// Quantity is of each item that a buyer asks for.
	Quantity int64
	// Items are what the buyers are spread over. A sale without items has none.
	Items []string
	// Cart is how many of them each buyer asks for. 0 is 1.
	Cart int
	// Hold reserves without confirming.
	Hold bool
	// Wait has a buyer join the sale's line, if it has one, instead of hearing sold_out.
	Wait bool
	// Weight is each buyer's in a draw. 0 is 1.
	Weight int32
	// Patience is how long a request is retried before the run is given up.
	Patience time.Duration
}

// Validate names the first thing that is wrong with the plan.
func (p Plan) Validate() error {
	const longest = 365 * 24 * time.Hour
	switch {
	case p.Buyers < 1:
		return errors.New("buyers must be at least 1")
	case p.Connections < 1 || p.Connections > math.MaxUint16:
		return fmt.Errorf("connections must be from 1 to %d", math.MaxUint16)
	case p.Batch < 1 || p.Batch > MaxBatch:
		return fmt.Errorf("batch must be from 1 to %d", MaxBatch)
	case p.Quantity < 1:
		return errors.New("quantity must be at least 1")
	case p.Cart > domain.MaxCartLines:
		return fmt.Errorf("cart must be at most %d", domain.MaxCartLines)
	case p.Wait && p.Cart > 1:
		return errors.New("a buyer can wait for one item only, and not for a cart")
	case p.Weight < 0 || p.Weight > domain.MaxWeight:
		return fmt.Errorf("weight must be from 1 to %d", domain.MaxWeight)
	case p.Weight > 1 && !p.Wait:
		return errors.New("weight needs wait, since only entries of a draw have one")
	case p.Cart > max(len(p.Items), 1):
		return fmt.Errorf("a cart of %d needs as many items, and there are %d", p.Cart, len(p.Items))
	case len(slices.Compact(slices.Sorted(slices.Values(p.Items)))) < len(p.Items):
		return errors.New("an item is named twice")
	case p.Rate < 0 || math.IsNaN(p.Rate):
		return errors.New("rate must be 0 or more")
	case p.Rate > 0 && float64(p.Buyers)/p.Rate > longest.Seconds():
		return errors.New("at that rate the buyers would take more than a year")
	case p.Patience <= 0:
		return errors.New("patience must be more than 0")
	}
	return nil
}

// Crowd is one run of a plan.
type Crowd struct {
	plan Plan
	// name begins every user id and key, so that no two runs share a buyer.
	name    string
	wishes  [][]byte
	claimed atomic.Int64
	tally   *tally
}

// New prepares a crowd.
func New(plan Plan) (*Crowd, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	return &Crowd{plan: plan, name: strings.ToLower(rand.Text()[:8]), wishes: plan.wishes(), tally: newTally(plan)}, nil
}

// Answered counts the buyers who have had their answer. It may be called during Run.
func (c *Crowd) Answered() int64 {
	return c.tally.answered.Load()
}

// Run sends the buyers. It stops early if ctx ends, if a request is turned down for a reason other than
// the sale's own, or if one gets no answer in time. The report then covers what did happen.
func (c *Crowd) Run(ctx context.Context) (Report, error) {
	target, err := newTarget(c.plan)
	if err != nil {
		return Report{}, err
	}
	defer target.host.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for range min(int64(c.plan.Connections), (c.plan.Buyers-1)/int64(c.plan.Batch)+1) {
		group.Go(func() error { return c.drive(ctx, newConnection(c, target), start) })
	}
	err = group.Wait()
	return c.tally.report(start), err
}

// drive sends requests on one connection until no buyer is left.
func (c *Crowd) drive(ctx context.Context, conn *connection, start time.Time) error {
	batch := int64(c.plan.Batch)
	for {
		first := c.claimed.Add(batch) - batch
		if first >= c.plan.Buyers {
			return nil
		}
		due := time.Now()
		if c.plan.Rate > 0 {
			// Latency runs from here even if every connection is taken, or a stall would hide the buyers behind it.
			due = start.Add(time.Duration(float64(first) / c.plan.Rate * float64(time.Second)))
		}
		if !wait.For(ctx, time.Until(due)) {
			return ctx.Err()
		}
		if err := conn.buy(ctx, first, min(batch, c.plan.Buyers-first), due); err != nil {
			return err
		}
	}
}
