package sqlitefile

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"flashsale/internal/fileperm"
)

// MakePrivate keeps other users from reading a database that is about to be opened for writing. SQLite would create
// it readable by all, and gives its permissions to the files beside it.
func MakePrivate(path string, logger *slog.Logger) error {
	// An existing database is not opened here, since closing it would end this process's locks on it.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileperm.File)
		if err != nil {
			return err
		}
		if err := file.Close(); err != nil {
			return err
		}
	}
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		name := beside(path, suffix)
		found, err := os.Stat(name)
		if err != nil || !found.Mode().IsRegular() || found.Mode().Perm() == fileperm.Restricted(found.Mode()) {
			continue
		}
		// The file may belong to another user, or lie on a file system without permissions. Neither should stop sales.
		if err := os.Chmod(name, fileperm.Restricted(found.Mode())); err != nil {
			logger.Warn("cannot keep other users from reading a database", "error", err)
		}
	}
	return nil
}
