//go:build !linux

package sqlitefile

import (
	"io/fs"
	"os"
)

// identity tells one file from another.
type identity struct{ info fs.FileInfo }

func identify(path string) (identity, error) {
	info, err := os.Stat(path)
	return identity{info}, err
}

func (i identity) same(other identity) bool { return os.SameFile(i.info, other.info) }
