package logcopy

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"flashsale/events"
	"flashsale/events/standing"
)

// agendaCheckpoint begins the names of the agenda's head and parts. They hold a position, which means nothing in another
// log. A node makes them again.
const agendaCheckpoint = "agenda"

// readCursors reads the checkpoints that must not be ahead of the copied events.
func readCursors(ctx context.Context, source events.Store) ([]events.Checkpoint, error) {
	return readCheckpoints(ctx, source, "", agendaCheckpoint, standing.CheckpointName, events.SeedPrefix)
}

// copySeeds goes between fixing the last event to copy and copying the first. A seed is stored before its commitment is
// logged, so the target then has the seed of every commitment, wherever the copy is cut short.
func (c *copier) copySeeds(ctx context.Context) error {
	seeds, err := readCheckpoints(ctx, c.from.store, events.SeedPrefix)
	if err != nil {
		return err
	}
	return writeCheckpoints(ctx, c.to.store, seeds)
}

// readCheckpoints reads those whose names begin with prefix, and with none of except.
func readCheckpoints(ctx context.Context, source events.Store, prefix string, except ...string) (read []events.Checkpoint, err error) {
	names, err := source.CheckpointNames(ctx, prefix)
	for i := 0; i < len(names) && err == nil; i++ {
		if !slices.ContainsFunc(except, func(start string) bool { return strings.HasPrefix(names[i], start) }) {
			var c events.Checkpoint
			c, err = source.ReadCheckpoint(ctx, names[i])
			read = append(read, c)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	return read, nil
}

func writeCheckpoints(ctx context.Context, target events.Store, checkpoints []events.Checkpoint) error {
	for _, c := range checkpoints {
		stored, err := target.ReadCheckpoint(ctx, c.Name)
		if err == nil && (stored.Version == 0 || !bytes.Equal(stored.Value, c.Value)) {
			c.Version = stored.Version
			_, err = target.WriteCheckpoint(ctx, c)
		}
		if err != nil {
			return fmt.Errorf("write the checkpoint %s to the target: %w", c.Name, err)
		}
	}
	return nil
}
