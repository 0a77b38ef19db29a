package wait

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff gives the pauses between attempts.
type Backoff = backoff.ExponentialBackOff

// Doubling pauses start at first and stop growing at longest. They are the same in every run.
func Doubling(first, longest time.Duration) Backoff {
	return Backoff{InitialInterval: first, MaxInterval: longest, Multiplier: 2}
}

// Jittered is Doubling with each pause up to a half shorter or longer, so that many clients do not return together.
func Jittered(first, longest time.Duration) Backoff {
	pauses := Doubling(first, longest)
	pauses.RandomizationFactor = 0.5
	return pauses
}
