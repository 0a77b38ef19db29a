package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"flashsale/cmd/flashsale/node"
	"flashsale/events/logcopy"
)

type copyCommand struct {
	From string `required:"" placeholder:"STORE" help:"The data folder or URL to read. A node may be selling from it."`
	To   string `required:"" placeholder:"STORE" help:"The data folder or URL to write: empty, or an earlier copy of the same log."`
}

// Help is kong's long description.
func (*copyCommand) Help() string {
	return "Run it again to resume, or to bring a copy up to date. " + sellingFromACopy
}

const sellingFromACopy = "Selling from a copy is safe only once the source has stopped, and has been copied again after that."

func (c *copyCommand) Run(ctx context.Context) (err error) {
	if c.From == "" || c.To == "" {
		return errors.New("--from and --to each need a data folder or a URL")
	}
	if c.From == c.To || sameFolder(c.From, c.To) {
		return errors.New("--from and --to are the same store")
	}
	source, err := node.OpenLog(ctx, c.From, true, slog.Default())
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	target, err := node.OpenLog(ctx, c.To, false, slog.Default())
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	defer func() { err = errors.Join(err, target.Close()) }()

	began := time.Now()
	var progress copyProgress
	result, err := logcopy.Copy(ctx, source, target, progress.show)
	progress.erase()
	if err != nil {
		if ctx.Err() != nil {
			note("The same command resumes the copy.")
		}
		return err
	}
	var p page
	p.row(say("Copied %s in %s.", counted(result.Copied, "event"), span(time.Since(began).Seconds())))
	p.row(say("The target holds %s, checked against the source.", counted(result.Present+result.Copied, "event")))
	if result.Outrun {
		p.row("The source has grown since the copy began.")
	}
	p.row(sellingFromACopy)
	return p.print()
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// copyProgress draws a bar for each phase, so that the time left is that phase's.
type copyProgress struct {
	bar
	phase logcopy.Phase
	// from is the part of the log that the phase did not have to go through.
	from float64
}

func (c *copyProgress) show(p logcopy.Progress) {
	const steps = 1000
	if p.Phase != c.phase {
		c.erase()
		c.bar, c.phase, c.from = newBar(steps), p.Phase, p.Fraction
	}
	if c.from < 1 {
		c.set(int64((p.Fraction-c.from)/(1-c.from)*steps), say("%s: %d events", p.Phase, p.Events))
	}
}
