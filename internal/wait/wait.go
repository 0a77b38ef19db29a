// Package wait has the pauses, polls and backoff that end with a context.
package wait

import (
	"context"
	"time"
)

// For waits for the duration or the end of ctx, and reports whether ctx still lasts.
func For(ctx context.Context, duration time.Duration) bool {
	return ForSignal(ctx, duration, nil)
}

// ForSignal is For, which a signal also ends.
func ForSignal(ctx context.Context, duration time.Duration, signal <-chan struct{}) bool {
	if duration > 0 {
		select {
		case <-ctx.Done():
		case <-signal:
		case <-time.After(duration):
		}
	}
	return ctx.Err() == nil
}

// Signal leaves a signal in a channel with room for one, unless one is there.
func Signal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Until asks done at once, and again after each interval. It reports false if ctx ends before done is true.
func Until(ctx context.Context, interval time.Duration, done func() bool) bool {
	for !done() {
		if !For(ctx, interval) {
			return false
		}
	}
	return true
}

// Every runs task at the end of each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, task func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			task()
		}
	}
}
