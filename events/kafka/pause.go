package kafka

import (
	"context"
	"time"
)

// Pause waits, and reports whether ctx still lasts.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// Unless runs work whenever barred gives no error, until ctx ends. The context of work ends soon after barred does
// give one.
func Unless(ctx context.Context, barred func() error, work func(context.Context)) {
	const interval = 50 * time.Millisecond
	for ctx.Err() == nil {
		if barred() == nil {
			allowed, bar := context.WithCancel(ctx)
			go func() {
				defer bar()
				for Pause(allowed, interval) && barred() == nil { //nolint:revive // It only waits.
				}
			}()
			work(allowed)
			bar()
		}
		Pause(ctx, interval)
	}
}
