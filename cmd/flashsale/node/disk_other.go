//go:build !linux && !darwin && !freebsd

package node

import "errors"

func diskSpace(string) (free, capacity float64, err error) {
	return 0, 0, errors.ErrUnsupported
}
