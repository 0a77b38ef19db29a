//go:build !unix

package main

import "math"

// openFileLimit is how many files and sockets this process may have open.
func openFileLimit() int {
	return math.MaxInt32
}
