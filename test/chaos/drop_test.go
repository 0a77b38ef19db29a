//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"flashsale/gateway/client"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

const (
	dropSale = "drop"
	// dropLimit bounds all that a buyer has, and shoeLimit the first two of dropItems together.
	dropLimit, shoeLimit = 6, 3
)

var dropItems = []string{"US 9", "US 10", "socks"}

func dropTerms() client.Terms {
	terms := client.Terms{
		Segments: 8, HoldSeconds: 2, WaitingList: true, LineHoldSeconds: 2, Currency: "USD",
		PerUserLimit: new(int64(dropLimit)), Limits: []client.Limit{{Items: dropItems[:2], PerUser: shoeLimit}},
	}
	for _, item := range dropItems {
		terms.Items = append(terms.Items, client.Item{ID: item, Stock: 6, Price: new(dropPrices[item])})
	}
	return terms
}

// step is one command, sent until its answer was definite.
type step struct {
	// kind is buy, change, confirm, cancel, refund or read, or a notice's paid or refunded. A retake confirms, and failed cancels.
	kind string
	// units is nil if the command names none.
	units          ledger.Counts
	sent, answered time.Time
	// doubted is set if an attempt may have taken effect without saying so.
	doubted bool
	code    string
	told    client.Reservation
	// byToken is set for a change that the buyer makes behind the shop's back.
	byToken bool
	notice  ledger.Notice
}

// drop is a second crowd, in a sale with items, prices and a waiting list. Each purchase takes one step at a time.
type drop struct {
	*crowd
	// fronts are the URLs of the gateways.
	fronts []string

	mu sync.Mutex
	// steps are by the key of their purchase.
	steps map[string][]step
	// added are the restocks, by item.
	added ledger.Counts
	// reached counts the steps that succeeded, by name.
	reached map[string]int
}

var dropSteps = append([]string{"buy a cart", "join", "be served", "leave", "change", "confirm", "cancel", "retake", "refund", "refund a part"},
	checkoutSteps...)

// startDrop stops when the first crowd does.
func startDrop(s *site) *drop {
	rig.Await(s.t, "the drop to open", func() error {
		_, _, err := s.nodes[0].api.CreateSale(s.t.Context(), dropSale, dropTerms())
		return err
	})
	d := &drop{crowd: s.crowd, steps: map[string][]step{}, added: ledger.Counts{}, reached: map[string]int{}}
	for _, n := range s.nodes {
		d.fronts = append(d.fronts, "http://"+n.front.Address)
	}
	var buyers atomic.Uint64
	for range 16 {
		d.clients.Go(func() {
			for d.running() {
				number := buyers.Add(1)
				b := &dropBuyer{drop: d, user: fmt.Sprint("buyer-", number), random: rand.New(rand.NewPCG(*seed+1, number))}
				b.shop(b.user + "-a")
				b.shop(b.user + "-b")
				b.deliver(len(b.undelivered))
			}
		})
	}
	return d
}

func (d *drop) awaitEveryStep() {
	rig.Await(d.t, "every kind of step to succeed", func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if slices.ContainsFunc(dropSteps, func(name string) bool { return d.reached[name] == 0 }) {
			return fmt.Errorf("only these have: %v", d.reached)
		}
		return nil
	})
}

type dropBuyer struct {
	*drop
	user   string
	random *rand.Rand
	// bills counts the buyer's charges.
	bills       int
	undelivered []lateNotice
}

type call func(context.Context, *client.Client) (client.Reservation, error)

func (b *dropBuyer) cart(most int) (lines []client.Line) {
	for range 1 + b.random.IntN(most) {
		lines = append(lines, client.Line{Item: dropItems[b.random.IntN(len(dropItems))], Quantity: 1 + b.random.Int64N(3)/2})
	}
	return lines
}

// shop makes one purchase, and takes a few steps with it.
func (b *dropBuyer) shop(key string) {
	p := client.Purchase{UserID: b.user, IdempotencyKey: key, Confirm: b.random.IntN(5) == 0, Wait: b.random.IntN(2) == 0}
	if p.Lines = b.cart(3); p.Wait {
		p.Lines = p.Lines[:1]
	}
	r := b.take(key, "buy", p.Lines, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		r, _, err := api.Reserve(ctx, dropSale, p)
		return r, err
	})
	if len(r.Lines) > 1 {
		b.reach("buy a cart")
	}
	if r.Status == "waiting" {
		r = b.wait(key, r)
	}
	for n := range 4 {
		switch r.Status {
		case "held":
			r = b.settle(key, r)
		case "confirmed":
			if b.random.IntN(4) == 0 {
				b.charge(key, r)
			}
			r = b.refund(key, r, fmt.Sprint(key, "-", n))
		}
	}
}

func (b *dropBuyer) wait(key string, r client.Reservation) client.Reservation {
	b.reach("join")
	if b.random.IntN(6) == 0 { // Too early.
		b.charge(key, r)
		b.deliver(1)
	}
	for range b.random.IntN(16) {
		if now := b.read(key, r.ID); now.Status != "waiting" {
			b.reachIf(now.Status != "", "be served")
			return now
		}
	}
	r = b.cancel(key, r.ID)
	b.reachIf(r.Status == "cancelled", "leave")
	return r
}

func (b *dropBuyer) settle(key string, r client.Reservation) (after client.Reservation) {
	switch roll := b.random.IntN(24); {
	case roll >= 12:
		after = b.checkOut(key, r)
	case roll < 4:
		lines := b.cart(2)
		after = b.take(key, "change", lines, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			return api.Change(ctx, r.ID, client.Change{Lines: lines})
		})
		b.reachIf(after.Status == "held" && !ledger.OrderOf(after).Equal(ledger.OrderOf(r)), "change")
	case roll < 8:
		after = b.take(key, "confirm", nil, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			return api.Confirm(ctx, r.ID, "")
		})
		b.reachIf(after.Status == "confirmed", "confirm")
	case roll < 10:
		after = b.cancel(key, r.ID)
		b.reachIf(after.Status == "cancelled", "cancel")
	default:
		b.awaitEnd(key, r)
		after = b.take(key, "confirm", nil, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			return api.Retake(ctx, r.ID, "")
		})
		b.reachIf(after.Status == "confirmed", "retake")
	}
	return after
}

func (b *dropBuyer) awaitEnd(key string, hold client.Reservation) {
	for hold.Status == "held" {
		hold = b.read(key, hold.ID)
	}
}

func (b *dropBuyer) refund(key string, r client.Reservation, refundKey string) client.Reservation {
	refund := client.Refund{IdempotencyKey: refundKey, Restock: new(b.random.IntN(4) > 0)}
	if b.random.IntN(2) == 0 {
		refund.Lines = []client.Line{{Item: r.Lines[0].Item, Quantity: 1}}
	}
	after := b.take(key, "refund", refund.Lines, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		return api.RefundUnits(ctx, r.ID, refund)
	})
	b.reachIf(after.Status == "refunded", "refund")
	b.reachIf(after.Status == "confirmed" && after.RefundedQuantity > 0, "refund a part")
	return after
}

func (b *dropBuyer) read(key, id string) client.Reservation {
	return b.take(key, "read", nil, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		return api.Reservation(ctx, id)
	})
}

func (b *dropBuyer) cancel(key, id string) client.Reservation {
	return b.take(key, "cancel", nil, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		return api.Cancel(ctx, id)
	})
}

// take records a step, and returns what was told of the reservation, if anything. Now and then, a shortage brings a restock.
func (b *dropBuyer) take(key, kind string, lines []client.Line, command call) client.Reservation {
	s, problem := b.insist(command)
	if s.kind = kind; lines != nil {
		s.units = ledger.CountsIn(lines)
	}
	b.record(key, s)
	if s.code == "sold_out" && b.random.IntN(5) == 0 {
		b.restock(problem.Item, fmt.Sprint(key, "-", b.random.Uint64()))
	}
	return s.told
}

// record returns the purchase's step before this one, if any.
func (b *dropBuyer) record(key string, s step) (previous step) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if steps := b.steps[key]; len(steps) > 0 {
		previous = steps[len(steps)-1]
	}
	b.steps[key] = append(b.steps[key], s)
	return previous
}

func (b *dropBuyer) restock(item, key string) {
	const units = 2
	s, _ := b.insist(func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		_, _, err := api.AdjustItem(ctx, dropSale, item, units, key)
		return client.Reservation{}, err
	})
	assert.Empty(b.t, s.code)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.added[item] += units
}

func (b *dropBuyer) insist(command call) (step, *client.Problem) { return b.send(b.random, command) }

// send repeats a command, on any node, until its answer is definite.
func (c *crowd) send(random *rand.Rand, command call) (s step, refusal *client.Problem) {
	for s.sent = time.Now(); c.t.Context().Err() == nil; {
		time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond)))) // Thinking time.
		ctx, cancel := context.WithTimeout(c.t.Context(), answerTimeout)
		told, err := command(ctx, c.gateways[random.IntN(len(c.gateways))])
		cancel()
		s.answered = time.Now()
		refusal, refused := errors.AsType[*client.Problem](err)
		switch {
		case err == nil:
			s.told = told
			return s, nil
		case !refused || refusal.Code == "outcome_unknown":
			s.doubted = true
		case refusal.Code != "busy":
			if s.code = refusal.Code; refusal.Reservation != nil {
				s.told = *refusal.Reservation
			}
			return s, refusal
		}
	}
	return s, nil
}

func (b *dropBuyer) reach(name string) { b.reachIf(true, name) }

func (b *dropBuyer) reachIf(reached bool, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if reached {
		b.reached[name]++
	}
}
