//go:build !unix

package gateway

import "math"

func openFileLimit() uint64 {
	return math.MaxUint64
}
