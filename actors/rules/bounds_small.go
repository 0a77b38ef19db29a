//go:build smallbounds

package rules

// This is for the simulator, whose adjustments are too small to meet the bound of bounds.go.
const maxAdjustedLines = 2
