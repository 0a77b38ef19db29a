package webhooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// model is a sizer with an endless backlog of equal events, and a clock of its own.
type model struct {
	sizer
	now      time.Time
	tries    int
	failures int
	lostTime time.Duration
}

const modelEventBytes = 450

func newModel() *model { return &model{sizer: newSizer(usualTiming.attempt), now: time.Unix(0, 0)} }

// send makes so many attempts. The receiver says how long it takes over some events, and whether it accepts them.
func (m *model) send(attempts int, receiver func(events int) (time.Duration, bool)) {
	for range attempts {
		events := min(max(m.limit/modelEventBytes, 1), maxDeliveryEvents)
		took, accepted := receiver(events)
		timedOut := took > usualTiming.attempt
		took, m.tries = min(took, usualTiming.attempt), m.tries+1
		m.now = m.now.Add(took)
		b := batch{body: make([]byte, events*modelEventBytes), events: events, full: events < maxDeliveryEvents}
		a := attempt{batch: b, tries: m.tries, took: took, ended: m.now}
		if accepted && !timedOut {
			m.accepted(a)
			m.tries = 0
			continue
		}
		m.failures, m.lostTime = m.failures+1, m.lostTime+took
		if next := m.failed(a, timedOut); next == halve || next == backToProven {
			m.tries = 0
		}
	}
}

func TestTrialsOfALargerSizeCostLittle(t *testing.T) {
	for name, receiver := range map[string]func(int) (time.Duration, bool){
		"a body limit":          func(events int) (time.Duration, bool) { return time.Millisecond, events <= 20 },
		"one event at a time":   func(events int) (time.Duration, bool) { return time.Millisecond, events == 1 },
		"35 ms for an event":    func(events int) (time.Duration, bool) { return time.Duration(events) * 35 * time.Millisecond, true },
		"a second for an event": func(events int) (time.Duration, bool) { return time.Duration(events) * time.Second, true },
		"silence for a large body": func(events int) (time.Duration, bool) {
			if events > 20 {
				return time.Hour, false
			}
			return time.Second, true
		},
	} {
		m := newModel()
		m.send(2000, receiver)
		require.Less(t, m.failures, 100, name)
		require.Less(t, m.lostTime, m.now.Sub(time.Unix(0, 0))/8, name)
	}
}

func TestAnOutageLeavesTheSizeAsItWas(t *testing.T) {
	// A receiver this slow gets a larger size only rarely.
	up := func(int) (time.Duration, bool) { return 6 * time.Second, true }
	m := newModel()
	m.send(200, up)
	before := m.limit
	require.GreaterOrEqual(t, before, maxDeliveryEvents*modelEventBytes)
	m.send(50, func(int) (time.Duration, bool) { return time.Millisecond, false })
	require.Less(t, m.limit, 2*modelEventBytes)
	m.send(1, up)
	require.Equal(t, before, m.limit)
}
