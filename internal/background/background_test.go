package background

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJobsTakeTurnsAndFewRunAtOnce(t *testing.T) {
	most := int64(cap(running))
	jobs := most + 3
	var (
		all            sync.WaitGroup
		begun, working atomic.Int64
		crowded        atomic.Bool
	)
	// No job ends before all have begun, so they must take turns.
	job := func(step func()) {
		for begun.Add(1); begun.Load() < jobs; {
			if working.Add(1) > most {
				crowded.Store(true)
			}
			for range 1000 {
				begun.Load()
			}
			working.Add(-1)
			step()
		}
	}
	for n := range jobs {
		all.Go(func() { []func(Job){Run, RunAtLowPriority}[n%2](job) })
	}
	all.Wait()
	assert.False(t, crowded.Load())
	assert.Empty(t, running)
}
