//go:build smallbounds

package machine

// These are for the simulator, whose crowds are too small to meet those of bounds.go.
const (
	maxBacklog       = 3
	maxAskLines      = 5
	maxRankedInTurn  = 1
	splitAdjustments = true
	closingBatch     = 4
	closingRate      = 1000
)
