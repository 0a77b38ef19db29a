//go:build linux || darwin || freebsd

package node

import "golang.org/x/sys/unix"

// diskSpace counts as free only what a user other than root may take.
func diskSpace(folder string) (free, capacity float64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(folder, &disk)
	return float64(disk.Bavail) * float64(disk.Bsize), float64(disk.Blocks) * float64(disk.Bsize), err
}
