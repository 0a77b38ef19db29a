// Package rules decides what a sale and its segments may do. It knows no clock, randomness, I/O or actor library:
// a Decide method reads the state and returns the event to log, and only Evolve changes the state.
package rules

import "flashsale/internal/domain"

// HomeSegment is the segment that keeps all of a buyer's reservations and keys.
func HomeSegment(userID string, segments int) int {
	return domain.HomeSegment(userID, segments)
}
