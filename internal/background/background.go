// Package background runs long computations so that they leave most of the processors to requests.
//
// Go's scheduler has no priorities: a request waits up to 10 ms behind each goroutine that computes. So only a few jobs run
// at once, in short slices with a rest after each.
package background

import (
	"runtime"
	"time"
)

const (
	slice = 1250 * time.Microsecond
	rest  = time.Millisecond
	// stepsPerLook spares most steps a look at the clock.
	stepsPerLook = 128
	// lowPriorityTurns is how many times a job of low priority queues for each of its slices.
	lowPriorityTurns = 16
)

// running has an element for each job that is in a slice, or in the rest after it. Like the processors, it is the whole process's.
var running = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// Job is a computation. It calls step after each small piece of its work, of a few microseconds at most, and step may block.
type Job func(step func())

// Run returns when the job is done. Jobs take turns, so a short one does not wait for the end of a long one.
func Run(job Job) { run(job, 1) }

// RunAtLowPriority is Run for a job that gives most of its turns to any others.
func RunAtLowPriority(job Job) { run(job, lowPriorityTurns) }

func run(job Job, turns int) {
	running <- struct{}{}
	defer func() { <-running }()
	steps, began := 0, time.Now()
	job(func() {
		if steps++; steps%stepsPerLook != 0 || time.Since(began) < slice {
			return
		}
		time.Sleep(rest)
		for range turns {
			<-running // This lets in the job that has waited longest.
			running <- struct{}{}
		}
		began = time.Now()
	})
}
