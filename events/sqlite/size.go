package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"flashsale/internal/sqlitefile"
)

// Size is the bytes of the log's file and its WAL, with the space in them that is free to be used again.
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
