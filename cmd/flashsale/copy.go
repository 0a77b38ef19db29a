package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"flashsale/cmd/flashsale/node"
	"flashsale/events"
	"flashsale/events/logcopy"
)

type copyCommand struct {
	From string `required:"" placeholder:"STORE" help:"The data folder or URL to read. A node may be selling from it."`
	To   string `required:"" placeholder:"STORE" help:"The data folder or URL to write: empty, or an earlier copy of the same log."`
	Move bool   `env:"-" help:"Stop the source's nodes for good, and leave a target that sells at once."`
}

func (c *copyCommand) Run(ctx context.Context) (err error) {
	if c.From == "" || c.To == "" {
		return errors.New("--from and --to each need a data folder or a URL")
	}
	if c.From == c.To || sameFolder(c.From, c.To) {
		return logcopy.ErrSameStore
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
	var result logcopy.Result
	if c.Move {
		result, err = c.move(ctx, source, target, progress.show)
	} else {
		result, err = logcopy.Copy(ctx, source, target, progress.show)
	}
	progress.erase()
	if err != nil {
		if ctx.Err() != nil {
			note("The same command resumes the copy.")
		}
		return err
	}
	return c.print(result, time.Since(began))
}

func (c *copyCommand) move(ctx context.Context, source, target events.Store, report func(logcopy.Progress)) (logcopy.Result, error) {
	var release func() error
	result, err := logcopy.Move(ctx, source, target, func(ctx context.Context) (seized events.Store, err error) {
		seized, release, err = node.SeizeLog(ctx, c.From, slog.Default())
		return seized, err
	}, report)
	if release == nil {
		return result, err
	}
	if err != nil {
		err = fmt.Errorf("%w; neither log may be selling now, so run the same command again to finish the move", err)
	}
	return result, errors.Join(err, release())
}

func (c *copyCommand) print(result logcopy.Result, took time.Duration) error {
	var p page
	if result.MovedBefore {
		p.row("An earlier move has copied every event to this target.")
	} else {
		p.row(say("Copied %s in %s.", counted(result.Copied, "event"), span(took.Seconds())))
		p.row(say("The target holds %s, checked against the source.", counted(result.Present+result.Copied, "event")))
	}
	if result.Outrun {
		p.row("The source has grown since the copy began.")
	}
	switch {
	case !c.Move:
		p.row("The target is a backup. A node that starts on it sells nothing, and says how to recover it.")
	case result.Recovering:
		p.row("The source sells nothing more. It was a backup, so the target is one too: a node that starts on it says how to recover it.")
	default:
		p.row("The source sells nothing more. Start the nodes on the target.")
	}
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
