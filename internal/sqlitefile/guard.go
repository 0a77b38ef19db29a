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
	"runtime"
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
	// These are read beside SQLite.
	file, walFile, walIndex *os.File
	// reader stays connected, so that it can be the last to close.
	reader *sql.DB

	mutex sync.Mutex
	// inFile are the stamps that checkpoints can have put in the file by now, oldest first.
	inFile []stamp
	// latest is the last commit's stamp, and then that of an attempt whose outcome is open.
	latest   []stamp
	replaced error
}

type openedFile struct {
	path string
	identity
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
		found, err := identify(path)
		if err != nil {
			return err
		}
		g.opened = append(g.opened, openedFile{path, found})
	}
	if g.walFile, err = os.Open(g.wal); err != nil {
		return err
	}
	if g.walIndex, err = os.Open(beside(g.path, "-shm")); err != nil {
		return err
	}
	g.file, err = os.Open(g.path)
	return err
}

// Check fails with ErrReplaced unless the paths still lead to the files that were opened.
func (g *Guard) Check() error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.check(g.opened)
}

func (g *Guard) check(files []openedFile) error {
	if g.replaced != nil {
		return g.replaced
	}
	for _, opened := range files {
		now, err := identify(opened.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !now.same(opened.identity) {
			return g.lose(opened.path)
		}
		if err != nil {
			return err
		}
	}
	// cp writes into the file that is there, which only its content shows.
	found, err := readHeader(g.file)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	at := slices.Index(g.inFile, found.stamp)
	if err != nil || at < 0 {
		return g.lose(g.path)
	}
	g.inFile = g.inFile[at:]
	return nil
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
	if err := g.check(g.opened); err != nil {
		return err
	}
	var previous stamp
	if err := tx.QueryRow("PRAGMA user_version").Scan(&previous); err != nil {
		return err
	}
	if !slices.Contains(g.latest, previous) {
		return g.lose(g.wal)
	}
	if err := g.checkWALEndsAt(previous); err != nil {
		return err
	}
	next := stamp(rand.Int32())
	g.latest, g.inFile = []stamp{previous, next}, append(g.inFile, next)
	_, err := tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", previous, next))
	return err
}

// checkWALEndsAt reads the whole WAL only if its header or its last frame is not what SQLite wrote.
func (g *Guard) checkWALEndsAt(last stamp) error {
	if endsAsIndexed(g.walFile, g.walIndex) {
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
func (g *Guard) Committed() error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.latest = g.latest[len(g.latest)-1:]
	return g.check(g.opened[:2])
}

// Close calls closeConnections, which must close all others of this process. The last connection to close moves the
// WAL into the file and deletes it, unless it is read-only. So the guard's goes last if the files have been replaced.
// The guard may be nil.
func (g *Guard) Close(closeConnections func() error) (err error) {
	if g == nil {
		return closeConnections()
	}
	intact := g.file != nil && g.Check() == nil
	if runtime.GOOS == "windows" { // There SQLite cannot delete a file that is open.
		g.closeFiles()
	}
	if intact {
		err = g.reader.Close()
	}
	err = errors.Join(err, closeConnections())
	if g.reader != nil {
		err = errors.Join(err, g.reader.Close())
	}
	g.closeFiles() // No sooner elsewhere, since it ends this process's locks on them.
	return err
}

func (g *Guard) closeFiles() {
	for _, file := range []*os.File{g.file, g.walFile, g.walIndex} {
		_ = file.Close() // It was only read, if it was opened at all.
	}
}
