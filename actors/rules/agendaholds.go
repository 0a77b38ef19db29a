package rules

import (
	"cmp"
	"math"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
)

const (
	// agendaTick is how finely the agenda knows a hold's end. Counting by tick needs no memory per hold.
	agendaTick = 400 * time.Millisecond
	// spareChecks is how many more checks than twice the number of segments with holds may wait, before a sweep.
	spareChecks = 1 << 14
	noCheck     = math.MaxInt64
	// maxUncounted bounds the changes that wait to be counted, at 3 MiB.
	maxUncounted = 1 << 16
)

// holdAgenda is the part of the agenda that counts each segment's open holds, by the tick at which they have all ended.
//
// A segment with holds is either late, or has a check at or before its first tick. One whose holds have gone stays
// until that check or a sweep, so that buying and paying in turn allocates nothing.
type holdAgenda struct {
	segments map[events.Stream]*segmentHolds
	checks   deadlines[*segmentHolds]
	late     map[*segmentHolds]struct{}
	// swept is how many segments the last sweep left.
	swept int
	// uncounted has the changes that are not in segments yet, and none is of a tick before uncountedFrom. With
	// thousands of segments, counting each as it comes would miss the processor's caches every time.
	uncounted     []holdChange
	uncountedFrom int64
}

type holdChange struct {
	segment events.Stream
	tickHolds
}

type segmentHolds struct {
	// ticks are in order. None has 0 holds, and one has fewer only if events are missing from the log.
	ticks []tickHolds
	// checkAt is the tick of the check that counts. Any other check of this segment is passed over.
	checkAt int64
	stream  events.Stream
}

type tickHolds struct{ tick, holds int64 }

func newHoldAgenda() holdAgenda {
	return holdAgenda{segments: map[events.Stream]*segmentHolds{}, late: map[*segmentHolds]struct{}{}, uncountedFrom: noCheck}
}

func tickOf(micros int64) int64 { return micros / agendaTick.Microseconds() }

func (a *holdAgenda) evolve(segment events.Stream, timer domain.Timer) {
	if timer.Was != 0 {
		a.note(segment, tickOf(timer.Was)+1, -1)
	}
	if timer.Is != 0 {
		a.note(segment, tickOf(timer.Is)+1, +1)
	}
}

func (a *holdAgenda) note(segment events.Stream, tick, change int64) {
	a.uncounted, a.uncountedFrom = append(a.uncounted, holdChange{segment, tickHolds{tick, change}}), min(a.uncountedFrom, tick)
	if len(a.uncounted) == maxUncounted {
		a.countAll()
	}
}

func (a *holdAgenda) countAll() {
	for _, c := range a.uncounted {
		a.count(c.segment, c.tick, c.holds)
	}
	a.uncounted, a.uncountedFrom = a.uncounted[:0], noCheck
}

func (a *holdAgenda) count(segment events.Stream, tick, change int64) {
	s := a.segments[segment]
	if s == nil {
		s = &segmentHolds{stream: segment, checkAt: noCheck}
		a.segments[segment] = s
	}
	s.add(tick, change)
	a.checkBy(s, tick)
	// Until Overdue is asked, the segments whose holds ended long ago would pile up.
	if len(a.checks) > 2*a.swept+spareChecks {
		a.sweep()
	}
}

func (a *holdAgenda) checkBy(s *segmentHolds, tick int64) {
	if tick < s.checkAt {
		s.checkAt = tick
		a.checks.push(tick, s)
	}
}

// sweep drops the segments without holds, and leaves one check for each of the others.
func (a *holdAgenda) sweep() {
	a.checks = make(deadlines[*segmentHolds], 0, a.swept)
	for _, s := range a.segments {
		if s.checkAt = noCheck; len(s.ticks) > 0 {
			a.checkBy(s, s.ticks[0].tick)
		} else {
			a.drop(s)
		}
	}
	a.swept = len(a.segments)
}

func (a *holdAgenda) forget(sale string) {
	a.countAll()
	for segment := range events.MaxSegments {
		if s := a.segments[events.SegmentStream(sale, segment)]; s != nil {
			s.ticks = nil
			a.drop(s)
		}
	}
}

func (a *holdAgenda) drop(s *segmentHolds) {
	s.checkAt = noCheck
	delete(a.segments, s.stream)
	delete(a.late, s)
}

func (a *holdAgenda) addOverdue(actors map[events.Stream]struct{}, now time.Time) {
	tick := tickOf(now.UnixMicro())
	if a.uncountedFrom <= tick {
		a.countAll()
	}
	for ; len(a.checks) > 0 && a.checks[0].at <= tick; a.checks.pop() {
		if s := a.checks[0].item; s.checkAt == a.checks[0].at {
			s.checkAt, a.late[s] = noCheck, struct{}{}
		}
	}
	for s := range a.late {
		switch first := s.firstTick(); {
		case first <= tick:
			actors[s.stream] = struct{}{}
		case len(s.ticks) == 0:
			a.drop(s)
		default:
			delete(a.late, s)
			a.checkBy(s, first)
		}
	}
}

func (a *holdAgenda) endingBy(tick int64) (segments []events.Stream) {
	a.countAll()
	var ending deadlines[*segmentHolds]
	for _, s := range a.segments {
		if first := s.firstTick(); first <= tick {
			ending.push(first, s)
		}
	}
	for ; len(ending) > 0; ending.pop() {
		segments = append(segments, ending[0].item.stream)
	}
	return segments
}

// firstTick is the earliest that has holds, or noCheck.
func (s *segmentHolds) firstTick() int64 {
	for _, t := range s.ticks {
		if t.holds > 0 {
			return t.tick
		}
	}
	return noCheck
}

// add is quickest at the two ends, where holds begin and expire.
func (s *segmentHolds) add(tick, change int64) {
	i, found := len(s.ticks), false
	switch {
	case i == 0 || s.ticks[i-1].tick < tick:
	case s.ticks[i-1].tick == tick:
		i, found = i-1, true
	default:
		i, found = slices.BinarySearchFunc(s.ticks, tick, func(t tickHolds, tick int64) int { return cmp.Compare(t.tick, tick) })
	}
	if !found {
		s.ticks = slices.Insert(s.ticks, i, tickHolds{tick: tick})
	}
	switch s.ticks[i].holds += change; {
	case s.ticks[i].holds != 0:
	case i == 0 && len(s.ticks) > 1:
		s.ticks = s.ticks[1:]
	default:
		s.ticks = slices.Delete(s.ticks, i, i+1)
	}
}
