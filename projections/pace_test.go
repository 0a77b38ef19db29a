package projections

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rush plays events at a rate against the pace, on a simulated clock, with a writer of 200,000 rows a second.
// It returns when the first and the last commit ended, the worst lag, and the number of commits.
func rush(perSecond float64, lasting time.Duration) (first, last, worst time.Duration, commits int) {
	start := time.Unix(1_000_000, 0)
	at := func(count int64) time.Duration {
		return time.Duration(float64(count) / perSecond * float64(time.Second))
	}
	p, written, total := ordersPace, int64(0), int64(perSecond*lasting.Seconds())
	for now := time.Duration(0); written < total; {
		l := load{arrived: min(total, int64(perSecond*now.Seconds()), written+maxChunks*eventsPerChunk)}
		if l.arrived > written {
			l.since = start.Add(at(written + 1))
		}
		l.chunks = int((l.arrived - written) / eventsPerChunk)
		if wait := p.wait(start.Add(now), l); wait > 0 || l.arrived == written {
			now += max(wait, 100*time.Microsecond)
			continue
		}
		rows := min(l.arrived-written, eventsPerChunk)
		began := now
		now += 200*time.Microsecond + time.Duration(rows)*5*time.Microsecond
		p.wrote(start.Add(began), start.Add(now))
		worst, written, last = max(worst, now-at(written+1)), written+rows, now
		if commits++; now > time.Second && first == 0 {
			first = now
		}
	}
	return first, last, worst, commits
}

func TestTheOrderTableIsFreshInQuietTimes(t *testing.T) {
	_, _, worst, _ := rush(20, 5*time.Second)
	require.Less(t, worst, time.Millisecond)
	_, _, worst, commits := rush(2000, 5*time.Second)
	require.Less(t, worst, 10*time.Millisecond)
	require.Less(t, commits, 1000)
}

func TestTheOrderTableGivesWayToARushAndThenCatchesUp(t *testing.T) {
	first, last, _, _ := rush(45_000, 10*time.Second)
	require.Greater(t, first, 10*time.Second)
	require.Less(t, last, 13*time.Second)
}

func TestTheOrderTableGivesWayForABoundedTime(t *testing.T) {
	for _, perSecond := range []float64{6000, 45_000, 150_000} {
		_, last, worst, _ := rush(perSecond, time.Minute)
		require.Less(t, worst, 12*time.Second)
		require.Less(t, last, time.Minute+time.Second, "it keeps up once it has reached its longest delay")
	}
}

func TestTheOrderTableKeepsUpWithALongPeakInFewCommits(t *testing.T) {
	_, last, _, commits := rush(20_000, time.Minute)
	require.Less(t, commits, 100)
	require.Less(t, last, time.Minute+400*time.Millisecond, "it does not rest on once the peak has ended")
}

func TestTheOrderTableGivesWayOnceForEachPeak(t *testing.T) {
	for lull, givesWayAgain := range map[time.Duration]bool{300 * time.Millisecond: false, 2 * time.Second: true} {
		p, now, l := ordersPace, time.Unix(1_000_000, 0), load{}
		writes := func(perWindow int64, lasting time.Duration) (wrote bool) {
			for end := now.Add(lasting); now.Before(end); now = now.Add(peakWindow) {
				if l.arrived += perWindow; perWindow > 0 && l.since.IsZero() {
					l.since = now
				}
				if p.wait(now, l) == 0 && !l.since.IsZero() {
					p.wrote(now, now)
					wrote, l.since = true, time.Time{}
				}
			}
			return wrote
		}
		writes(2000, 15*time.Second)
		writes(0, lull)
		require.Equal(t, givesWayAgain, !writes(2000, 5*time.Second), lull)
	}
}
