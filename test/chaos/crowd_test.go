//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"flashsale/gateway/client"
)

const (
	sale         = "chaos"
	openingStock = 60
	buyerLimit   = 4
	// keysPerBuyer bounds one buyer's history.
	keysPerBuyer = 6
	// answerTimeout is above the longest that a healthy node takes to refuse.
	answerTimeout = 5 * time.Second
)

// intent is what a buyer asks for. An empty action is a purchase under the key.
type intent struct {
	user     string
	key      int
	quantity int64
	outright bool
	action   string
}

// attempt is one request and what came of it. The code is empty for a success.
type attempt struct {
	intent
	sent, answered time.Time
	code           string
	reservation    client.Reservation
	replayed       bool
}

const noAnswer = "no answer"

func (a attempt) transient() bool { return a.inDoubt() || a.code == "busy" }
func (a attempt) inDoubt() bool   { return a.code == noAnswer || a.code == "outcome_unknown" }

type restock struct {
	units int64
	told  time.Time
}

// crowd keeps a sale near its last units. Its clients retry with their keys, on any node, and record every answer.
type crowd struct {
	t        *testing.T
	gateways []*client.Client
	stopping atomic.Bool
	clients  sync.WaitGroup

	sold atomic.Int64
	// soldOut is set if somebody has been told so since the last restock.
	soldOut atomic.Bool

	mu       sync.Mutex
	attempts []attempt
	restocks []restock
}

func startCrowd(s *site) *crowd {
	c := &crowd{t: s.t, gateways: s.gateways()}
	var buyers atomic.Uint64
	for range 16 {
		c.clients.Go(func() {
			for c.running() {
				c.shop(buyers.Add(1))
			}
		})
	}
	c.clients.Go(c.restock)
	s.t.Cleanup(c.stop)
	return c
}

func (c *crowd) running() bool { return !c.stopping.Load() && c.t.Context().Err() == nil }

func (c *crowd) stop() {
	c.stopping.Store(true)
	c.clients.Wait()
}

func (c *crowd) awaitSales(t *testing.T) {
	t.Helper()
	c.awaitSalesSince(t, c.sold.Load())
}

func (c *crowd) awaitSalesSince(t *testing.T, sold int64) {
	t.Helper()
	await(t, "sales to go on", func() bool { return c.sold.Load() >= sold+50 })
}

// heard reports whether a request that was sent after some time has had one of these answers.
func (c *crowd) heard(since time.Time, codes []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.attempts, func(a attempt) bool { return a.sent.After(since) && slices.Contains(codes, a.code) })
}

// shop is one buyer, with three tabs open.
func (c *crowd) shop(number uint64) {
	random := rand.New(rand.NewPCG(*seed, number))
	var purchases [keysPerBuyer]intent
	for key := range purchases {
		purchases[key] = intent{user: fmt.Sprint("buyer-", number), key: key, quantity: 1 + random.Int64N(3), outright: random.IntN(5) == 0}
	}
	var tabs sync.WaitGroup
	for range 3 {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		tabs.Go(func() {
			for range 2 {
				purchase := purchases[random.IntN(keysPerBuyer)]
				id := c.insist(random, purchase, "").reservation.ID
				for steps := random.IntN(4); id != "" && steps > 0; steps-- {
					purchase.action = []string{"confirm", "cancel", "refund", "read"}[random.IntN(4)]
					c.insist(random, purchase, id)
				}
			}
		})
	}
	tabs.Wait()
}

func (c *crowd) insist(random *rand.Rand, what intent, id string) attempt {
	for {
		time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond)))) // Thinking time.
		a := c.try(c.gateways[random.IntN(len(c.gateways))], what, id)
		c.mu.Lock()
		c.attempts = append(c.attempts, a)
		c.mu.Unlock()
		if !a.transient() || c.t.Context().Err() != nil {
			return a
		}
	}
}

func (c *crowd) try(api *client.Client, what intent, id string) attempt {
	ctx, cancel := context.WithTimeout(c.t.Context(), answerTimeout)
	defer cancel()
	a := attempt{intent: what, sent: time.Now()}
	var err error
	switch what.action {
	case "":
		a.reservation, a.replayed, err = api.Reserve(ctx, sale,
			client.Purchase{UserID: what.user, Quantity: what.quantity, Confirm: what.outright, IdempotencyKey: fmt.Sprint(what.key)})
	case "confirm":
		a.reservation, err = api.Confirm(ctx, id, "")
	case "cancel":
		a.reservation, err = api.Cancel(ctx, id)
	case "refund":
		a.reservation, err = api.Refund(ctx, id)
	default:
		a.reservation, err = api.Reservation(ctx, id)
	}
	a.answered = time.Now()

	switch problem, refused := errors.AsType[*client.Problem](err); {
	case refused:
		if a.code = problem.Code; problem.Reservation != nil {
			a.reservation = *problem.Reservation
		}
		if a.code == "sold_out" {
			c.soldOut.Store(true)
		}
		if !a.transient() && a.code != "not_found" { // The checker knows whether the log may have lost it.
			assert.Equal(c.t, http.StatusConflict, problem.Status, "%+v: %v", what, err)
		}
	case err != nil:
		a.code = noAnswer
	case what.action == "" && !a.replayed:
		c.sold.Add(1)
	}
	return a
}

// restock adds a few units whenever they have run out, so that stock keeps moving between segments.
func (c *crowd) restock() {
	const units = 8
	var owed bool
	for try := 0; c.running() || owed && c.t.Context().Err() == nil; try++ {
		time.Sleep(50 * time.Millisecond)
		if owed = owed || c.soldOut.Swap(false); !owed {
			continue
		}
		ctx, cancel := context.WithTimeout(c.t.Context(), answerTimeout)
		_, _, err := c.gateways[try%len(c.gateways)].Adjust(ctx, sale, units, fmt.Sprint(len(c.restocks)))
		cancel()
		if err == nil {
			owed, c.restocks = false, append(c.restocks, restock{units, time.Now()})
		}
	}
}
