package replay

import (
	"maps"
	"slices"
	"time"
)

// briefSeconds is the most seconds with purchases for which ticks are kept.
const briefSeconds = 60

// timeline counts units by the microsecond at which their period begins.
type timeline struct {
	seconds, ticks map[int64]int64
}

func newTimeline() timeline {
	return timeline{seconds: map[int64]int64{}, ticks: map[int64]int64{}}
}

func (t timeline) add(at time.Time, units int64) {
	t.seconds[at.Truncate(time.Second).UnixMicro()] += units
	if len(t.seconds) <= briefSeconds {
		t.ticks[at.Truncate(Tick).UnixMicro()] += units
	}
}

func (t timeline) periods() (perSecond, perTick []Period) {
	if len(t.seconds) > briefSeconds {
		return inOrder(t.seconds), nil
	}
	return inOrder(t.seconds), inOrder(t.ticks)
}

func inOrder(units map[int64]int64) []Period {
	periods := make([]Period, 0, len(units))
	for _, start := range slices.Sorted(maps.Keys(units)) {
		periods = append(periods, Period{Time: time.UnixMicro(start).UTC(), Units: units[start]})
	}
	return periods
}

// Rates cuts the time from the first purchase to the last into at most count equal steps,
// and gives the units a second in each.
func (r Report) Rates(count int) (rates []float64, start time.Time, step time.Duration) {
	if r.PerTick == nil {
		return ratesOf(r.PerSecond, time.Second, count)
	}
	return ratesOf(r.PerTick, Tick, count)
}

func ratesOf(periods []Period, length time.Duration, count int) (rates []float64, start time.Time, step time.Duration) {
	if len(periods) == 0 {
		return nil, time.Time{}, 0
	}
	start = periods[0].Time
	span := periods[len(periods)-1].Time.Sub(start)
	step = (span/length/time.Duration(count) + 1) * length
	rates = make([]float64, span/step+1)
	for _, period := range periods {
		rates[period.Time.Sub(start)/step] += float64(period.Units) / step.Seconds()
	}
	return rates, start, step
}
