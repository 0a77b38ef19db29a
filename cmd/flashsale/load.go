package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"flashsale/cmd/flashsale/load"
	"flashsale/gateway/client"
)

// spareFiles are the open files that a process needs besides its connections: stores, pollers and the like.
const spareFiles = 48

type loadCommand struct {
	Sale        saleID        `required:"" placeholder:"ID" help:"The sale to buy from. The purchases are real."`
	Buyers      int64         `default:"100000" help:"The size of the crowd. Each buyer is new, and asks once."`
	Connections int           `default:"256" help:"The requests in flight at once."`
	Rate        float64       `placeholder:"N" help:"Buyers a second; latency then runs from when each was due. Without it, as fast as the node answers."`
	Batch       int           `default:"1" help:"The purchases in a request, up to 1000."`
	Quantity    int64         `default:"1" help:"The units that each buyer asks for, of each item in the cart."`
	Item        []string      `sep:"none" placeholder:"ID" help:"An item to spread the buyers over. Repeat it for more. Without it, all the sale's."`
	Cart        int           `default:"1" help:"The different items that each buyer asks for, all or nothing."`
	Hold        bool          `help:"Only reserve, instead of buying outright."`
	Wait        bool          `help:"Join the waiting list or the draw, in a sale that has one, instead of hearing sold_out."`
	Weight      int32         `placeholder:"N" help:"With --wait, each buyer's weight in the draw, from 1 to 16. Without it, 1."`
	Patience    time.Duration `default:"30s" help:"How long to retry a request before giving up the run."`
	remoteFlags
	jsonFlag
}

func (c *loadCommand) Run(ctx context.Context) error {
	plan := load.Plan{
		URL: string(c.URL), Key: string(c.Key), Sale: string(c.Sale), Buyers: c.Buyers, Connections: c.Connections,
		Rate: c.Rate, Batch: c.Batch, Quantity: c.Quantity, Hold: c.Hold, Wait: c.Wait, Weight: c.Weight, Patience: c.Patience,
	}
	if err := plan.Validate(); err != nil {
		return err
	}
	if c.Cart < 1 {
		return errors.New("cart must be at least 1")
	}
	if limit := openFileLimit(); c.Connections > max(1, limit-spareFiles) {
		return fmt.Errorf("%d connections do not fit in %d open files; lower --connections or raise ulimit -n", c.Connections, limit)
	}
	// A wrong address or sale fails here at once, where the crowd would retry.
	stock, err := readStock(ctx, c.client(), plan.Sale)
	if err != nil {
		return err
	}
	if plan.Items, err = chooseItems(c.Item, stock); err != nil {
		return err
	}
	plan.Cart = c.Cart
	crowd, err := load.New(plan)
	if err != nil {
		return err
	}
	report, stopped := runCrowd(ctx, crowd, plan.Buyers)
	if stopped != nil && crowd.Answered() == 0 {
		return stopped
	}
	if err := printResult(c.jsonFlag, report, func(p *page, r load.Report) { describeCrowd(p, plan, r) }); err != nil {
		return err
	}
	if stopped != nil || c.Hold || len(report.Items) == 0 { // A unit can rightly be held again, once its hold has ended.
		return stopped
	}
	return c.checkNotOversold(ctx, report.Items)
}

// runCrowd runs a crowd under a progress bar.
func runCrowd(ctx context.Context, crowd *load.Crowd, buyers int64) (report load.Report, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		report, err = crowd.Run(ctx)
	}()
	progress, began := newBar(buyers), time.Now()
	defer progress.erase()
	for {
		select {
		case <-done:
			return report, err
		case <-time.After(progressInterval):
			answered := crowd.Answered()
			progress.set(answered, say("%d buyers, %.0f/s", answered, float64(answered)/time.Since(began).Seconds()))
		}
	}
}

func describeCrowd(p *page, plan load.Plan, r load.Report) {
	label, refused := "Sold", r.RefusedInAll()
	if plan.Hold {
		label = "Held"
	}
	sales := counted(r.Won*plan.UnitsEach(), "unit") + " to " + counted(r.Won, "buyer")
	if r.SellingSeconds > 0 {
		sales += say(" in %s (%.0f purchases a second)", span(r.SellingSeconds), float64(r.Won)/r.SellingSeconds)
	}
	p.row(label, sales)
	answers := "sales and refusals"
	if plan.Wait {
		answers = "sales, entries and refusals"
		p.row("Entered", counted(r.Entered, "buyer")+" joined the waiting list")
	}
	p.row("Refused", counted(refused, "buyer")+describeRefusals(r.Refused))
	if r.Unanswered > 0 {
		p.row("Unanswered", counted(r.Unanswered, "buyer")+", who may have won")
	}
	if r.Retries > 0 {
		p.row("Retried", counted(r.Retries, "request")+", with the same keys")
	}
	p.row("Rate", say("%.0f answers a second for %s, %s together", float64(r.Won+r.Entered+refused)/r.Seconds, span(r.Seconds), answers))
	p.row("Latency", say("median %s, p90 %s, p99 %s, max %s",
		span(r.Latency.P50/1000), span(r.Latency.P90/1000), span(r.Latency.P99/1000), span(r.Latency.Max/1000)))
	describeItemsWon(p, strings.ToUpper(label), r.Items, plan.Wait)
}

func describeRefusals(byCode map[string]int64) string {
	codes := slices.Sorted(maps.Keys(byCode))
	switch len(codes) {
	case 0:
		return ""
	case 1:
		return " (" + codes[0] + ")"
	}
	for i, code := range codes {
		codes[i] = count(byCode[code]) + " " + code
	}
	return " (" + strings.Join(codes, ", ") + ")"
}

// chooseItems gives the ids that were asked for, or else all the sale's.
func chooseItems(asked []string, stock client.Stock) ([]string, error) {
	var all []string
	for _, item := range stock.Items {
		all = append(all, item.ID)
	}
	for _, id := range asked {
		if !slices.Contains(all, id) {
			return nil, fmt.Errorf("the sale has no item %q", id)
		}
	}
	if len(asked) > 0 {
		return asked, nil
	}
	return all, nil
}

func describeItemsWon(p *page, label string, items []load.ItemReport, waited bool) {
	if len(items) == 0 {
		return
	}
	p.row()
	p.row(slices.Concat([]string{"ITEM", "UNITS " + label, "TOLD SOLD OUT"}, cellIf(waited, "ENTERED"))...)
	for _, item := range items {
		p.row(slices.Concat([]string{item.ID, count(item.Units), count(item.SoldOut)}, cellIf(waited, count(item.Entered)))...)
	}
}

// checkNotOversold fails if the crowd bought more of an item than there is. It gives the stock view time to show a restock.
func (c *loadCommand) checkNotOversold(ctx context.Context, bought []load.ItemReport) error {
	const viewLag = 3 * time.Second
	_, err := backoff.Retry(ctx, func() (client.Stock, error) {
		stock, err := readStock(ctx, c.client(), string(c.Sale))
		if err != nil {
			return stock, backoff.Permanent(fmt.Errorf("compare the purchases with the stock: %w", err))
		}
		for _, item := range bought {
			if total := stock.Item(item.ID).Total; item.Units > total {
				return stock, fmt.Errorf("the crowd bought %s of %q, which has %s: it is oversold, unless some were refunded meanwhile; run flashsale audit",
					counted(item.Units, "unit"), item.ID, count(total))
			}
		}
		return stock, nil
	}, backoff.WithMaxElapsedTime(viewLag))
	return err
}
