//go:build !smallbounds

package rules

// maxAdjustedLines keeps an adjustment's events within the 100 kB that many webhook receivers take.
const maxAdjustedLines = 256
