package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flashsale/gateway/client"
	"flashsale/internal/beacon"
)

// standing is a sale's terms with its stock.
type standing struct {
	client.Sale
	State     string `json:"state"`
	Total     int64  `json:"total"`
	Remaining int64  `json:"remaining"`
	Held      int64  `json:"held"`
	Sold      int64  `json:"sold"`
	Waiting   int64  `json:"waiting"`
	// The money is read only for one sale.
	Revenue         client.Sum `json:"revenue,omitzero"`
	Goods           client.Sum `json:"goods,omitzero"`
	ChargesToReturn *int64     `json:"charges_to_return,omitzero"`
	// Draw is read only for one sale that has a draw.
	Draw *client.Draw `json:"draw,omitzero"`
	// Items hides the sale's own list, whose fields it has too.
	Items []itemStanding `json:"items,omitempty"`
}

type itemStanding struct {
	client.Item
	State     string `json:"state"`
	Total     int64  `json:"total"`
	Remaining int64  `json:"remaining"`
	Held      int64  `json:"held"`
	Sold      int64  `json:"sold"`
	Waiting   int64  `json:"waiting"`
}

func readStanding(ctx context.Context, node *client.Client, sale client.Sale) (standing, error) {
	stock, err := readStock(ctx, node, sale.ID)
	var items []itemStanding
	for index, item := range sale.Items {
		var units client.ItemStock
		if index < len(stock.Items) { // Both are in the sale's order, and the view may lack the newest.
			units = stock.Items[index]
		}
		items = append(items, itemStanding{item, units.State, units.Total, units.Remaining, units.Held, units.Sold, units.Waiting})
	}
	return standing{
		Sale: sale, State: stock.State, Total: stock.Total, Remaining: stock.Remaining, Held: stock.Held, Sold: stock.Sold,
		Waiting: stock.Waiting, Items: items,
	}, err
}

type saleShowCommand struct{ oneSale }

func (c *saleShowCommand) Run(ctx context.Context) error {
	sale, err := c.read(ctx)
	if err != nil {
		return err
	}
	now, err := readStanding(ctx, c.client(), sale)
	if err != nil {
		return err
	}
	money, err := persist(ctx, func(ctx context.Context) (client.Revenue, error) { return c.client().Revenue(ctx, sale.ID) })
	if err == nil {
		now.Revenue, now.Goods, now.ChargesToReturn = money.Revenue, money.Goods, &money.ChargesToReturn
	} else if client.Code(err) != "not_found" { // A node of an earlier release lacks the route.
		return err
	}
	if sale.DrawOpensAt != nil {
		draw, err := readDraw(ctx, c.client(), sale.ID)
		if err != nil {
			return err
		}
		now.Draw = &draw
	}
	return printResult(c.jsonFlag, now, describeStanding)
}

func describeStanding(p *page, s standing) {
	describeTerms(p, s.Sale)
	p.row("State", s.State)
	p.row("Stock", describeStock(s.Total, s.Remaining, s.Held, s.Sold))
	priced := s.Currency != ""
	if priced {
		p.row("Revenue", sumIn(s.Currency, string(s.Revenue)))
		p.row("Goods sold", sumIn(s.Currency, string(s.Goods)))
	}
	if s.ChargesToReturn != nil && *s.ChargesToReturn > 0 {
		p.row("Charges to return", count(*s.ChargesToReturn))
	}
	hasLine := s.WaitingList || s.Waiting > 0
	if hasLine {
		p.row("Entries waiting", count(s.Waiting))
	}
	if s.Draw != nil {
		describeDrawn(p, *s.Draw)
	}
	own := ownTermColumnsOf(s.Sale.Items)
	hasWindows := own.starts || own.ends
	if len(s.Items) > 0 {
		p.row()
		p.row(slices.Concat([]string{"ITEM", "TOTAL", "REMAINING", "HELD", "SOLD"}, cellIf(hasLine, "WAITING"), cellIf(priced, "PRICE"),
			own.headings(), cellIf(hasWindows, "STATE"), []string{"NAME"})...)
	}
	for _, item := range s.Items {
		units := []string{item.ID, count(item.Total), count(item.Remaining), count(item.Held), count(item.Sold)}
		p.row(slices.Concat(units, cellIf(hasLine, count(item.Waiting)), cellIf(priced, describePrice(s.Sale, item.Item)),
			own.of(item.Item), cellIf(hasWindows, item.State), []string{item.Name})...)
	}
}

func readDraw(ctx context.Context, node *client.Client, sale string) (client.Draw, error) {
	return persist(ctx, func(ctx context.Context) (client.Draw, error) { return node.Draw(ctx, sale) })
}

func describeDrawn(p *page, draw client.Draw) {
	p.row("Entries in the draw", count(draw.Entries))
	if draw.Commitment != "" {
		p.row("Commitment", draw.Commitment)
	}
	if round := draw.BeaconRound; round != nil {
		describeRound(p, *round)
	}
	if draw.DrawnAt == nil {
		p.row("Drawn", "not yet")
		return
	}
	p.row("Drawn", instant(*draw.DrawnAt))
	p.row("Seed", draw.Seed)
	if draw.BeaconSignature != "" {
		p.row("Beacon signature", draw.BeaconSignature)
	}
}

func describeRound(p *page, round int64) {
	p.row("Beacon round", fmt.Sprintf("%d, due at %s", round, instant(beacon.DueAt(round))))
}

// describeSale is for when only the terms are at hand.
func describeSale(p *page, sale client.Sale) {
	describeTerms(p, sale)
	priced, own := sale.Currency != "", ownTermColumnsOf(sale.Items)
	if len(sale.Items) > 0 {
		p.row()
		p.row(slices.Concat([]string{"ITEM", "OPENING STOCK"}, cellIf(priced, "PRICE"), own.headings(), []string{"NAME"})...)
	}
	for _, item := range sale.Items {
		p.row(slices.Concat([]string{item.ID, count(item.Stock)}, cellIf(priced, describePrice(sale, item)), own.of(item), []string{item.Name})...)
	}
}

func describePrice(sale client.Sale, item client.Item) string {
	return describeMoney(cmp.Or(item.Price, sale.Price), sale.Currency)
}

func describeTerms(p *page, sale client.Sale) {
	p.row("Sale", sale.ID)
	if sale.Name != "" {
		p.row("Name", sale.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(sale.Metadata)) {
		p.row("Metadata", key+"="+sale.Metadata[key])
	}
	p.row("Opening stock", counted(sale.Stock, "unit")+" in "+counted(int64(sale.Segments), "segment"))
	if sale.Price != nil {
		p.row("Price", describeMoney(sale.Price, sale.Currency))
	}
	if sale.PerUserLimit == 0 {
		p.row("Limit", "none")
	} else {
		p.row("Limit", counted(sale.PerUserLimit, "unit")+" a buyer")
	}
	for _, limit := range sale.Limits {
		p.row("Limit", fmt.Sprintf("%s a buyer of %q", counted(limit.PerUser, "unit"), limit.Items))
	}
	p.row("Hold", counted(sale.HoldSeconds, "second"))
	if sale.MaxHoldSeconds != 0 {
		p.row("Longest hold", counted(sale.MaxHoldSeconds, "second"))
	}
	if sale.WaitingList {
		p.row("Waiting list", "on, with a hold of "+counted(sale.LineHoldSeconds, "second")+" once served")
	}
	if sale.DrawOpensAt != nil {
		p.row("Draw opens", instant(*sale.DrawOpensAt))
	}
	if sale.DrawBeacon {
		p.row("Seed from", "drand's beacon")
	}
	if sale.EarlyStartsAt != nil {
		p.row("Early access", instant(*sale.EarlyStartsAt))
	}
	if sale.StartsAt != nil {
		p.row("Starts", instant(*sale.StartsAt))
	}
	if sale.EndsAt != nil {
		p.row("Ends", instant(*sale.EndsAt))
	}
	p.row("Created", instant(sale.CreatedAt))
}

func describeStock(total, remaining, held, sold int64) string {
	return say("%d sold + %d held + %d remaining = %d", sold, held, remaining, total)
}

type saleListCommand struct {
	Search string `placeholder:"TEXT" help:"Only the sales with this in their id or name, in any case."`
	Newest bool   `help:"List the newest first."`
	remoteFlags
	jsonFlag
}

func (c *saleListCommand) Run(ctx context.Context) error {
	node := c.client()
	sales, err := persist(ctx, func(ctx context.Context) ([]client.Sale, error) { return node.FindSales(ctx, c.Search, c.Newest) })
	if err != nil {
		return err
	}
	list := []standing{}
	for _, sale := range sales {
		now, err := readStanding(ctx, node, sale)
		if err == nil {
			list = append(list, now)
		} else if client.Code(err) != "gone" { // It may have been purged since it was listed.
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

type saleDemandCommand struct {
	Series bool `help:"Also show the refusals over time."`
	oneSale
}

func (c *saleDemandCommand) Run(ctx context.Context) error {
	demand, err := persist(ctx, func(ctx context.Context) (client.Demand, error) { return c.client().Demand(ctx, string(c.ID)) })
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, demand, c.describe)
}

func (c *saleDemandCommand) describe(p *page, demand client.Demand) {
	codes := slices.Sorted(maps.Keys(demand.Refusals))
	if len(codes) == 0 {
		p.row(say("The log has no refused purchase of sale %s.", demand.SaleID))
		return
	}
	heading := func(first string) {
		p.row()
		p.row(append([]string{first}, strings.Fields(strings.ToUpper(strings.Join(codes, " ")))...)...)
	}
	counts := func(label string, refusals map[string]int64) {
		cells := []string{label}
		for _, code := range codes {
			cells = append(cells, count(refusals[code]))
		}
		p.row(cells...)
	}
	p.row("REFUSED AS", "PURCHASES")
	for _, code := range codes {
		p.row(code, count(demand.Refusals[code]))
	}
	if len(demand.Items) > 0 {
		heading("ITEM")
	}
	for _, item := range demand.Items {
		counts(item.ID, item.Refusals)
	}
	if c.Series {
		heading(say("%d SECONDS FROM", demand.StepSeconds))
		for _, step := range demand.Series {
			counts(instant(step.At), step.Refusals)
		}
	}
}
