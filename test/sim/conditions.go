package sim

import (
	"math/rand/v2"
	"time"
)

type fault int

const (
	loseMessage fault = iota
	repeatMessage
	stall
	failAppend
	hideAppend
	delayAppend
	failRead
	crash
	crashInMove
	misroute
	passivate
	stepClock
	lateCopy
	breakLink
	loseSuffix
	rejectAppend
	hideEvents
	faultCount
)

var faultNames = [faultCount]string{
	loseMessage:   "fault: message lost",
	repeatMessage: "fault: message repeated",
	stall:         "fault: long delay",
	failAppend:    "fault: append failed",
	hideAppend:    "fault: append landed but reported failure",
	delayAppend:   "fault: append reported failure and landed late",
	failRead:      "fault: read failed",
	crash:         "fault: crash",
	crashInMove:   "fault: crash in mid-move",
	misroute:      "fault: second activation",
	passivate:     "fault: passivation",
	stepClock:     "fault: clock stepped",
	lateCopy:      "fault: command arrived late",
	breakLink:     "fault: command given up while on its way",
	loseSuffix:    "fault: the log lost its last events",
	rejectAppend:  "fault: append rejected",
	hideEvents:    "fault: a stream seemed to have lost events",
}

// worstOdds is how likely each fault can be, each time that it could strike.
var worstOdds = [faultCount]float64{
	loseMessage: 0.1, repeatMessage: 0.2, stall: 0.02,
	failAppend: 0.2, hideAppend: 0.2, delayAppend: 0.2, failRead: 0.2,
	crash: 0.01, crashInMove: 0.2, misroute: 0.4, passivate: 0.2, stepClock: 0.05,
	lateCopy: 0.1, breakLink: 0.3, loseSuffix: 0.03, rejectAppend: 0.02, hideEvents: 0.02,
}

// maxSkew bounds how far a node's clock is from the true time.
const maxSkew = 400 * time.Millisecond

// maxStall is the longest that one hop can take.
const maxStall = 4 * time.Second

// conditions are one seed's mix of faults. Each is off in about half of the seeds, so that none hides another.
type conditions struct {
	nodes int
	// shared is unset for an embedded store, which has one node and no rival writer.
	shared  bool
	latency time.Duration
	odds    [faultCount]float64
	faulty  bool
	// checkpoints is how likely a node is to save its agenda, each time that it looks at it.
	checkpoints float64
	// gathers is set if a node may hold an append back for the requests that follow.
	gathers bool
	// keepHoldsUntil is set for nodes that start as after a restore.
	keepHoldsUntil time.Time
	// restored is set if the log is replaced by a backup in mid-sale.
	restored bool
	// mistakes is set if clients also send what can only be refused.
	mistakes bool
	// preconditions is set if cancels and refunds carry if_status and if_quantity.
	preconditions bool
}

func drawConditions(random *rand.Rand) conditions {
	w := conditions{nodes: 1 + random.IntN(3), latency: time.Millisecond << random.IntN(6)}
	w.shared = w.nodes > 1 || random.IntN(3) == 0
	w.checkpoints = float64(random.IntN(3)) * 0.1
	w.gathers = random.IntN(3) == 2
	for f, worst := range worstOdds {
		if random.IntN(2) == 0 {
			w.odds[f] = worst * random.Float64()
		}
	}
	if w.nodes == 1 {
		w.odds[misroute] = 0
	}
	if !w.shared {
		w.odds[loseSuffix] = 0 // An embedded log is restored only while its node is down.
		w.odds[rejectAppend], w.odds[hideEvents] = 0, 0
	}
	w.mistakes = w.odds[loseSuffix] == 0 && random.IntN(3) == 0
	w.restored = !w.mistakes && random.IntN(5) == 0
	if random.IntN(8) == 0 {
		w.keepHoldsUntil = epoch.Add(time.Duration(1+random.IntN(5)) * time.Second)
	}
	return w
}
