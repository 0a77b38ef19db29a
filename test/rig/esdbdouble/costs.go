package esdbdouble

import (
	"sync/atomic"
	"time"
)

// What servers 24.10.14 and 26.0.3 spent in processor time under load, on two shared cores. An event cost 22 µs with its
// delivery to one subscription. A lone append costs an idle server more, which the double leaves out.
const (
	appendCallCost    = 100 * time.Microsecond
	batchMessageCost  = 30 * time.Microsecond
	sentEventCost     = 15 * time.Microsecond
	appendedEventCost = 22*time.Microsecond - sentEventCost
)

// meter counts what the double is asked to do.
type meter struct {
	calls, appends, appendCalls, subscriptions, sent, examined atomic.Int64
	charging                                                   atomic.Bool
}

// ChargeCosts has the double keep a processor busy for as long as the server would, on top of its own work.
func (d *Double) ChargeCosts() { d.charging.Store(true) }

func (m *meter) charge(cost time.Duration) {
	if m.charging.Load() {
		for began := time.Now(); time.Since(began) < cost; { //nolint:revive // Spinning is the work.
		}
	}
}

func (m *meter) countAppend(cost time.Duration, events int) {
	m.appends.Add(1)
	m.charge(cost + time.Duration(events)*appendedEventCost)
}

// Calls counts the appends, reads and subscriptions that have arrived. Each append of a BatchAppend call counts.
func (d *Double) Calls() int { return int(d.calls.Load()) }

// Appends counts those that have arrived.
func (d *Double) Appends() int { return int(d.appends.Load()) }

// AppendCalls counts the calls of Append and of BatchAppend that have been opened.
func (d *Double) AppendCalls() int { return int(d.appendCalls.Load()) }

// Subscriptions counts those that are open.
func (d *Double) Subscriptions() int { return int(d.subscriptions.Load()) }

// Sent counts the events that reads and subscriptions have been sent.
func (d *Double) Sent() int { return int(d.sent.Load()) }

// Examined counts the events that subscriptions have passed, sent or not.
func (d *Double) Examined() int { return int(d.examined.Load()) }
