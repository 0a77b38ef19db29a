// Package sqlitefile protects a SQLite database in WAL mode from two things that SQLite does not notice: a WAL that
// was written for another file, and files that are replaced while they are open. It also erases what deleted rows leave.
package sqlitefile

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// BusyTimeout is how long a connection waits for another's lock.
const BusyTimeout = 5 * time.Second

// Open opens a file in one of SQLite's modes, such as ro, with pragmas for each connection.
func Open(path, mode string, pragmas ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	pragmas = append(pragmas, fmt.Sprintf("busy_timeout(%d)", BusyTimeout.Milliseconds()))
	name := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), // A Windows path begins with its drive.
		RawQuery: url.Values{"mode": {mode}, "_pragma": pragmas}.Encode(),
	}
	return sql.Open("sqlite", name.String())
}

// WAL is the path of a database's WAL.
func WAL(path string) string {
	return beside(path, "-wal")
}

// beside follows a link to the database, as SQLite does.
func beside(path, suffix string) string {
	if _, err := os.Readlink(path); err == nil {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return target + suffix
		}
	}
	return path + suffix
}

// Explain names the full disk where SQLite, unable to grow the -shm file, speaks only of an I/O error.
func Explain(err error) error {
	if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Code() == codes.SQLITE_IOERR_SHMSIZE {
		return fmt.Errorf("the disk is full: %w", err)
	}
	return err
}

// Damaged reports whether an error says that the file is corrupt, or no database.
func Damaged(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && (failure.Code()&0xff == codes.SQLITE_NOTADB || failure.Code()&0xff == codes.SQLITE_CORRUPT)
}
