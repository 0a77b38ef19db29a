package sqlitefile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// ErrForeignWAL means that SQLite would lay a WAL's pages over a file that they were not written for.
var ErrForeignWAL = errors.New("the -wal file was not written for the database beside it")

// CheckWAL fails with ErrForeignWAL unless the WAL that a killed process left, if any, belongs to the file beside it.
// It changes neither. No process may be writing to them.
func CheckWAL(ctx context.Context, path string) error {
	wal, err := readWAL(WAL(path))
	if err != nil || wal.commits == 0 {
		return err
	}
	file, err := headerAt(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF):
		return ErrForeignWAL
	case err != nil:
		return err
	case len(wal.headers) > 0 && (!slices.Contains(wal.stamps(), file.stamp) || file.schemaCookie > wal.headers[len(wal.headers)-1].schemaCookie):
		// The cookie never falls, and VACUUM gives its copy a higher one.
		return ErrForeignWAL
	case wal.continues(file):
		return nil
	}
	return checkIntegrity(ctx, path)
}

// headerAt closes the file, which ends this process's locks on it. So SQLite must not have it open.
func headerAt(path string) (header, error) {
	file, err := os.Open(path)
	if err != nil {
		return header{}, err
	}
	defer file.Close()
	return readHeader(file)
}

// stamps are those that the WAL's own file can have: from before the WAL began, or from a checkpoint of any part of it.
func (c walContent) stamps() (stamps []stamp) {
	for i, h := range c.headers {
		if i == 0 {
			stamps = append(stamps, h.previous)
		}
		stamps = append(stamps, h.stamp)
	}
	return stamps
}

// continues reports whether having one of those stamps is proof. It is not if a commit left the stamp as it was, nor
// for a copy whose pages VACUUM has moved, which has another schema cookie.
func (c walContent) continues(file header) bool {
	if len(c.headers) != c.commits || c.headers[0].schemaCookie != file.schemaCookie {
		return false
	}
	for i, h := range c.headers[1:] {
		if h.previous != c.headers[i].stamp || h.previous == h.stamp {
			return false
		}
	}
	return c.commits > 1 || file.stamp != c.headers[0].stamp
}

// checkIntegrity reads the whole database. Pages of two files do not make sound trees whose indexes match their tables.
func checkIntegrity(ctx context.Context, path string) error {
	db, err := Open(path, "ro") // Any other connection would checkpoint when it closes.
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	err = db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&verdict)
	if Damaged(err) || err == nil && verdict != "ok" {
		return ErrForeignWAL
	}
	return err
}
