package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"flashsale/events"
	"flashsale/internal/sqlitefile"
)

// checkWAL refuses to mix two histories. Only the operator knows which of them is wanted.
func checkWAL(ctx context.Context, path string) error {
	err := sqlitefile.CheckWAL(ctx, path)
	if errors.Is(err, sqlitefile.ErrForeignWAL) {
		return fmt.Errorf("%w: %s was not written for the %s beside it, or one of them is damaged; if you have restored a backup, "+
			"move the -wal file away, and otherwise put back the %[3]s that it belongs to", events.ErrUnreadable, sqlitefile.WAL(path), fileName)
	}
	return err
}

// checkIdleWAL is checkWAL for a reader. It leaves the files of a running writer to that writer.
func checkIdleWAL(ctx context.Context, folder string) error {
	path := filepath.Join(folder, fileName)
	if wal, err := os.Stat(sqlitefile.WAL(path)); err != nil || wal.Size() == 0 {
		return nil //nolint:nilerr // Opening the log reports any fault but a missing WAL.
	}
	lock := flock.New(filepath.Join(folder, lockName), flock.SetFlag(os.O_RDONLY))
	idle, err := lock.TryRLock()
	_ = lock.Close() // At once, or a node could not start.
	if err == nil && !idle {
		return nil
	}
	return checkWAL(ctx, path)
}

// checkFiles fails for good once the log is no longer in the files that the writer opened.
func (w *writer) checkFiles() error {
	err := w.guard.Check()
	if errors.Is(err, sqlitefile.ErrReplaced) {
		return fmt.Errorf("%w: %w, so a restart would not find what is sold from here on", events.ErrUnreadable, err)
	}
	return err
}
