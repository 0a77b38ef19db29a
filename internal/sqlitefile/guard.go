package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
)

// ErrReplaced means that what the process writes is no longer what a restart would find. It lasts.
var ErrReplaced = errors.New("was replaced, moved or deleted while in use")

// Guard stamps the commits of a database's one writer, and watches its files. It is safe for concurrent use.
type Guard struct {
	path, wal string
	// opened has the database first, and then its WAL.
	opened []openedFile
	file   *os.File
	// reader stays connected, so that it can be the last to close.
	reader *sql.DB

	mutex sync.Mutex
	// inFile are the stamps that checkpoints can have put in the file by now, oldest first.
	inFile []stamp
	// latest is the last commit's stamp, and then that of an attempt whose outcome is open.
	latest []stamp
	// walAfterCommit is nil while an outcome is open.
	walAfterCommit fs.FileInfo
	replaced       error
}

type openedFile struct {
	path string
	info fs.FileInfo
}

// NewGuard watches the database at an absolute path, which the writer has opened, and any other files named.
func NewGuard(ctx context.Context, path string, others ...string) (*Guard, error) {
	g := &Guard{path: path, wal: WAL(path)}
	if err := g.open(ctx, others); err != nil {
		return nil, errors.Join(err, g.Close(func() error { return nil }))
	}
	return g, nil
}

func (g *Guard) open(ctx context.Context, others []string) (err error) {
	if g.reader, err = Open(g.path, "ro"); err != nil {
		return err
	}
	g.latest = make([]stamp, 1)
	if err := g.reader.QueryRowContext(context.WithoutCancel(ctx), "PRAGMA user_version").Scan(&g.latest[0]); err != nil {
		return err
	}
	wal, err := readWAL(g.wal)
	if err != nil {
		return err
	}
	g.inFile = append(wal.stamps(), g.latest[0])
	for _, path := range append([]string{g.path, g.wal, beside(g.path, "-shm")}, others...) {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		g.opened = append(g.opened, openedFile{path, info})
	}
	g.file, err = os.Open(g.path)
	return err
}

// Check fails with ErrReplaced unless the paths still lead to the files that were opened.
func (g *Guard) Check() error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	_, err := g.check(g.opened)
	return err
}

func (g *Guard) check(files []openedFile) (wal fs.FileInfo, err error) {
	if g.replaced != nil {
		return nil, g.replaced
	}
	for i, opened := range files {
		now, err := os.Stat(opened.path)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && !os.SameFile(now, opened.info):
			return nil, g.lose(opened.path)
		case err != nil:
			return nil, err
		case i == 1:
			wal = now
		}
	}
	// cp writes into the file that is there, which only its content shows.
	found, err := readHeader(g.file)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	at := slices.Index(g.inFile, found.stamp)
	if err != nil || at < 0 {
		return nil, g.lose(g.path)
	}
	g.inFile = g.inFile[at:]
	return wal, nil
}

func (g *Guard) lose(path string) error {
	g.replaced = fmt.Errorf("%s %w", path, ErrReplaced)
	return g.replaced
}

// Transaction is a write transaction that has begun.
type Transaction interface {
	QueryRow(query string, args ...any) *sql.Row
	Exec(query string, args ...any) (sql.Result, error)
}

// Stamp checks the files, and stamps a transaction before it changes anything else.
func (g *Guard) Stamp(tx Transaction) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	wal, err := g.check(g.opened)
	if err != nil {
		return err
	}
	var previous stamp
	if err := tx.QueryRow("PRAGMA user_version").Scan(&previous); err != nil {
		return err
	}
	if !slices.Contains(g.latest, previous) {
		return g.lose(g.wal)
	}
	if err := g.checkWALEndsAt(previous, wal); err != nil {
		return err
	}
	next := stamp(rand.Int32())
	g.latest, g.inFile, g.walAfterCommit = []stamp{previous, next}, append(g.inFile, next), nil
	_, err = tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", previous, next))
	return err
}

// checkWALEndsAt reads the WAL if something has touched it since the last commit. A checkpoint may have.
func (g *Guard) checkWALEndsAt(last stamp, now fs.FileInfo) error {
	if was := g.walAfterCommit; was == nil || was.Size() == now.Size() && was.ModTime().Equal(now.ModTime()) {
		return nil
	}
	wal, err := readWAL(g.wal)
	if err != nil {
		return err
	}
	file, err := readHeader(g.file)
	if err == nil && file.stamp != last && !slices.Contains(wal.stamps(), last) {
		return g.lose(g.wal)
	}
	return err
}

// Committed follows the commit of a stamped transaction. If it succeeds, a restart would find that commit.
func (g *Guard) Committed() (err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.latest = g.latest[len(g.latest)-1:]
	g.walAfterCommit, err = g.check(g.opened[:2])
	return err
}

// Close calls closeConnections, which must close all others of this process. The last connection to close moves the
// WAL into the file and deletes it, unless it is read-only. So the guard's goes last if the files have been replaced.
// The guard may be nil.
func (g *Guard) Close(closeConnections func() error) (err error) {
	if g == nil {
		return closeConnections()
	}
	if g.file != nil && g.Check() == nil {
		err = g.reader.Close()
	}
	err = errors.Join(err, closeConnections())
	if g.reader != nil {
		err = errors.Join(err, g.reader.Close())
	}
	if g.file != nil {
		err = errors.Join(err, g.file.Close()) // No sooner, since it ends this process's locks on the file.
	}
	return err
}
