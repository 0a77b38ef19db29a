package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"flashsale/events"
)

const selectHasCheckpoints = `SELECT count(*) FROM sqlite_schema WHERE name = 'checkpoints'`

// ReadCheckpoint implements events.Store.
func (s *Store) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	c := events.Checkpoint{Name: name}
	err := s.table.readCheckpoints(ctx, func(db *sql.DB) error {
		return db.QueryRow(`SELECT version, value FROM checkpoints WHERE name = ?`, name).Scan(&c.Version, &c.Value)
	})
	return c, err
}

// CheckpointNames implements events.Store.
func (s *Store) CheckpointNames(ctx context.Context, prefix string) (names []string, err error) {
	err = s.table.readCheckpoints(ctx, func(db *sql.DB) error {
		rows, err := db.Query(`SELECT name FROM checkpoints WHERE instr(name, ?) = 1 ORDER BY name`, prefix)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var name string
			if err := rows.Scan(&name); err != nil {
				return err
			}
			names = append(names, name)
		}
		return rows.Err()
	})
	return names, err
}

// readCheckpoints finds none in a log of format 1 that has not been migrated, and so lacks their table.
func (t *table) readCheckpoints(ctx context.Context, query func(*sql.DB) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var exists bool
	err := t.readers.QueryRow(selectHasCheckpoints).Scan(&exists)
	if exists {
		err = query(t.readers)
	}
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return t.verify(fmt.Errorf("read the checkpoints: %w", err))
	}
	return t.verify(nil)
}

// WriteCheckpoint implements events.Store.
func (s *Store) WriteCheckpoint(ctx context.Context, c events.Checkpoint) (int64, error) {
	if err := c.Check(); err != nil {
		return 0, err
	}
	var stored int64
	w := s.table.writer
	err := w.change(ctx, func() error {
		if err := w.stamp(); err != nil {
			return err
		}
		err := w.db.QueryRow(`SELECT coalesce(max(version), 0) FROM checkpoints WHERE name = ?`, c.Name).Scan(&stored)
		if err == nil && stored == c.Version {
			_, err = w.db.Exec(`REPLACE INTO checkpoints VALUES (?, ?, coalesce(?, x''))`, c.Name, stored+1, c.Value)
		}
		return err
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("write the checkpoint %s: %w", c.Name, err)
	case stored != c.Version:
		return 0, events.ErrConflict
	}
	return stored + 1, nil
}
