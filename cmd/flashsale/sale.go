package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"flashsale/gateway/client"
)

type saleCommand struct {
	Create  saleCreateCommand  `cmd:"" help:"Create a sale. Repeating it with the same terms changes nothing."`
	List    saleListCommand    `cmd:"" help:"List the sales."`
	Show    saleShowCommand    `cmd:"" help:"Show a sale's terms, stock and revenue."`
	Change  saleChangeCommand  `cmd:"" help:"Change a sale's terms. It takes nothing back from anyone."`
	Restock saleRestockCommand `cmd:"" help:"Add units to a sale, or withdraw free ones."`
	Pause   salePauseCommand   `cmd:"" help:"Stop new purchases. Holds can still be paid."`
	Resume  saleResumeCommand  `cmd:"" help:"Take purchases again."`
	End     saleEndCommand     `cmd:"" help:"End a sale now. Holds can still be paid."`
	Purge   salePurgeCommand   `cmd:"" help:"Remove a sale that has ended, with all its events and orders. It cannot be undone."`

	Demand       saleDemandCommand       `cmd:"" help:"Count the purchases that were turned away."`
	Reservations saleReservationsCommand `cmd:"" help:"List one buyer's reservations, newest first."`
}

// oneSale is what the commands on a single sale share.
type oneSale struct {
	ID saleID `arg:"" name:"id" help:"The sale's id."`
	remoteFlags
	jsonFlag
}

func (c oneSale) read(ctx context.Context) (client.Sale, error) {
	return persist(ctx, func(ctx context.Context) (client.Sale, error) { return c.client().Sale(ctx, string(c.ID)) })
}

type saleCreateCommand struct {
	Stock           int64             `required:"" xor:"stock" placeholder:"UNITS" help:"The units on sale."`
	Item            []itemFlag        `required:"" xor:"stock" sep:"none" placeholder:"ID=UNITS" help:"In place of --stock: an item, such as a size, and its units. Repeat it for more."`
	ItemsFile       string            `required:"" xor:"stock" env:"-" placeholder:"FILE" help:"In place of --stock: a CSV file of items, or - for stdin."`
	ItemName        []itemNameFlag    `sep:"none" placeholder:"ID=NAME" help:"A name to show for an item. Repeat it for more."`
	Currency        string            `placeholder:"CODE" help:"An ISO 4217 code, such as USD, for a sale with prices. It never changes."`
	Price           typedMoney        `placeholder:"179.99" help:"The price of one unit, of each item that has no price of its own."`
	ItemPrice       []itemPriceFlag   `sep:"none" placeholder:"ID=PRICE" help:"An item's own price. Repeat it for more."`
	Name            string            `placeholder:"TEXT" help:"A name to show."`
	Metadata        map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"Text to keep with the sale, such as its SKU. Repeat it for more."`
	Segments        int               `default:"10" help:"The parts that sell side by side."`
	PerUserLimit    int64             `default:"1" help:"The units that one buyer may have; 0 is no limit."`
	Limit           []limitFlag       `sep:"none" placeholder:"ID,ID=UNITS" help:"The units that one buyer may have of these items together. Repeat it for more."`
	HoldSeconds     int64             `default:"300" help:"How long an unpaid reservation lasts."`
	MaxHoldSeconds  int64             `placeholder:"N" help:"How long extensions can make a hold in all. Without it, three times the longer of --hold-seconds and --line-hold-seconds."`
	EarlyStartsAt   moment            `placeholder:"TIME" help:"From then until --starts-at, only purchases marked early are taken."`
	StartsAt        moment            `placeholder:"TIME" help:"When it opens, with an offset: 2030-11-11T10:00:00+08:00."`
	EndsAt          moment            `placeholder:"TIME" help:"When it ends."`
	WaitingList     bool              `help:"Let purchases wait for stock, and serve them in order."`
	DrawOpensAt     moment            `placeholder:"TIME" help:"From then until --starts-at, purchases may enter a draw. It implies --waiting-list."`
	DrawBeacon      bool              `help:"Take the draw's seed from drand's public beacon, so that nobody can know or choose it."`
	LineHoldSeconds int64             `placeholder:"N" help:"The hold that a served entry gets. Without it, --hold-seconds."`
	itemTermFlags
	itemFileFlags
	oneSale
}

func (c *saleCreateCommand) Run(ctx context.Context) error {
	if c.Segments == 0 || c.HoldSeconds == 0 { // The client would take 0 for the default.
		return errors.New("--segments and --hold-seconds must be at least 1")
	}
	price, err := c.Price.in(c.Currency, "--price")
	if err != nil {
		return err
	}
	items, err := c.listedItems(ctx, price)
	if err != nil || c.Preview {
		return err
	}
	var created bool
	sale, err := persist(ctx, func(ctx context.Context) (sale client.Sale, err error) {
		sale, created, err = c.client().CreateSale(ctx, string(c.ID), client.Terms{
			Stock: c.Stock, Name: c.Name, Metadata: c.Metadata, Segments: c.Segments,
			PerUserLimit: &c.PerUserLimit, HoldSeconds: c.HoldSeconds, StartsAt: c.StartsAt.at, EndsAt: c.EndsAt.at,
			Items: items, Limits: limitsOf(c.Limit), MaxHoldSeconds: c.MaxHoldSeconds, EarlyStartsAt: c.EarlyStartsAt.at,
			WaitingList: c.WaitingList, DrawOpensAt: c.DrawOpensAt.at, DrawBeacon: c.DrawBeacon, LineHoldSeconds: c.LineHoldSeconds,
			Currency: c.Currency, Price: price,
		})
		return sale, err
	})
	if err != nil {
		return err
	}
	if !created {
		note("The sale already exists with these terms.")
	}
	if c.LineHoldSeconds == 0 {
		suggestWinnersHold(sale)
	}
	return printResult(c.jsonFlag, sale, func(p *page, sale client.Sale) {
		if c.ItemsFile != "" {
			sale.Items = nil // They have been shown, and would push the bad rows off the screen.
		}
		describeSale(p, sale)
	})
}

// suggestWinnersHold is for a sale that has just got its draw. Winners are not at their screens when that is made.
func suggestWinnersHold(sale client.Sale) {
	const twoHours = 7200
	if sale.DrawOpensAt != nil && sale.LineHoldSeconds < twoHours {
		note("Winners have only %s to hear of their win and pay. To give them two hours: flashsale sale change %s --line-hold-seconds=%s",
			counted(sale.LineHoldSeconds, "second"), sale.ID, strconv.Itoa(twoHours))
	}
}

func (c *saleCreateCommand) listedItems(ctx context.Context, price *int64) (items []client.Item, err error) {
	if c.ItemsFile == "" {
		for _, item := range c.Item {
			items = append(items, client.Item(item))
		}
		return items, cmp.Or(c.checkUnused(), c.applyItemFlags(items))
	}
	query := client.ItemFileQuery{Currency: c.Currency, Price: price}
	pricesFromFlags := price == nil && len(c.ItemPrice) > 0
	if pricesFromFlags {
		// The node does not know of --item-price. Any price has it pass the rows without one, which are then checked here.
		query.Price = new(int64(0))
	}
	file, err := c.readFile(ctx, c.oneSale, c.ItemsFile, query)
	if err != nil {
		return nil, err
	}
	if pricesFromFlags {
		refuseUnpriced(&file, c.ItemPrice)
	}
	if items, err = c.review(c.oneSale, c.ItemsFile, file, c.Currency, c.applyItemFlags); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(items, func(item client.Item) bool { return item.Price == nil }); at >= 0 && c.Currency != "" && price == nil {
		return nil, fmt.Errorf("item %q has no price, as none was read from %s; name the column with --column price=HEADER, or give --price", items[at].ID, c.ItemsFile)
	}
	if c.PerUserLimit > 0 && slices.ContainsFunc(items, func(item client.Item) bool { return item.PerUserLimit > c.PerUserLimit }) {
		note("Some items allow a buyer more than the %s that --per-user-limit allows in all. The lower limit binds.", counted(c.PerUserLimit, "unit"))
	}
	return items, nil
}

func (c *saleCreateCommand) applyItemFlags(items []client.Item) (err error) {
	for _, named := range c.ItemName {
		at := placeOf(named.id, items)
		if at < 0 {
			return c.noSuchItem("--item-name", named.id)
		}
		items[at].Name = named.name
	}
	for _, priced := range c.ItemPrice {
		at := placeOf(priced.id, items)
		if at < 0 {
			return c.noSuchItem("--item-price", priced.id)
		}
		if items[at].Price, err = priced.in(c.Currency); err != nil {
			return err
		}
	}
	return c.setIn(items)
}

func (c *saleCreateCommand) noSuchItem(flag, id string) error {
	if c.ItemsFile != "" {
		return fmt.Errorf("%s names %q, which is not among the items read from %s", flag, id, c.ItemsFile)
	}
	return fmt.Errorf("%s names %q, which no --item has", flag, id)
}

// limitFlag is ID,ID=UNITS.
type limitFlag client.Limit

func (f *limitFlag) UnmarshalText(text []byte) error {
	list, units, ok := cutUnits(string(text))
	ids := splitQuoted(list, ',')
	if !ok || len(ids) == 0 {
		return fmt.Errorf("%q is not ID,ID=UNITS, such as \"US 9,US 9.5=1\"", text)
	}
	*f = limitFlag{Items: ids, PerUser: units}
	return nil
}

func limitsOf(flags []limitFlag) (limits []client.Limit) {
	for _, flag := range flags {
		limits = append(limits, client.Limit(flag))
	}
	return limits
}

// itemNameFlag is ID=NAME.
type itemNameFlag struct{ id, name string }

func (f *itemNameFlag) UnmarshalText(text []byte) error {
	parts := splitQuoted(string(text), '=')
	if len(parts) != 2 {
		return fmt.Errorf("%q is not ID=NAME; put either in double quotes if it holds a =", text)
	}
	*f = itemNameFlag{parts[0], parts[1]}
	return nil
}

// placeOf is -1 for an id that no item has.
func placeOf(id string, items []client.Item) int {
	return slices.IndexFunc(items, func(item client.Item) bool { return item.ID == id })
}

// cutUnits cuts at the last =, so an id may hold others.
func cutUnits(text string) (before string, units int64, ok bool) {
	at := strings.LastIndexByte(text, '=')
	units, err := wholeNumber(strings.TrimSpace(text[at+1:]), 64)
	return text[:max(at, 0)], units, at > 0 && err == nil
}

// splitQuoted reads text as one record of CSV. It gives nil for anything else.
func splitQuoted(text string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, true
	records, err := reader.ReadAll()
	if err != nil || len(records) != 1 {
		return nil
	}
	return records[0]
}
