package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"flashsale/events"
)

const (
	selectCheckpoint      = `SELECT version, value FROM flashsale_log.checkpoints WHERE name = $1`
	selectCheckpointNames = `SELECT array_agg(name ORDER BY name) FROM flashsale_log.checkpoints WHERE starts_with(name, $1)`
	callWriteCheckpoint   = `CALL flashsale_log.write_checkpoint($1, $2, $3, NULL, NULL, NULL)`
)

// ReadCheckpoint implements events.Store.
func (s *Store) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	c := events.Checkpoint{Name: name}
	err := s.table.readCheckpoints(ctx, func(ctx context.Context) error {
		// Buyers can wait for the log's standing, which is a checkpoint.
		return s.table.urgent.QueryRow(ctx, selectCheckpoint, name).Scan(&c.Version, &c.Value)
	})
	return c, err
}

// CheckpointNames implements events.Store.
func (s *Store) CheckpointNames(ctx context.Context, prefix string) (names []string, err error) {
	err = s.table.readCheckpoints(ctx, func(ctx context.Context) error {
		return s.table.reads.QueryRow(ctx, selectCheckpointNames, prefix).Scan(&names)
	})
	return names, err
}

// readCheckpoints finds none in a log of format 1 that has not been migrated, and so lacks their table.
func (t *table) readCheckpoints(ctx context.Context, query func(context.Context) error) error {
	err := t.call(ctx, func(ctx context.Context) error {
		if err := query(ctx); !errors.Is(err, pgx.ErrNoRows) && !hasCode(err, noSuchTable) {
			return err
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the checkpoints: %w", err)
	}
	return nil
}

// WriteCheckpoint implements events.Store.
func (s *Store) WriteCheckpoint(ctx context.Context, c events.Checkpoint) (int64, error) {
	if err := c.Check(); err != nil {
		return 0, err
	}
	value := append([]byte{}, c.Value...) // nil would be NULL.
	switch written, err := s.table.change(ctx, callWriteCheckpoint, c.Name, c.Version, value); {
	case err != nil:
		return 0, fmt.Errorf("write the checkpoint %s: %w", c.Name, err)
	case !written:
		return 0, events.ErrConflict
	}
	return c.Version + 1, nil
}
