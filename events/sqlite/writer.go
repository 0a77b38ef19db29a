package sqlite

import (
	"context"
	"database/sql"
	"sync"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

// maxHeads bounds the streams whose heads the writer remembers.
const maxHeads = 1 << 16

// writer is the one connection that changes the file.
type writer struct {
	db  *sql.DB
	wal wal

	begin, insert, commit, head, last *sql.Stmt

	mutex sync.Mutex
	// heads and end repeat what the file says. heads is nil when they must be read again.
	heads map[string]events.Revision
	end   events.Position
}

func openWriter(ctx context.Context, path string) (*writer, error) {
	// fullfsync makes macOS flush the drive's cache, as fsync does elsewhere.
	db, err := openFile(path, "rwc", append(walPragmas(), "synchronous(FULL)", "fullfsync(1)")...)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	w := &writer{db: db, wal: wal{db: db, path: path + "-wal"}}
	if err := migrate(ctx, db); err != nil {
		return w, err
	}
	// A killed writer may have left a commit that it never synced. It must be durable before anything rests on it.
	if _, err := db.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
		return w, err
	}
	return w, prepareAll(ctx, db.PrepareContext, map[string]**sql.Stmt{
		"BEGIN IMMEDIATE": &w.begin,
		"INSERT INTO appends (number, last_id, stream, revision, data) VALUES (?, ?, ?, ?, ?)": &w.insert,
		"COMMIT":   &w.commit,
		selectHead: &w.head,
		selectLast: &w.last,
	})
}

func (w *writer) Write(ctx context.Context, group []*rowlog.Append, onlyAfter *events.Position) (events.Position, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return events.Position{}, err
	}
	w.wal.bound()
	before, err := w.transact(group, onlyAfter)
	if err != nil {
		w.heads = nil
		_, _ = w.db.Exec("ROLLBACK") // This fails if SQLite has rolled back already, as it does on a full disk.
		w.wal.empty()
	}
	return before, err
}

func (w *writer) transact(group []*rowlog.Append, onlyAfter *events.Position) (before events.Position, err error) {
	if _, err := w.begin.Exec(); err != nil {
		return before, err
	}
	if w.heads == nil || len(w.heads) > maxHeads {
		w.heads = map[string]events.Revision{}
		if w.end, err = queryLast(w.last); err != nil {
			return before, err
		}
	}
	before = w.end
	if onlyAfter == nil || *onlyAfter == before {
		for _, a := range group {
			if err := w.add(a); err != nil {
				return before, err
			}
		}
	}
	_, err = w.commit.Exec()
	return before, err
}

func (w *writer) add(a *rowlog.Append) (err error) {
	head, known := w.heads[a.Stream]
	if !known {
		if head, err = queryHead(w.head, a.Stream); err != nil {
			return err
		}
	}
	if head != a.Expected {
		return nil
	}
	row := rowlog.Row{Number: int64(w.end.Major) + a.Count(), ID: a.LastID(), Revision: int64(head) + a.Count()}
	if _, err := w.insert.Exec(row.Number, row.ID, a.Stream, row.Revision, a.Data); err != nil {
		return err
	}
	w.end, w.heads[a.Stream], a.Written = row.Position(), events.Revision(row.Revision), true
	return nil
}

func (w *writer) close() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.db.Close()
}
