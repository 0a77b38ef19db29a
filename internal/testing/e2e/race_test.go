//go:build race

package e2e

import "flashsale/internal/testing/rig"

func init() {
	rig.WatchForRaces()
}
