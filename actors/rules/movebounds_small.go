//go:build smallbounds

package rules

// MaxMoveLines is for the simulator, whose sales have too few items to meet that of movebounds.go.
const MaxMoveLines = 2
