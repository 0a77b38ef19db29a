// Package sqlite is the embedded event log: the file events.db in a data folder, with one writing process.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/internal/fileperm"
	"flashsale/internal/sqlitefile"
)

const (
	fileName = "events.db"
	lockName = "events.lock"

	readOnlyPoll = 20 * time.Millisecond
	maxReaders   = 8
)

// Store is an events.Store.
type Store struct {
	*rowlog.Log
	table  *table
	epochs events.Epochs
}

var _ events.Store = (*Store)(nil)

// Epochs implements events.Store. An embedded log has one history for as long as it is open.
func (s *Store) Epochs() *events.Epochs { return &s.epochs }

// Open opens the log in folder for writing, and creates both if need be. It fails if another Store is writing there.
func Open(ctx context.Context, folder string) (*Store, error) {
	return OpenWithLogger(ctx, folder, slog.New(slog.DiscardHandler))
}

// OpenWithLogger is Open, and reports the progress of a long migration.
func OpenWithLogger(ctx context.Context, folder string, logger *slog.Logger) (*Store, error) {
	t := newTable()
	if err := t.openForWriting(ctx, folder, logger); err != nil {
		return nil, errors.Join(fmt.Errorf("open the event log in %s: %w", folder, sqlitefile.Explain(err)), t.Close())
	}
	return &Store{Log: rowlog.New(t, rowlog.Options{}), table: t}, nil
}

// OpenReadOnly opens a log that exists, whether or not a node is writing to it.
func OpenReadOnly(ctx context.Context, folder string) (*Store, error) {
	t := newTable()
	err := checkIdleWAL(ctx, folder)
	if err == nil {
		err = t.openForReading(ctx, filepath.Join(folder, fileName))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the event log in %s: %w", folder, sqlitefile.Explain(err)), t.Close())
	}
	return &Store{Log: rowlog.New(t, rowlog.Options{ReadOnly: true, Poll: readOnlyPoll}), table: t}, nil
}

func (t *table) openForWriting(ctx context.Context, folder string, logger *slog.Logger) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, fileperm.Folder); err != nil {
		return err
	}
	t.lock = flock.New(filepath.Join(folder, lockName))
	locked, err := t.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return errors.New("the folder is in use by another flashsale process; stop that one, or choose another data folder")
	}
	path := filepath.Join(folder, fileName)
	if err := checkWAL(ctx, path); err != nil {
		return err
	}
	if err := sqlitefile.MakePrivate(path, logger); err != nil {
		return err
	}
	if t.writer, err = openWriter(ctx, path, t.lock.Path(), t.recent); err != nil {
		return err
	}
	if err := t.start(ctx, logger); err != nil {
		return err
	}
	return t.openForReading(ctx, path)
}

func (t *table) openForReading(ctx context.Context, path string) error {
	t.path = path
	_, err := os.Stat(path)
	if err != nil {
		return err
	}
	if t.readers, err = sqlitefile.Open(path, "ro", "cache_size(-512)"); err != nil {
		return err
	}
	t.readers.SetMaxOpenConns(maxReaders)
	t.readers.SetMaxIdleConns(maxReaders)
	schema, err := checkSchema(ctx, t.readers)
	if err != nil {
		return err
	}
	if err := t.prepare(ctx, schema); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

//go:embed migrations/*.sql
var migrations embed.FS

func checkSchema(ctx context.Context, db *sql.DB) (found int64, err error) {
	if err := db.QueryRowContext(ctx, "SELECT max(version_id) FROM "+goose.DefaultTablename).Scan(&found); err != nil {
		return 0, fmt.Errorf("read its schema version: %w", err)
	}
	return found, rowlog.CheckSchema(found, migrations)
}

// Size implements events.Store. It counts the file and its WAL.
func (s *Store) Size(context.Context) (int64, error) {
	file, err := os.Stat(s.table.path)
	if err != nil {
		return 0, err
	}
	wal, err := os.Stat(sqlitefile.WAL(s.table.path))
	if errors.Is(err, fs.ErrNotExist) {
		return file.Size(), nil
	} else if err != nil {
		return 0, err
	}
	return file.Size() + wal.Size(), nil
}
