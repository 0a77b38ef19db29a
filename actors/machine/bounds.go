//go:build !smallbounds

package machine

const (
	// maxBacklog stops releasing holds while so many events wait for the store.
	maxBacklog = 1 << 15
	// maxAskLines keeps an ask well within what one message between nodes may hold.
	maxAskLines = 1 << 16

	// maxRankedInTurn is how many entries of a draw a segment ranks within a turn. More are left to Host.Compute.
	maxRankedInTurn = 512
	// splitAdjustments gives each event of an adjustment an append of its own. Without it, appends are filled.
	splitAdjustments = false

	// The end of a waiting list is paced, so that a million entries leave the log and the processors to other sales.
	closingBatch = 128
	// closingRate is entries a second, of all the sale's segments together.
	closingRate = 40_000
)
