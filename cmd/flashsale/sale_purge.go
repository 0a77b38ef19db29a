package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"flashsale/gateway/client"
)

type salePurgeCommand struct {
	Yes bool `short:"y" env:"-" help:"Do not ask first, even on a terminal."`
	oneSale
}

func (c *salePurgeCommand) Run(ctx context.Context) error {
	type purged struct {
		SaleID saleID `json:"sale_id"`
	}
	var err error
	if !c.Yes && isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		err = c.confirm(ctx)
	}
	if err == nil {
		_, err = persist(ctx, func(ctx context.Context) (purged, error) { return purged{}, c.client().Purge(ctx, string(c.ID)) })
	}
	if err != nil && client.Code(err) != "gone" { // An earlier attempt may have done it.
		return err
	}
	return printResult(c.jsonFlag, purged{c.ID}, func(p *page, _ purged) { p.row(say("Sale %s is gone.", c.ID)) })
}

// confirm shows what the purge would remove, and fails unless the person agrees.
func (c *salePurgeCommand) confirm(ctx context.Context) error {
	node, sale := c.client(), string(c.ID)
	stock, err := readStock(ctx, node, sale)
	if err != nil {
		return err
	}
	revenue, err := persist(ctx, func(ctx context.Context) (client.Revenue, error) { return node.Revenue(ctx, sale) })
	if err != nil {
		return err
	}
	var p page
	p.row(say("Sale %s has sold %s. A purge removes its orders, charges and events for good.", sale, counted(stock.Sold, "unit")))
	paid, err := persist(ctx, func(ctx context.Context) (client.OrderPage, error) {
		return node.Orders(ctx, client.OrderQuery{SaleID: sale, Status: "confirmed", NewestFirst: true, Limit: client.LargestPage})
	})
	if err != nil {
		p.row(say("Its paid orders cannot be listed: %v", err))
	} else {
		describePaidOrders(&p, paid)
	}
	if owed := revenue.ChargesToReturn; owed > 0 {
		p.row(say("It also has %s to return, which would then be on no list: see flashsale payments --sale %s --status to_return.", counted(owed, "charge"), sale))
	}
	if err := p.writeTo(os.Stderr); err != nil {
		return err
	}
	agreed, err := ask(ctx, say("Purge %s?", sale))
	if err == nil && !agreed {
		return errors.New("nothing was purged")
	}
	return err
}

func describePaidOrders(p *page, paid client.OrderPage) {
	const shown = 10
	amount := counted(int64(len(paid.Orders)), "paid order")
	switch {
	case len(paid.Orders) == 0:
		p.row("The order table has no paid order of it.")
		return
	case paid.NextCursor != "":
		amount = "over " + amount
	}
	p.row(say("With it go %s, which can then not be refunded:", amount))
	describeReservations(p, paid.Orders[:min(shown, len(paid.Orders))])
	if len(paid.Orders) > shown {
		p.row(say("These are the newest %d; flashsale orders lists them all.", shown))
	}
}

// ask puts a question on the terminal. Any answer but y or yes is no.
func ask(ctx context.Context, question string) (agreed bool, err error) {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of input is an empty answer.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	}
}
