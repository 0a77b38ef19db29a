package esdbdouble

// Fault is a way for one call to go wrong. Outages and elections are methods of Double. Three oddities of real
// subscriptions are always on: CaughtUp repeats, checkpoints during catch-up have a prepare position of 0, and a
// short log without a match yields a checkpoint at the largest position.
type Fault string

const (
	// WrittenThenAborted writes an append and reports a timeout.
	WrittenThenAborted Fault = "written, then aborted"
	// WrittenThenCut writes an append and cuts its connection.
	WrittenThenCut Fault = "written, then cut"
	// AbortedUnwritten reports a timeout and writes nothing.
	AbortedUnwritten Fault = "aborted, not written"
	// WrittenLate gives no answer, and writes the append once the caller has given up.
	WrittenLate Fault = "written after the caller left"
	// Busy turns away an append of a BatchAppend call, with an error whose code reads as OK.
	Busy Fault = "turned away as busy"
	// BrokenUnanswered has a BatchAppend call answer nothing and write every second append, until it breaks with
	// Unanswered appends open.
	BrokenUnanswered Fault = "left unanswered by a call that breaks"
	// DroppedMidAppend ends a subscription or a read between two events of one append.
	DroppedMidAppend Fault = "dropped within an append"
)

// Unanswered is how many appends the fault BrokenUnanswered leaves in doubt.
const Unanswered = 8

var (
	appendFaults = []Fault{WrittenThenAborted, WrittenThenCut, AbortedUnwritten, WrittenLate}
	batchFaults  = append([]Fault{Busy}, appendFaults...)
)

// Inject makes the next calls that the fault can strike suffer it. A count of 0 withdraws it.
func (d *Double) Inject(fault Fault, count int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.armed[fault] = count
}

// Fired counts the calls that have suffered the fault.
func (d *Double) Fired(fault Fault) int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.fired[fault]
}

// StallReplication switches a state in which appends are written but neither acknowledged nor readable.
// They and their resends time out, and all of them land when it is switched off.
func (d *Double) StallReplication(stalled bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.stalled = stalled
	d.replicate()
}

// SilenceSubscriptions switches a state in which open subscriptions hear of no new event, while other calls work.
func (d *Double) SilenceSubscriptions(silenced bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.silenced = silenced
	d.announce()
}

func (d *Double) isArmed(fault Fault) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.armed[fault] > 0
}

// strike uses up the first of the faults that is armed, if any.
func (d *Double) strike(faults ...Fault) Fault {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, fault := range faults {
		if d.armed[fault] > 0 {
			d.armed[fault]--
			d.fired[fault]++
			return fault
		}
	}
	return ""
}
