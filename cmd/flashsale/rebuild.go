package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"flashsale/internal/client"
)

type rebuildCommand struct {
	Projections []string `arg:"" optional:"" name:"projection" enum:"orders,stock" default:"orders,stock" help:"orders or stock. Without one, both."`
	remoteFlags
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	node := c.client()
	for _, name := range c.Projections {
		began := time.Now()
		_, err := persist(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, node.Rebuild(ctx, name) })
		if err == nil {
			err = watchRebuild(ctx, node, name)
		}
		if err != nil {
			return fmt.Errorf("rebuild %s: %w", name, err)
		}
		var p page
		p.row(say("Rebuilt %s in %s.", name, span(time.Since(began).Seconds())))
		if err := p.print(); err != nil {
			return err
		}
	}
	return nil
}

// watchRebuild returns once the rebuild has ended, with its error if it failed.
func watchRebuild(ctx context.Context, node *client.Client, name string) error {
	const steps = 1000
	progress := newBar(steps)
	defer progress.erase()
	// The rate is timed here, since the node's clock may differ from ours.
	var firstSeen time.Time
	var firstEvents int64
	for {
		all, err := persist(ctx, node.Projections)
		if err != nil {
			return fmt.Errorf("it has started, but its progress is unknown: %w", err)
		}
		at := slices.IndexFunc(all, func(p client.Projection) bool { return p.Name == name })
		if at < 0 {
			return fmt.Errorf("the node does not list a projection named %s", name)
		}
		status := all[at]
		switch {
		case status.Error != "" && (status.Rebuild == nil || status.State == "failing"):
			return fmt.Errorf("the node reports: %s", status.Error)
		case status.Rebuild == nil:
			return nil
		case firstSeen.IsZero():
			firstSeen, firstEvents = time.Now(), status.Rebuild.Events
		}
		rate := float64(max(status.Rebuild.Events-firstEvents, 0)) / max(time.Since(firstSeen), progressInterval).Seconds()
		progress.set(int64(status.Rebuild.Fraction*steps), say("%s: %d events, %.0f/s", name, status.Rebuild.Events, rate))
		select {
		case <-time.After(progressInterval):
		case <-ctx.Done():
			progress.erase()
			note("The rebuild goes on in the node.")
			return ctx.Err()
		}
	}
}
