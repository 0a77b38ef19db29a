package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"flashsale/internal/client"
)

type saleCommand struct {
	Create  saleCreateCommand  `cmd:"" help:"Create a sale. Repeating it with the same terms changes nothing."`
	List    saleListCommand    `cmd:"" help:"List the sales."`
	Show    saleShowCommand    `cmd:"" help:"Show a sale's terms and stock."`
	Restock saleRestockCommand `cmd:"" help:"Add units to a sale, or withdraw free ones."`
	Pause   salePauseCommand   `cmd:"" help:"Stop new purchases. Holds can still be paid."`
	Resume  saleResumeCommand  `cmd:"" help:"Take purchases again."`
}

// oneSale is what the commands on a single sale share.
type oneSale struct {
	ID saleID `arg:"" name:"id" help:"The sale's id."`
	remoteFlags
	jsonFlag
}

type saleCreateCommand struct {
	Stock        int64             `required:"" placeholder:"UNITS" help:"The units on sale."`
	Name         string            `placeholder:"TEXT" help:"A name to show."`
	Metadata     map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"Text to keep with the sale, such as its SKU. Repeat it for more."`
	Segments     int               `default:"10" help:"The parts that sell side by side."`
	PerUserLimit int64             `default:"1" help:"The units that one buyer may have; 0 is no limit."`
	HoldSeconds  int64             `default:"300" help:"How long an unpaid reservation lasts."`
	StartsAt     moment            `placeholder:"TIME" help:"When it opens, with an offset: 2030-11-11T10:00:00+08:00."`
	EndsAt       moment            `placeholder:"TIME" help:"When it ends."`
	oneSale
}

func (c *saleCreateCommand) Run(ctx context.Context) error {
	if c.Segments == 0 || c.HoldSeconds == 0 { // The client would take 0 for the default.
		return errors.New("--segments and --hold-seconds must be at least 1")
	}
	var created bool
	sale, err := persist(ctx, func(ctx context.Context) (sale client.Sale, err error) {
		sale, created, err = c.client().CreateSale(ctx, string(c.ID), client.Terms{
			Stock: c.Stock, Name: c.Name, Metadata: c.Metadata, Segments: c.Segments,
			PerUserLimit: &c.PerUserLimit, HoldSeconds: c.HoldSeconds, StartsAt: c.StartsAt.at, EndsAt: c.EndsAt.at,
		})
		return sale, err
	})
	if err != nil {
		return err
	}
	if !created {
		note("The sale already exists with these terms.")
	}
	return printResult(c.jsonFlag, sale, describeTerms)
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
	if sale.PerUserLimit == 0 {
		p.row("Limit", "none")
	} else {
		p.row("Limit", counted(sale.PerUserLimit, "unit")+" a buyer")
	}
	p.row("Hold", counted(sale.HoldSeconds, "second"))
	if sale.StartsAt != nil {
		p.row("Starts", instant(*sale.StartsAt))
	}
	if sale.EndsAt != nil {
		p.row("Ends", instant(*sale.EndsAt))
	}
	p.row("Created", instant(sale.CreatedAt))
}

type saleRestockCommand struct {
	oneSale
	Units          int64  `arg:"" help:"How many."`
	Withdraw       bool   `help:"Take the units away instead."`
	IdempotencyKey string `placeholder:"KEY" help:"Makes repeating the command safe: one key adjusts once."`
}

var (
	errTooFewUnits = errors.New("the units must be at least 1; --withdraw takes units away")
	negativeNumber = regexp.MustCompile(`^unknown flag -\d`)
)

// explainUsage replaces what kong says of negative units, which it takes for a flag.
func explainUsage(err error) error {
	failure, ok := errors.AsType[*kong.ParseError](err)
	if ok && failure.Context != nil && strings.HasPrefix(failure.Context.Command(), "sale restock") && negativeNumber.MatchString(err.Error()) {
		return errTooFewUnits
	}
	return err
}

func (c *saleRestockCommand) Run(ctx context.Context) error {
	if c.Units < 1 {
		return errTooFewUnits
	}
	delta, key := c.Units, c.IdempotencyKey
	if c.Withdraw {
		delta = -delta
	}
	if key == "" {
		key = rand.Text()
	}
	type adjusted struct {
		SaleID   saleID `json:"sale_id"`
		Total    int64  `json:"total"`
		Replayed bool   `json:"replayed"`
	}
	result, err := persist(ctx, func(ctx context.Context) (adjusted, error) {
		total, replayed, err := c.client().Adjust(ctx, string(c.ID), delta, key)
		return adjusted{c.ID, total, replayed}, err
	})
	if client.Transient(err) {
		// With %v, an interruption prints the key too.
		return fmt.Errorf("%v; it is safe to repeat with --idempotency-key=%s", err, key) //nolint:errorlint // See above.
	}
	if err != nil {
		return err
	}
	if result.Replayed && c.IdempotencyKey != "" {
		note("This key has been used, so nothing changed; the total is the one that it led to.")
	}
	return printResult(c.jsonFlag, result, func(p *page, a adjusted) {
		p.row(say("Sale %s has %s in total.", a.SaleID, counted(a.Total, "unit")))
	})
}

type salePauseCommand struct{ oneSale }

func (c *salePauseCommand) Run(ctx context.Context) error {
	return c.setPaused(ctx, true, "is paused")
}

type saleResumeCommand struct{ oneSale }

func (c *saleResumeCommand) Run(ctx context.Context) error {
	return c.setPaused(ctx, false, "is no longer paused")
}

func (c oneSale) setPaused(ctx context.Context, paused bool, outcome string) error {
	sale, err := persist(ctx, func(ctx context.Context) (client.Sale, error) {
		return c.client().ChangeTerms(ctx, string(c.ID), client.Patch{Paused: &paused})
	})
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, sale, func(p *page, sale client.Sale) { p.row(say("Sale %s %s.", sale.ID, outcome)) })
}
