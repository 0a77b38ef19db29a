package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/projections/export"
)

type eventsCommand struct {
	Sale        saleID         `placeholder:"ID" help:"Only this sale's events."`
	Reservation filter         `env:"-" placeholder:"ID" help:"Only this reservation's events."`
	User        filter         `env:"-" placeholder:"ID" help:"Only this buyer's events; it needs --sale."`
	After       string         `placeholder:"POSITION" help:"Start after the event with this position."`
	Types       repeatedFilter `placeholder:"TYPE" help:"Only events of these types, separated by commas."`
	Follow      bool           `short:"f" help:"Keep printing new events, through any outage, until interrupted."`
	Format      string         `enum:"jsonl,csv,parquet," default:"" placeholder:"FORMAT" help:"jsonl, csv or parquet. Without it, the extension of --output, or else jsonl."`
	Excel       bool           `help:"Write CSV that Excel opens rightly: with a byte-order mark, and ids that keep their digits."`
	Output      string         `short:"o" placeholder:"FILE" help:"Write to a file, which appears only once it is complete."`
	remoteFlags
}

func (c *eventsCommand) Run(ctx context.Context) error {
	format := c.format()
	if c.Excel {
		if format != export.CSV {
			return fmt.Errorf("--excel is for CSV, not %s", format)
		}
		format = export.ExcelCSV
	}
	if c.Follow && format == export.Parquet {
		return errors.New("a Parquet file cannot be read until it has ended, so --follow needs jsonl or csv")
	}
	query, err := c.query()
	if err != nil {
		return err
	}
	node := c.client()
	if query.SaleID != "" && !c.Follow {
		// Or a mistyped id would give an empty export. A follower may well start before its sale.
		switch _, err := readStock(ctx, node, query.SaleID); client.Code(err) {
		case "not_found":
			return err
		case "gone":
			warn("sale %s has been purged, so of its events only SalePurged is sure to remain", query.SaleID)
		}
	}
	out, err := openOutput(c.Output, c.Follow)
	if err != nil {
		return err
	}
	defer out.discard()
	var sink io.Writer = out.file
	switch terminal := isTerminal(out.file); {
	case terminal && format == export.Parquet:
		return errors.New("a terminal cannot show Parquet; give --output")
	case terminal || format == export.JSONLines:
		sink = &plainLines{out: sink}
	}
	writer, err := export.NewWriter(format, sink)
	if err != nil {
		return err
	}
	if c.Follow {
		return follow(ctx, node, query, writer)
	}
	written, err := readFeed(ctx, node, query, out.file != os.Stdout, writer.Write)
	if err == nil {
		err = writer.Finish()
	}
	if err == nil {
		err = out.keep()
	}
	if err == nil && out.file != os.Stdout {
		note("Wrote %s to %s.", counted(written, "event"), c.Output)
	}
	return err
}

// query has a SaleID if the flags name a sale or one of its reservations.
func (c *eventsCommand) query() (client.EventQuery, error) {
	query := client.EventQuery{
		SaleID: string(c.Sale), After: strings.TrimSpace(c.After), Types: strings.Join(c.Types, ","),
		ReservationID: strings.TrimSpace(string(c.Reservation)), UserID: string(c.User),
	}
	switch id, wellFormed := domain.ParseReservationID(query.ReservationID); {
	case c.Reservation == "":
	case !wellFormed:
		return query, fmt.Errorf("%q is not a reservation's id; flashsale orders finds one by its buyer or reference", c.Reservation)
	case c.Sale != "" && query.SaleID != id.Sale:
		return query, fmt.Errorf("that reservation is of the sale %s, not %s", id.Sale, c.Sale)
	default:
		query.SaleID = id.Sale
	}
	if query.UserID != "" && query.SaleID == "" {
		return query, errors.New("--user needs --sale; flashsale orders --user lists the sales that a buyer took part in")
	}
	return query, nil
}

func (c *eventsCommand) format() export.Format {
	if c.Format != "" {
		return export.Format(c.Format)
	}
	switch implied := export.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(c.Output), "."))); {
	case implied == export.CSV || implied == export.Parquet || implied == export.JSONLines:
		return implied
	case c.Excel:
		return export.CSV
	default:
		return export.JSONLines
	}
}

// readFeed reads a whole feed, and keeps a running count on the terminal if asked.
func readFeed(ctx context.Context, node *client.Client, query client.EventQuery, counting bool, visit func([]byte) error) (read int64, err error) {
	const every = 4096
	progress := newBar(unknownSteps)
	defer progress.erase()
	err = node.EventLines(ctx, query, func(line []byte) error {
		if read++; counting && read%every == 0 {
			progress.set(read, counted(read, "event"))
		}
		return visit(line)
	})
	return read, err
}

// follow takes an interruption for its normal end.
func follow(ctx context.Context, node *client.Client, query client.EventQuery, writer export.Writer) error {
	err := node.Follow(ctx, query, client.Follower{
		Line:    writer.Write,
		Idle:    writer.Flush,
		Dropped: func(cause error) { warn("%v; resuming from the last event", cause) },
	})
	if errors.Is(err, context.Canceled) {
		return writer.Finish()
	}
	return err
}
