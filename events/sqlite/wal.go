package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"flashsale/internal/sqlitefile"
)

const (
	// walBytes is the size beyond which the WAL is cut back. SQLite's own checkpoints keep it near 4 MiB, unless
	// reads overlap without a break.
	walBytes = 32 << 20
	// keptBytes is what remains of a larger WAL when SQLite starts it over.
	keptBytes = 8 << 20
	// walCheckInterval also bounds the time that commits lose to a reader which never lets go.
	walCheckInterval = 250 * time.Millisecond
)

func walPragmas() []string {
	return []string{"journal_mode(WAL)", fmt.Sprintf("journal_size_limit(%d)", keptBytes)}
}

// wal keeps the write-ahead log small. Its failures harm no commit, and it tries again later.
type wal struct {
	db      *sql.DB
	path    string
	checkAt time.Time
}

func (w *wal) bound() {
	if time.Now().Before(w.checkAt) {
		return
	}
	if file, err := os.Stat(w.path); err == nil && file.Size() > walBytes {
		w.empty()
	}
	w.checkAt = time.Now().Add(walCheckInterval)
}

// sync makes durable a commit that a killed writer never synced. Unlike a checkpoint, it needs no free space.
func (w *wal) sync() error {
	file, err := os.OpenFile(w.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// empty moves the WAL into the file and gives its space back, if the readers let go soon.
func (w *wal) empty() {
	_, _ = sqlitefile.EmptyWAL(w.db)
}
