package stock

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// staleAfter is how long stock is served after it was last known to hold the whole log.
const staleAfter = 5 * time.Second

var (
	errCutOff    = pb.Refuse(pb.Refusal_busy, "the event log does not answer, so this node's stock may be out of date")
	errFarBehind = pb.Refuse(pb.Refusal_busy, "the stock view has fallen far behind the event log")
)

// moment is a time on this process's monotonic clock, so the clocks of other nodes do not matter.
type moment struct{ sinceStart atomic.Int64 }

var processStart = time.Now()

func (m *moment) set(t time.Time) { m.sinceStart.Store(int64(t.Sub(processStart))) }

func (m *moment) stale() bool {
	return time.Since(processStart)-time.Duration(m.sinceStart.Load()) > staleAfter
}

// CutOff reports whether the log has stopped answering, and has not for some seconds.
func (m *Memory) CutOff() bool {
	return m.head.failing.Load() && m.head.answered.stale()
}

// staleness is why what is in memory is known to be out of date, if it is.
func (m *Memory) staleness() *pb.Refusal {
	switch {
	case m.head.failing.Load() && m.confirmed.stale():
		return errCutOff
	case m.farBehind.Load():
		return errFarBehind
	default:
		return nil
	}
}

// watchLag keeps asking for the log's end, and notes each time that memory has got there.
func (m *Memory) watchLag(ctx context.Context) {
	for wait.For(ctx, retryGap) {
		asked := time.Now()
		_, err := m.await(ctx, staleAfter)
		if errors.Is(err, errCatchingUp) { // The log may have lost the end that was waited for.
			asked = time.Now()
			_, err = m.await(ctx, retryGap)
		}
		if err == nil {
			m.confirmed.set(asked)
		}
		m.farBehind.Store(errors.Is(err, errCatchingUp) && m.current.Load() != nil)
	}
}

// Confirmed is the latest time of which memory is known to hold the whole log, and whether the log's latest read failed.
func (m *Memory) Confirmed() (at time.Time, logFailing bool) {
	return processStart.Add(time.Duration(m.confirmed.sinceStart.Load())), m.head.failing.Load()
}
