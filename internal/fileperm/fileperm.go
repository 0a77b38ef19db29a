// Package fileperm says who may read the files that hold buyers' data.
package fileperm

import "io/fs"

// The permissions of new files and folders.
const (
	File   fs.FileMode = 0o600
	Folder fs.FileMode = 0o700
)

// Restricted is the permissions that an existing file should have. A file that is open to every user got that from the
// usual umask, and is closed to all but its owner. A file that is shared with its group alone was set so on purpose.
func Restricted(mode fs.FileMode) fs.FileMode {
	const owner, others = 0o700, 0o007
	if mode&others != 0 {
		return mode & owner
	}
	return mode.Perm()
}
