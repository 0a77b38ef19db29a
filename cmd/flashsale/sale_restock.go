package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"

	"flashsale/gateway/client"
)

type saleRestockCommand struct {
	oneSale
	Units          *int64 `arg:"" optional:"" help:"How many."`
	Item           string `placeholder:"ID" help:"Of which item, in a sale that has several."`
	ItemsFile      string `env:"-" placeholder:"FILE" help:"In place of the units: a CSV file whose stock column has the units to add, or - for stdin."`
	Withdraw       bool   `help:"Take the units away instead."`
	IdempotencyKey string `placeholder:"KEY" help:"Makes repeating the command safe: one key adjusts once."`
	itemFileFlags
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

// adjustment is what the flags or the file ask for.
func (c *saleRestockCommand) adjustment(ctx context.Context) (a client.Adjustment, err error) {
	sign := int64(+1)
	if c.Withdraw {
		sign = -1
	}
	switch {
	case c.ItemsFile == "" && c.Units == nil:
		return a, errors.New("give the units, or --items-file (see --help)")
	case c.ItemsFile == "" && *c.Units < 1:
		return a, errTooFewUnits
	case c.ItemsFile == "":
		return client.Adjustment{Item: c.Item, Delta: sign * *c.Units}, c.checkUnused()
	case c.Units != nil || c.Item != "":
		return a, errors.New("--items-file takes the place of the units and --item")
	}
	file, err := c.readFile(ctx, c.oneSale, c.ItemsFile, client.ItemFileQuery{SaleID: string(c.ID)})
	if err != nil {
		return a, err
	}
	items, err := c.review(c.oneSale, c.ItemsFile, file, "", nil)
	for _, item := range items {
		if item.Stock > 0 {
			a.Lines = append(a.Lines, client.AdjustmentLine{Item: item.ID, Delta: sign * item.Stock})
		}
	}
	if err == nil && a.Lines == nil {
		err = fmt.Errorf("every item in %s has 0 units, so nothing was changed", c.ItemsFile)
	}
	return a, err
}

func (c *saleRestockCommand) Run(ctx context.Context) error {
	adjustment, err := c.adjustment(ctx)
	if err != nil || c.Preview {
		return err
	}
	key := c.IdempotencyKey
	if key == "" {
		key = rand.Text()
	}
	type adjusted struct {
		SaleID   saleID `json:"sale_id"`
		Total    int64  `json:"total"`
		Replayed bool   `json:"replayed"`
	}
	result, err := persist(ctx, func(ctx context.Context) (adjusted, error) {
		total, replayed, err := c.client().SendAdjustment(ctx, string(c.ID), adjustment, key)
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
