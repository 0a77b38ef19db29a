package main

import (
	"context"

	"flashsale/internal/client"
)

// standing is a sale's terms with its stock.
type standing struct {
	client.Sale
	State     string `json:"state"`
	Total     int64  `json:"total"`
	Remaining int64  `json:"remaining"`
	Held      int64  `json:"held"`
	Sold      int64  `json:"sold"`
}

func readStanding(ctx context.Context, node *client.Client, sale client.Sale) (standing, error) {
	stock, err := readStock(ctx, node, sale.ID)
	return standing{sale, stock.State, stock.Total, stock.Remaining, stock.Held, stock.Sold}, err
}

type saleShowCommand struct{ oneSale }

func (c *saleShowCommand) Run(ctx context.Context) error {
	node := c.client()
	sale, err := persist(ctx, func(ctx context.Context) (client.Sale, error) { return node.Sale(ctx, string(c.ID)) })
	if err != nil {
		return err
	}
	now, err := readStanding(ctx, node, sale)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, now, func(p *page, s standing) {
		describeTerms(p, s.Sale)
		p.row("State", s.State)
		p.row("Stock", describeStock(s.Total, s.Remaining, s.Held, s.Sold))
	})
}

func describeStock(total, remaining, held, sold int64) string {
	return say("%d sold + %d held + %d remaining = %d", sold, held, remaining, total)
}

type saleListCommand struct {
	remoteFlags
	jsonFlag
}

func (c *saleListCommand) Run(ctx context.Context) error {
	node := c.client()
	sales, err := persist(ctx, node.AllSales)
	if err != nil {
		return err
	}
	list := make([]standing, len(sales))
	for i, sale := range sales {
		if list[i], err = readStanding(ctx, node, sale); err != nil {
			return err
		}
	}
	return printResult(c.jsonFlag, list, func(p *page, list []standing) {
		p.row("ID", "STATE", "TOTAL", "REMAINING", "HELD", "SOLD", "NAME")
		for _, s := range list {
			p.row(s.ID, s.State, count(s.Total), count(s.Remaining), count(s.Held), count(s.Sold), s.Name)
		}
	})
}
