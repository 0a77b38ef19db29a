package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"flashsale/cmd/flashsale/node"
	"flashsale/internal/client"
	"flashsale/internal/load"
)

const demoSale = "demo"

type demoCommand struct {
	Stock       int64 `default:"10000" help:"The units on sale."`
	Buyers      int64 `default:"100000" help:"The size of the crowd. Each buyer wants one unit."`
	Connections int   `default:"256" help:"The requests in flight at once; fewer if the limit on open files is low."`
	Stay        bool  `help:"Keep serving afterwards, until interrupted."`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	plan := load.Plan{
		Sale: demoSale, Buyers: c.Buyers, Batch: 1, Quantity: 1, Patience: time.Minute,
		// Both ends of each connection are in this process.
		Connections: min(c.Connections, max(1, (openFileLimit()-spareFiles)/2)),
	}
	if err := plan.Validate(); err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "flashsale-demo-")
	if err != nil {
		return fmt.Errorf("make a temporary folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	running, err := node.Start(ctx, node.Config{
		Listen: "127.0.0.1:0", Data: folder,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()

	plan.URL = running.URL()
	if err := c.sell(ctx, plan); err != nil {
		return err
	}
	if !c.Stay {
		note("Run it with --stay to look around in the dashboard.")
		return nil
	}
	if err := describeStay(plan.URL).print(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-running.Failed():
		return err
	}
}

// sell runs the sale, prints how it went, and fails unless the buyers and the log agree on the right result.
func (c *demoCommand) sell(ctx context.Context, plan load.Plan) error {
	shop := client.New(plan.URL, "")
	defer shop.Close()
	_, err := persist(ctx, func(ctx context.Context) (client.Sale, error) {
		sale, _, err := shop.CreateSale(ctx, demoSale, client.Terms{Stock: c.Stock, Name: "Demo sale"})
		return sale, err
	})
	if err != nil {
		return err
	}
	crowd, err := load.New(plan)
	if err != nil {
		return err
	}
	note("%s, %s on sale, one each.", counted(c.Buyers, "buyer"), counted(c.Stock, "unit"))
	note("They come over %s, and each sale is on disk before it is answered.", counted(int64(plan.Connections), "HTTP connection"))
	note("")
	report, err := runCrowd(ctx, crowd, plan.Buyers)
	if err != nil {
		return err
	}
	audit, err := shop.Audit(ctx, demoSale)
	if err != nil {
		return fmt.Errorf("audit the sale: %w", err)
	}

	var p page
	describeCrowd(&p, plan, report)
	describeAudit(&p, "Audit", audit)
	failure := judgeDemo(min(c.Stock, c.Buyers), report, audit)
	if failure == nil {
		p.row()
		p.row(say("Exactly %s won. Nothing was oversold, and the log agrees.", counted(report.Won, "buyer")))
	}
	return errors.Join(p.print(), failure)
}

func judgeDemo(winners int64, report load.Report, audit client.Audit) error {
	switch {
	case report.Won != winners:
		return fmt.Errorf("%d buyers won, and it should have been %d", report.Won, winners)
	case report.Refused["sold_out"] != report.RefusedInAll():
		return errors.New("some buyers were refused for a reason other than sold_out")
	case audit.Sold != winners || audit.Held != 0:
		return fmt.Errorf("%d buyers won, but the log has %d units sold and %d held", winners, audit.Sold, audit.Held)
	case !audit.OK:
		return errors.New("the audit failed")
	default:
		return nil
	}
}

func describeStay(url string) *page {
	p := new(page)
	p.row()
	p.row("Dashboard", url+"/")
	p.row("Replay", say("flashsale replay --sale %s --url %s", demoSale, url))
	p.row("Restock", say("flashsale sale restock %s 5000 --url %s", demoSale, url))
	p.row("New crowd", say("flashsale load --sale %s --rate 500 --buyers 10000 --url %s", demoSale, url))
	p.row()
	p.row("Still serving. Ctrl-C stops the node and deletes its data.")
	return p
}
