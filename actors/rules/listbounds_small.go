//go:build smallbounds

package rules

// itemsPerEvent is for the simulator, most of whose lists are too short to meet the bound of listbounds.go.
const itemsPerEvent = 2
