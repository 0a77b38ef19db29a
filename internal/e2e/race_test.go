//go:build race

package e2e

import "flashsale/internal/rig"

func init() {
	rig.WatchForRaces()
}
