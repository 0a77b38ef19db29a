//go:build !smallbounds

package rules

// itemsPerEvent bounds the items of SaleCreated, and of each event that lists or changes more.
const itemsPerEvent = 256
