package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhatEndsAWait(t *testing.T) {
	signalled := func(ctx context.Context) bool {
		signal := make(chan struct{}, 1)
		Signal(signal)
		Signal(signal)
		return ForSignal(ctx, time.Hour, signal) && ForSignal(ctx, time.Second, signal)
	}
	thirdPoll := func(ctx context.Context) bool {
		polls := 0
		return Until(ctx, time.Second, func() bool { polls++; return polls == 3 })
	}
	eightRuns := func(ctx context.Context) bool {
		runs := 0
		Every(ctx, 7*time.Second, func() { runs++; time.Sleep(time.Second) })
		return runs == 8
	}
	for name, c := range map[string]struct {
		wait func(context.Context) bool
		want bool
		took time.Duration
	}{
		"its time":                    {func(ctx context.Context) bool { return For(ctx, time.Second) }, true, time.Second},
		"the context":                 {func(ctx context.Context) bool { return For(ctx, time.Hour) }, false, time.Minute},
		"a context that had ended":    {func(ctx context.Context) bool { <-ctx.Done(); return For(ctx, 0) }, false, time.Minute},
		"two signals, which are one":  {signalled, true, time.Second},
		"the condition":               {thirdPoll, true, 2 * time.Second},
		"the context, between polls":  {func(ctx context.Context) bool { return Until(ctx, time.Hour, func() bool { return false }) }, false, time.Minute},
		"the context, between rounds": {eightRuns, true, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began := time.Now()
			assert.Equal(t, c.want, c.wait(ctx), name)
			assert.Equal(t, c.took, time.Since(began), name)
		})
	}
}

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	exact, jittered := Doubling(20*time.Millisecond, 100*time.Millisecond), Jittered(20*time.Millisecond, 100*time.Millisecond)
	differs := false
	for _, want := range []time.Duration{20, 40, 80, 100, 100} {
		want *= time.Millisecond
		assert.Equal(t, want, exact.NextBackOff())
		got := jittered.NextBackOff()
		assert.InDelta(t, want, got, float64(want/2))
		differs = differs || got != want
	}
	assert.True(t, differs)
}
