package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"flashsale/gateway/client"
)

// saleChangeCommand reads no term from a variable: one that was set for sale create would change a running sale unasked.
type saleChangeCommand struct {
	Name            *string           `env:"-" placeholder:"TEXT" help:"A name to show."`
	Metadata        map[string]string `env:"-" mapsep:"none" placeholder:"KEY=VALUE" help:"Replaces all the metadata. Repeat it for more."`
	AddItem         []string          `env:"-" sep:"none" placeholder:"ID" help:"A new item, with no stock until it is restocked. Repeat it for more."`
	ItemName        []itemNameFlag    `env:"-" sep:"none" placeholder:"ID=NAME" help:"A name to show for an item. Repeat it for more."`
	Price           typedMoney        `env:"-" placeholder:"179.99" help:"The price of one unit, of each item that has no price of its own. Reservations keep theirs."`
	ItemPrice       []itemPriceFlag   `env:"-" sep:"none" placeholder:"ID=PRICE" help:"An item's own price. Repeat it for more."`
	PerUserLimit    *int64            `env:"-" placeholder:"UNITS" help:"The units that one buyer may have; 0 is no limit."`
	Limit           []limitFlag       `env:"-" sep:"none" placeholder:"ID,ID=UNITS" help:"Replaces all the limits over items. Repeat it for more."`
	HoldSeconds     *int64            `env:"-" placeholder:"N" help:"How long a new unpaid reservation lasts."`
	MaxHoldSeconds  *int64            `env:"-" placeholder:"N" help:"How long extensions can make a hold in all."`
	EarlyStartsAt   moment            `env:"-" placeholder:"TIME" help:"When early access opens."`
	StartsAt        moment            `env:"-" placeholder:"TIME" help:"When it opens, with an offset: 2030-11-11T10:00:00+08:00."`
	EndsAt          moment            `env:"-" placeholder:"TIME" help:"When it ends."`
	WaitingList     *bool             `env:"-" negatable:"" help:"Let purchases wait for stock. Turning it off stops new entries only."`
	DrawOpensAt     moment            `env:"-" placeholder:"TIME" help:"When the draw opens."`
	DrawBeacon      *bool             `env:"-" help:"With the --draw-opens-at that gives the sale its draw: take the seed from drand's public beacon."`
	LineHoldSeconds *int64            `env:"-" placeholder:"N" help:"The hold that a served entry gets."`
	Clear           []string          `env:"-" enum:"metadata,limits,max-hold-seconds,early-starts-at,starts-at,ends-at,draw-opens-at,line-hold-seconds" placeholder:"TERM" help:"Terms to remove, of: ${enum}."`
	itemTermFlags
	oneSale
}

func (c *saleChangeCommand) Run(ctx context.Context) error {
	patch, err := c.patch()
	if err != nil {
		return err
	}
	if err := c.addItemsAndPrices(ctx, &patch); err != nil {
		return err
	}
	if reflect.ValueOf(patch).IsZero() {
		return errors.New("name a term to change (see --help)")
	}
	sale, err := c.changeTerms(ctx, patch)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, sale, describeSale)
}

func (c *saleChangeCommand) patch() (client.Patch, error) {
	patch := client.Patch{
		Name: c.Name, PerUserLimit: c.PerUserLimit, Limits: limitsOf(c.Limit),
		HoldSeconds: c.HoldSeconds, MaxHoldSeconds: (*client.Seconds)(c.MaxHoldSeconds),
		EarlyStartsAt: c.EarlyStartsAt.inPatch(), StartsAt: c.StartsAt.inPatch(), EndsAt: c.EndsAt.inPatch(),
		WaitingList: c.WaitingList, DrawOpensAt: c.DrawOpensAt.inPatch(), LineHoldSeconds: (*client.Seconds)(c.LineHoldSeconds),
		DrawBeacon: c.DrawBeacon,
	}
	if len(c.Metadata) > 0 {
		patch.Metadata = c.Metadata
	}
	given := patch
	for _, term := range c.Clear {
		var set bool
		switch term {
		case "metadata":
			set, patch.Metadata = given.Metadata != nil, map[string]string{}
		case "limits":
			set, patch.Limits = given.Limits != nil, []client.Limit{}
		case "max-hold-seconds":
			set, patch.MaxHoldSeconds = given.MaxHoldSeconds != nil, new(client.Seconds)
		case "early-starts-at":
			set, patch.EarlyStartsAt = given.EarlyStartsAt != nil, new(client.Moment)
		case "starts-at":
			set, patch.StartsAt = given.StartsAt != nil, new(client.Moment)
		case "ends-at":
			set, patch.EndsAt = given.EndsAt != nil, new(client.Moment)
		case "draw-opens-at":
			set, patch.DrawOpensAt = given.DrawOpensAt != nil, new(client.Moment)
		case "line-hold-seconds":
			set, patch.LineHoldSeconds = given.LineHoldSeconds != nil, new(client.Seconds)
		}
		if set {
			return patch, fmt.Errorf("%s cannot be both set and cleared", term)
		}
	}
	return patch, nil
}

func (m moment) inPatch() *client.Moment {
	if m.at.IsZero() {
		return nil
	}
	return &client.Moment{At: m.at}
}

// addItemsAndPrices reads the sale if the flags depend on its items or its currency.
func (c *saleChangeCommand) addItemsAndPrices(ctx context.Context, patch *client.Patch) error {
	for _, id := range c.AddItem {
		patch.Items = append(patch.Items, client.ItemPatch{ID: id})
	}
	hasPrices := c.Price.given || len(c.ItemPrice) > 0
	if len(c.ItemName) == 0 && !hasPrices && !c.given() {
		return nil
	}
	sale, err := c.read(ctx)
	if err != nil {
		return err
	}
	if hasPrices && sale.Currency == "" {
		return errors.New("the sale has no currency, and so can have no prices; only sale create takes --currency")
	}
	for _, named := range c.ItemName {
		item, err := itemPatchOf(patch, sale, named.id)
		if err != nil {
			return err
		}
		item.Name = &named.name
	}
	for _, priced := range c.ItemPrice {
		item, err := itemPatchOf(patch, sale, priced.id)
		if err != nil {
			return err
		}
		if item.Price, err = priced.in(sale.Currency); err != nil {
			return err
		}
	}
	if err := c.setOwnTerms(func(id string) (*client.ItemPatch, error) { return itemPatchOf(patch, sale, id) }); err != nil {
		return err
	}
	patch.Price, err = c.Price.in(sale.Currency, "--price")
	return err
}

// itemPatchOf finds or adds an item's part of a patch. It refuses an item that the sale lacks: the node would add it,
// and no item can be removed.
func itemPatchOf(patch *client.Patch, sale client.Sale, id string) (*client.ItemPatch, error) {
	if at := slices.IndexFunc(patch.Items, func(item client.ItemPatch) bool { return item.ID == id }); at >= 0 {
		return &patch.Items[at], nil
	}
	if placeOf(id, sale.Items) < 0 {
		return nil, fmt.Errorf("the sale has no item %q; --add-item adds one", id)
	}
	patch.Items = append(patch.Items, client.ItemPatch{ID: id})
	return &patch.Items[len(patch.Items)-1], nil
}

type salePauseCommand struct{ oneSale }

// Run sends a patch, which unlike the route /pause every release takes.
func (c *salePauseCommand) Run(ctx context.Context) error {
	return c.setPaused(ctx, true, "is paused")
}

type saleResumeCommand struct{ oneSale }

func (c *saleResumeCommand) Run(ctx context.Context) error {
	return c.setPaused(ctx, false, "is no longer paused")
}

func (c oneSale) setPaused(ctx context.Context, paused bool, outcome string) error {
	sale, err := c.changeTerms(ctx, client.Patch{Paused: &paused})
	if err != nil {
		return err
	}
	return c.printOutcome(sale, outcome)
}

type saleEndCommand struct{ oneSale }

func (c *saleEndCommand) Run(ctx context.Context) error {
	sale, err := persist(ctx, func(ctx context.Context) (client.Sale, error) { return c.client().End(ctx, string(c.ID)) })
	if err != nil {
		return err
	}
	return c.printOutcome(sale, "has ended")
}

func (c oneSale) changeTerms(ctx context.Context, patch client.Patch) (client.Sale, error) {
	return persist(ctx, func(ctx context.Context) (client.Sale, error) {
		return c.client().ChangeTerms(ctx, string(c.ID), patch)
	})
}

func (c oneSale) printOutcome(sale client.Sale, outcome string) error {
	return printResult(c.jsonFlag, sale, func(p *page, sale client.Sale) { p.row(say("Sale %s %s.", sale.ID, outcome)) })
}
