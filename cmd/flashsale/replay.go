package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/guptarohit/asciigraph"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/projections/replay"
)

type replayCommand struct {
	Sale  saleID `required:"" placeholder:"ID" help:"The sale to report on."`
	Until moment `placeholder:"TIME" help:"Report as of this instant, with an offset: 2030-11-11T10:00:05+08:00."`
	File  string `placeholder:"FILE" env:"-" help:"Read a JSON Lines export, and call no node."`
	remoteFlags
	jsonFlag
}

func (c *replayCommand) Run(ctx context.Context) error {
	fold := replay.New(c.Until.at)
	revisions := revisionCheck{next: map[string]int64{}}
	if err := c.read(ctx, fold, &revisions); err != nil {
		return err
	}
	report, err := fold.Report()
	if err = cmp.Or(err, revisions.broken); err != nil { // A purge explains a gap better.
		return err
	}
	return printResult(c.jsonFlag, report, func(p *page, r replay.Report) {
		describeCourse(p, r)
		describeHolds(p, r.Holds)
		describeReplayedLine(p, r.Line)
		describeReplayedMoney(p, r.Money)
		describeReplayedItems(p, r.Items, currencyOfReplay(r.Money))
		describeMoneyOverTime(p, r.Money)
		drawRates(p, "Units reserved", r.Rates)
		describeReplayedDemand(p, r.Demand)
		describeSegments(p, r)
	})
}

func (c *replayCommand) read(ctx context.Context, fold *replay.Fold, revisions *revisionCheck) error {
	if c.File == "" {
		_, err := readFeed(ctx, c.client(), client.EventQuery{SaleID: string(c.Sale)}, true, fold.Add)
		return err
	}
	var decoder jx.Decoder
	return readExport(ctx, c.File, func(line []byte) error {
		decoder.ResetBytes(line)
		if _, id, err := readTypeAndSale(&decoder); err != nil || string(id) != string(c.Sale) {
			return err
		}
		if err := revisions.note(line); err != nil {
			return err
		}
		return fold.Add(line)
	})
}

func describeCourse(p *page, r replay.Report) {
	p.row("Sale", r.SaleID)
	if r.Name != "" {
		p.row("Name", r.Name)
	}
	if r.Until != nil {
		p.row("As of", instant(*r.Until))
	}
	p.row("Stock", describeStock(r.Total, r.Remaining, r.Held, r.Sold))
	p.row("Reservations", say("%d, of which %d refunded", r.Reservations, r.Refunds))
	if r.PartialRefunds > 0 || r.UnrestockedUnits > 0 {
		p.row("Refunded", say("%s, of which %d not restocked; %s",
			counted(r.RefundedUnits, "unit"), r.UnrestockedUnits, counted(r.PartialRefunds, "partial refund")))
	}
	if r.OpenedAt != nil {
		p.row("Opened", instant(*r.OpenedAt))
	}
	if r.SoldOutAt == nil {
		p.row("Sold out", "no")
		return
	}
	p.row("Sold out", say("%s after opening, %s after the first purchase",
		span(*r.SecondsToSellOut), span(r.SoldOutAt.Sub(*r.FirstPurchaseAt).Seconds())))
}

func describeHolds(p *page, h replay.Holds) {
	if h.Started == 0 {
		p.row("Holds", "none")
		return
	}
	p.row("Holds", say("%d: %d paid, %d expired, %d cancelled, %d open", h.Started, h.Paid, h.Expired, h.Cancelled, h.Open))
	if h.PaymentRate != nil {
		p.row("Paid", say("%.1f%% of the holds that have ended", 100**h.PaymentRate))
	}
	if wait := h.SecondsToPay; wait != nil {
		p.row("Time to pay", say("median %s, p90 %s, p99 %s, max %s", span(wait.P50), span(wait.P90), span(wait.P99), span(wait.Max)))
	}
	p.row("Expiries", say("%s came back from %s", counted(h.ExpiredUnits, "unit"), counted(h.Expired, "hold")))
	if h.Retaken > 0 {
		p.row("Retaken", say("%s paid after expiry or a failed payment", counted(h.Retaken, "hold")))
	}
	if h.Changes > 0 {
		p.row("Changes", count(h.Changes))
	}
}

func describeReplayedLine(p *page, l *replay.Line) {
	if l == nil {
		return
	}
	p.row("Entries", say("%d: %d served, %d left, %d unserved, %d waiting", l.Entries, l.Served, l.Left, l.Unserved, l.Waiting))
	if l.Seed != nil {
		p.row("Draw", say("%d joined it; drawn at %s", l.JoinedDraw, instant(*l.DrawnAt)))
		p.row("Seed", *l.Seed)
	} else if l.JoinedDraw > 0 {
		p.row("Draw", say("%d joined it; not drawn", l.JoinedDraw))
	}
	if l.Weighted > 0 {
		p.row("Weights", say("%d joined with a weight above 1", l.Weighted))
	}
}

func describeReplayedItems(p *page, items []replay.Item, currency string) {
	if len(items) == 0 {
		return
	}
	p.row()
	priced := currency != ""
	p.row(slices.Concat([]string{"ITEM", "TOTAL", "REMAINING", "HELD", "SOLD"}, cellIf(priced, "GOODS"), []string{"SOLD OUT", "NAME"})...)
	for _, item := range items {
		soldOut := "no"
		if item.SecondsToSellOut != nil {
			soldOut = "after " + span(*item.SecondsToSellOut)
		}
		cells := []string{item.ID, count(item.Total), count(item.Remaining), count(item.Held), count(item.Sold)}
		if priced {
			cells = append(cells, domain.FormatMoney(item.Goods.String(), currency))
		}
		p.row(append(cells, soldOut, item.Name)...)
	}
}

func describeReplayedDemand(p *page, d *replay.Demand) {
	if d == nil {
		return
	}
	codes := slices.Sorted(maps.Keys(d.Refusals))
	row := func(label string, refusals map[string]int64) {
		cells := []string{label}
		for _, code := range codes {
			cells = append(cells, count(refusals[code]))
		}
		p.row(cells...)
	}
	p.row()
	p.row(append([]string{"REFUSED"}, codes...)...)
	row("In all", d.Refusals)
	for _, item := range d.Items {
		row(item.ID, item.Refusals)
	}
	drawRates(p, "Purchases refused", d.Rates)
}

func drawRates(p *page, what string, ratesIn func(steps int) ([]float64, time.Time, time.Duration)) {
	const width, height = 60, 8
	rates, start, step := ratesIn(width)
	if len(rates) == 0 {
		return
	}
	// Repeating each step fills the width without the slopes that interpolation would make up.
	columns := make([]float64, width)
	for i := range columns {
		columns[i] = rates[i*len(rates)/width]
	}
	label := "%.0f"
	if slices.Max(rates) < height {
		label = "%.3f"
	}
	p.row()
	p.row(say("%s a second, from %s, in steps of %s", what, instant(start), span(step.Seconds())))
	chart := asciigraph.Plot(columns, asciigraph.Height(height), asciigraph.LowerBound(0),
		asciigraph.YAxisValueFormatter(func(rate float64) string { return say(label, rate) }),
		asciigraph.XAxisRange(0, (time.Duration(len(rates))*step).Seconds()),
		asciigraph.XAxisTickCount(5),
		asciigraph.XAxisValueFormatter(span),
	)
	for line := range strings.SplitSeq(chart, "\n") {
		p.row(line)
	}
}

func describeSegments(p *page, r replay.Report) {
	const width = 24
	most := int64(1)
	for _, s := range r.Segments {
		most = max(most, s.Held+s.Sold)
	}
	p.row()
	p.row("SEGMENT", "RESERVATIONS", "HELD", "SOLD", "MOVED IN", "MOVED OUT", "HELD + SOLD")
	for _, s := range r.Segments {
		p.row(strconv.Itoa(s.Segment), count(s.Reservations), count(s.Held), count(s.Sold), count(s.Received), count(s.Returned),
			strings.Repeat("█", int(max(0, width*(s.Held+s.Sold)/most))))
	}
}
