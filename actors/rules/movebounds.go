//go:build !smallbounds

package rules

// MaxMoveLines bounds the items of one event that moves stock, so that it fits into an append whatever their ids.
const MaxMoveLines = 256
