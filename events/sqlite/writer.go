package sqlite

import (
	"context"
	"database/sql"
	"log/slog"
	"math"
	"sync"

	"github.com/pressly/goose/v3"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/internal/sqlitefile"
)

// maxHeads bounds the streams whose heads the writer remembers.
const maxHeads = 1 << 16

// writer is the one connection that changes the file.
type writer struct {
	path  string
	db    *sql.DB
	sql   statements
	wal   wal
	guard *sqlitefile.Guard

	begin, removeRuns, commit, head, last, selectRecent *sql.Stmt

	mutex      sync.Mutex
	rows, runs inserter
	// heads and end repeat what the file says. heads is nil when they must be read again.
	heads map[string]events.Revision
	end   events.Position
	// added are the transaction's new rows, which recent gets once they are committed.
	added  []rowlog.Row
	recent *recent
	round  *round
	// interrupted is set while the index may have part of a round that was not finished.
	interrupted bool
	// stamped is set once the transaction has something to write.
	stamped bool

	scrubber sqlitefile.Scrubber
	erasure  erasure
}

func openWriter(ctx context.Context, path, lock string, r *recent) (*writer, error) {
	// fullfsync makes macOS flush the drive's cache, as fsync does elsewhere.
	db, err := sqlitefile.Open(path, "rwc", append(walPragmas(), "synchronous(FULL)", "fullfsync(1)", sqlitefile.SecureDelete)...)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	w := &writer{path: path, db: db, sql: statements{db, map[string]*sql.Stmt{}}, wal: wal{db: db, path: sqlitefile.WAL(path)}, recent: r, interrupted: true}
	w.rows = inserter{db: db, table: "appends (number, last_id, stream, revision, data)", columns: 5}
	w.runs = inserter{db: db, table: "stream_index (stream, revision, number, earlier)", columns: 4}
	w.scrubber.NoteFile()
	if err := rowlog.Migrate(ctx, goose.DialectSQLite3, db, migrations); err != nil {
		return w, err
	}
	if err := w.wal.sync(); err != nil {
		return w, err
	}
	if w.guard, err = sqlitefile.NewGuard(ctx, path, lock); err != nil {
		return w, err
	}
	return w, prepareAll(ctx, db.PrepareContext, map[string]**sql.Stmt{
		"BEGIN IMMEDIATE": &w.begin, "COMMIT": &w.commit, deleteRuns: &w.removeRuns,
		selectHead: &w.head, selectLast: &w.last, selectRecent: &w.selectRecent,
	})
}

func (w *writer) start(ctx context.Context, logger *slog.Logger) error {
	// A new stamp tells the file from copies made while no node ran. If the disk is too full for it, reads can still be served.
	if w.transact(w.stamp) == nil {
		w.wal.empty()
		if err := w.indexBacklog(ctx, logger); err != nil {
			return err
		}
	}
	if err := w.load(); err != nil {
		return err
	}
	w.recent.complete.Store(true)
	return nil
}

func (w *writer) Write(ctx context.Context, group []*rowlog.Append, onlyAfter *events.Position) (events.Position, error) {
	var before events.Position
	err := w.change(ctx, func() (err error) {
		before, err = w.addGroup(group, onlyAfter)
		return err
	})
	return before, err
}

// change runs a transaction in its turn. The writer is nil if the log is open for reading.
func (w *writer) change(ctx context.Context, work func() error) error {
	if w == nil {
		return rowlog.ErrReadOnly
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	err := w.transact(work)
	if err == nil && w.stamped {
		w.wal.bound()
	}
	return err
}

func (w *writer) transact(work func() error) error {
	err := w.attempt(work)
	if err == nil {
		return nil
	}
	w.heads, w.round, w.interrupted = nil, nil, true
	w.rows.discard()
	w.runs.discard()
	_, _ = w.db.Exec("ROLLBACK") // This fails if SQLite has rolled back already, as it does on a full disk.
	if replaced := w.checkFiles(); replaced != nil {
		return replaced
	}
	w.wal.empty()
	return err
}

func (w *writer) attempt(work func() error) error {
	w.stamped, w.added = false, w.added[:0]
	if _, err := w.begin.Exec(); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	if len(w.added) > 0 {
		w.recent.complete.Store(false) // Readers see a commit before it returns here.
	}
	if _, err := w.commit.Exec(); err != nil || !w.stamped {
		return err
	}
	if len(w.added) > 0 {
		w.recent.add(w.added...)
		w.recent.complete.Store(true)
	}
	w.settleRound()
	return w.guard.Committed()
}

func (w *writer) stamp() error {
	if w.stamped {
		return nil
	}
	w.stamped = true
	return w.guard.Stamp(w.sql)
}

// load reads where the log ends, unless the writer knows.
func (w *writer) load() (err error) {
	if w.heads != nil && len(w.heads) <= maxHeads {
		return nil
	}
	if err := w.recent.catchUp(w.selectRecent, math.MaxInt64); err != nil {
		return err
	}
	if w.end, err = queryLast(w.last); err == nil {
		w.heads = map[string]events.Revision{}
	}
	return err
}

func (w *writer) headOf(stream string) (events.Revision, error) {
	if head, known := w.heads[stream]; known {
		return head, nil
	}
	return findHead(w.recent, w.head, stream)
}

func (w *writer) addGroup(group []*rowlog.Append, onlyAfter *events.Position) (before events.Position, err error) {
	if err := w.load(); err != nil || onlyAfter != nil && *onlyAfter != w.end {
		return w.end, err
	}
	before = w.end
	for _, a := range group {
		head, err := w.headOf(a.Stream)
		if err != nil {
			return before, err
		}
		if head != a.Expected {
			continue
		}
		row := rowlog.Row{Number: int64(w.end.Major) + a.Count(), ID: a.LastID(), Stream: a.Stream, Revision: int64(head) + a.Count(), Data: a.Data}
		if err := w.add(row); err != nil {
			return before, err
		}
		a.Written = true
	}
	return before, w.finishAdding()
}

// add puts a row at the end of the log. finishAdding must follow the last.
func (w *writer) add(row rowlog.Row) error {
	if err := w.stamp(); err != nil {
		return err
	}
	w.end, w.heads[row.Stream] = row.Position(), events.Revision(row.Revision)
	w.added = append(w.added, rowlog.Row{Number: row.Number, Stream: row.Stream, Revision: row.Revision})
	return w.insert(row)
}

func (w *writer) insert(row rowlog.Row) error {
	return w.rows.add(row.Number, row.ID, row.Stream, row.Revision, row.Data)
}

func (w *writer) finishAdding() error {
	if err := w.rows.flush(); err != nil || len(w.added) == 0 {
		return err
	}
	return w.indexShare()
}

func (w *writer) close() error {
	if w.recent.complete.Load() {
		_ = w.indexThrough(context.Background(), math.MaxInt64) // This only spares the next start some reading.
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.guard.Close(w.db.Close)
}
