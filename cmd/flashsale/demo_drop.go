package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"flashsale/cmd/flashsale/load"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
)

const (
	buyersPerBot = 25
	botRepeats   = 10
	// peopleArriveIn is how long after the bots the last person asks.
	peopleArriveIn = 3 * time.Second
)

var dropSizes = []string{"39", "40", "41", "42", "43", "44"}

// dropBuyer wants one unit of a size.
type dropBuyer struct {
	user, size string
	bot        bool
	enteredAt  time.Time
}

// drop is a sale with sizes and a draw, and its crowd, bots first.
type drop struct {
	shop   *client.Client
	sizes  []client.Item
	buyers []dropBuyer
	bots   int
}

func newDrop(shop *client.Client, stock, buyers int64) *drop {
	d := &drop{shop: shop, bots: int(buyers / buyersPerBot)}
	for i, size := range dropSizes {
		units := stock / int64(len(dropSizes)-i)
		d.sizes, stock = append(d.sizes, client.Item{ID: size, Stock: units}), stock-units
	}
	for i := range int(buyers) {
		buyer := dropBuyer{user: "person-" + strconv.Itoa(i), size: dropSizes[i%len(dropSizes)]}
		if i < d.bots {
			buyer.user, buyer.bot = "bot-"+strconv.Itoa(i), true
		}
		d.buyers = append(d.buyers, buyer)
	}
	return d
}

// playDrop runs the drop, prints who won, and fails unless they are the winners that the seed gives.
func playDrop(ctx context.Context, plan load.Plan, stock int64) error {
	d := newDrop(client.New(plan.URL, ""), stock, plan.Buyers)
	defer d.shop.Close()
	// The start is moved up once everyone is in, so that a slow machine shuts nobody out.
	terms := client.Terms{Name: "Demo drop", Items: d.sizes, DrawOpensAt: time.Now().Add(-time.Second), StartsAt: time.Now().AddDate(1, 0, 0)}
	if _, err := persist(ctx, func(ctx context.Context) (client.Sale, error) {
		sale, _, err := d.shop.CreateSale(ctx, demoSale, terms)
		return sale, err
	}); err != nil {
		return err
	}
	note("%s in %d sizes, %s, and a draw.", counted(stock, "unit"), len(d.sizes), counted(plan.Buyers, "buyer"))
	note("The bots enter at once, and try %d more times. The people follow over %s.", botRepeats, span(peopleArriveIn.Seconds()))
	note("")
	if err := d.enterAll(ctx, plan.Connections); err != nil {
		return err
	}
	fastest := d.firstBy(func(a, b dropBuyer) int { return a.enteredAt.Compare(b.enteredAt) })
	draw, won, err := d.start(ctx, len(fastest), plan.Patience)
	if err != nil {
		return err
	}
	due, err := d.firstByDraw(draw)
	if err != nil {
		return err
	}
	audit, err := d.shop.Audit(ctx, demoSale)
	if err != nil {
		return fmt.Errorf("audit the sale: %w", err)
	}

	var p page
	d.describeShares(&p, won, fastest)
	p.row()
	describeDrawn(&p, draw)
	describeAudit(&p, "Audit", audit)
	failure := judgeDrop(due, won, audit)
	if failure == nil {
		p.row()
		p.row("In each size, the winners are those with the lowest SHA-256 of the seed and their user id. Speed bought nothing.")
	}
	return errors.Join(p.print(), failure)
}

func (d *drop) enterAll(ctx context.Context, connections int) error {
	for _, wave := range []struct {
		buyers []dropBuyer
		spread time.Duration
	}{{d.buyers[:d.bots], 0}, {d.buyers[d.bots:], peopleArriveIn}} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(connections)
		began := time.Now()
		for i := range wave.buyers {
			due := began.Add(wave.spread / time.Duration(len(wave.buyers)) * time.Duration(i))
			group.Go(func() error {
				if !wait.For(ctx, time.Until(due)) {
					return ctx.Err()
				}
				return d.enter(ctx, &wave.buyers[i])
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (d *drop) enter(ctx context.Context, buyer *dropBuyer) error {
	ask := func(attempt int) (client.Reservation, error) {
		return persist(ctx, func(ctx context.Context) (client.Reservation, error) {
			entry, _, err := d.shop.Reserve(ctx, demoSale, client.Purchase{
				UserID: buyer.user, Item: buyer.size, Wait: true, Confirm: true, IdempotencyKey: strconv.Itoa(attempt),
			})
			return entry, err
		})
	}
	entry, err := ask(0)
	if err != nil {
		return fmt.Errorf("enter the draw: %w", err)
	}
	buyer.enteredAt = entry.CreatedAt
	for attempt := 1; buyer.bot && attempt <= botRepeats; attempt++ {
		switch _, err := ask(attempt); {
		case err == nil:
			return fmt.Errorf("%s got a second entry", buyer.user)
		case client.Code(err) != "limit_reached":
			return fmt.Errorf("enter the draw again: %w", err)
		}
	}
	return nil
}

// start opens the sale now, and waits until the order table shows so many winners.
func (d *drop) start(ctx context.Context, winners int, patience time.Duration) (draw client.Draw, won map[string]bool, err error) {
	patch := client.Patch{StartsAt: &client.Moment{At: time.Now()}}
	if _, err := persist(ctx, func(ctx context.Context) (client.Sale, error) { return d.shop.ChangeTerms(ctx, demoSale, patch) }); err != nil {
		return draw, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var orders []client.Reservation
	if !wait.Until(ctx, progressInterval, func() bool {
		if draw, err = readDraw(ctx, d.shop, demoSale); err == nil {
			orders, err = d.shop.AllOrders(ctx, client.OrderQuery{SaleID: demoSale, Status: "confirmed"})
		}
		return err != nil || draw.DrawnAt != nil && len(orders) >= winners
	}) {
		err = ctx.Err()
	}
	if err != nil {
		return draw, nil, fmt.Errorf("wait for %s: %w", counted(int64(winners), "winner"), err)
	}
	won = map[string]bool{}
	for _, order := range orders {
		won[order.UserID] = true
	}
	return draw, won, nil
}

// firstBy gives the buyers who win if each size goes out in some order.
func (d *drop) firstBy(order func(a, b dropBuyer) int) map[string]bool {
	left, winners := map[string]int64{}, map[string]bool{}
	for _, size := range d.sizes {
		left[size.ID] = size.Stock
	}
	for _, buyer := range slices.SortedFunc(slices.Values(d.buyers), order) {
		if left[buyer.size]--; left[buyer.size] >= 0 {
			winners[buyer.user] = true
		}
	}
	return winners
}

func (d *drop) firstByDraw(draw client.Draw) (map[string]bool, error) {
	seed, err := hex.DecodeString(draw.Seed)
	if err != nil {
		return nil, fmt.Errorf("read the seed: %w", err)
	}
	return d.firstBy(func(a, b dropBuyer) int {
		first, second := domain.DrawHash(seed, a.user, 1), domain.DrawHash(seed, b.user, 1)
		return bytes.Compare(first[:], second[:])
	}), nil
}

func (d *drop) describeShares(p *page, won, fastest map[string]bool) {
	share := func(part, whole int) string {
		return say("%d (%.1f%%)", part, 100*float64(part)/float64(max(whole, 1)))
	}
	row := func(name string, buyers []dropBuyer) {
		among := func(winners map[string]bool) string {
			return share(len(slices.DeleteFunc(slices.Clone(buyers), func(b dropBuyer) bool { return !winners[b.user] })), len(winners))
		}
		p.row(name, share(len(buyers), len(d.buyers)), among(won), among(fastest))
	}
	p.row("", "ENTRIES", "WON THE DRAW", "IF THE FASTEST HAD WON")
	row("Bots", d.buyers[:d.bots])
	row("People", d.buyers[d.bots:])
}

func judgeDrop(due, won map[string]bool, audit client.Audit) error {
	if !maps.Equal(due, won) {
		return errors.New("the winners are not those that the seed gives")
	}
	return judgeDemo(int64(len(due)), load.Report{Won: int64(len(won))}, audit)
}
