//go:build unix

package main

import (
	"math"
	"syscall"
)

// openFileLimit is how many files and sockets this process may have open. Go has raised it as far as it can.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
