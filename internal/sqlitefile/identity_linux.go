package sqlitefile

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// identity tells one file from another.
type identity struct {
	major, minor uint32
	inode        uint64
}

// identify asks for no times. Once they have been read, Linux 6.13 and later renew them at the next write, and the sync
// that follows must write the inode too.
func identify(path string) (identity, error) {
	var found unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &found)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // A kernel before 4.11, or an old seccomp profile.
		var old unix.Stat_t
		err = unix.Stat(path, &old)
		found = unix.Statx_t{Dev_major: unix.Major(old.Dev), Dev_minor: unix.Minor(old.Dev), Ino: old.Ino}
	}
	if err != nil {
		return identity{}, &fs.PathError{Op: "statx", Path: path, Err: err}
	}
	return identity{found.Dev_major, found.Dev_minor, found.Ino}, nil
}

func (i identity) same(other identity) bool { return i == other }
