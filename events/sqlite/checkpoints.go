package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"flashsale/events"
)

const (
	// This is no migration, since a release refuses a log with one that it does not know.
	createCheckpoints = `CREATE TABLE IF NOT EXISTS checkpoints (
		name TEXT PRIMARY KEY, version INTEGER NOT NULL, value BLOB NOT NULL) STRICT`
	selectHasCheckpoints = `SELECT count(*) FROM sqlite_schema WHERE name = 'checkpoints'`
)

var _ events.CheckpointStore = (*Store)(nil)

// ReadCheckpoint implements events.CheckpointStore.
func (s *Store) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	c := events.Checkpoint{Name: name}
	err := s.table.readCheckpoints(ctx, func(db *sql.DB) error {
		return db.QueryRow(`SELECT version, value FROM checkpoints WHERE name = ?`, name).Scan(&c.Version, &c.Value)
	})
	return c, err
}

// CheckpointNames implements events.CheckpointStore.
func (s *Store) CheckpointNames(ctx context.Context) (names []string, err error) {
	err = s.table.readCheckpoints(ctx, func(db *sql.DB) error {
		rows, err := db.Query(`SELECT name FROM checkpoints ORDER BY name`)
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

// readCheckpoints leaves out the query if the log has no such table, as when only the first release has written to it.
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

// WriteCheckpoint implements events.CheckpointStore.
func (s *Store) WriteCheckpoint(ctx context.Context, c events.Checkpoint) (int64, error) {
	if err := c.Check(); err != nil {
		return 0, err
	}
	var stored int64
	w := s.table.writer
	err := w.change(ctx, func() error {
		if err := w.addCheckpointTable(); err != nil {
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

func (w *writer) addCheckpointTable() error {
	if err := w.stamp(); err != nil {
		return err
	}
	_, err := w.db.Exec(createCheckpoints)
	return err
}
