package rules

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// agendaVersion must change with whatever makes the agenda of the same log differ.
const agendaVersion = 2

// Checkpoint is the agenda as it stands, given the position of its last event. It also forgets the sales that have
// finished by now.
func (a *Agenda) Checkpoint(at events.Position, now time.Time) *pb.AgendaCheckpoint {
	a.waiting.forgetFinished(now)
	c := &pb.AgendaCheckpoint{Version: agendaVersion, Position: at.String(), Holds: a.holds.checkpoint()}
	for sale, p := range a.pushes {
		c.Pushes = append(c.Pushes, &pb.AgendaCheckpoint_Push{Sale: sale, Version: p.version, Awaited: p.awaited, DeadlineUs: p.deadline.UnixMicro()})
	}
	c.AdjustmentsDueUs = map[string]int64{}
	for sale, deadline := range a.adjustments {
		c.AdjustmentsDueUs[sale] = deadline.UnixMicro()
	}
	for _, s := range a.waiting.sales {
		c.Lines = append(c.Lines, s.checkpoint())
	}
	for sale, p := range a.purges {
		c.Purges = append(c.Purges,
			&pb.AgendaCheckpoint_Purge{Sale: sale, Revision: int64(p.Revision), Position: p.Position.String(), Segments: int32(p.Segments)})
	}
	return c
}

// checkpoint allocates each kind of part once, for all segments.
func (a *holdAgenda) checkpoint() []*pb.AgendaCheckpoint_Holds {
	a.countAll()
	a.sweep()
	ticks := 0
	for _, s := range a.segments {
		ticks += len(s.ticks)
	}
	all := make([]*pb.AgendaCheckpoint_Holds, 0, len(a.segments))
	messages, gaps, counts := make([]pb.AgendaCheckpoint_Holds, len(a.segments)), make([]int64, ticks), make([]int64, ticks)
	for _, s := range a.segments {
		holds, n, before := &messages[len(all)], len(s.ticks), int64(0)
		holds.Sale, holds.Segment = s.stream.Sale, int32(s.stream.Segment)
		holds.TickGaps, holds.Counts, gaps, counts = gaps[:n:n], counts[:n:n], gaps[n:], counts[n:]
		for i, t := range s.ticks {
			holds.TickGaps[i], holds.Counts[i], before = t.tick-before, t.holds, t.tick
		}
		all = append(all, holds)
	}
	return all
}

func (s *saleWaitingLists) checkpoint() *pb.AgendaCheckpoint_Lines {
	c := &pb.AgendaCheckpoint_Lines{Sale: s.id, Terms: s.terms, Remaining: maps.Clone(s.remaining), BySegment: map[int32]int64{}}
	maps.DeleteFunc(c.Remaining, func(_ string, units int64) bool { return units == 0 })
	if s.countedFrom != nil {
		c.CountedFrom = s.countedFrom.String()
	}
	for item, waiting := range s.waiting {
		for quantity, entries := range waiting.all {
			c.Waiting = append(c.Waiting, &pb.AgendaCheckpoint_Entries{Item: item, Quantity: quantity, Count: entries})
		}
	}
	c.Windows, c.StagedWindows = slices.Collect(maps.Values(s.windows.byID)), slices.Clone(s.windows.staged)
	for segment, entries := range s.bySegment {
		if entries != 0 {
			c.BySegment[int32(segment)] = entries
		}
	}
	return c
}

// RestoreAgenda is the inverse of Checkpoint.
func RestoreAgenda(c *pb.AgendaCheckpoint) (a *Agenda, at events.Position, err error) {
	if c.GetVersion() != agendaVersion {
		return nil, at, fmt.Errorf("it is of version %d, and this release writes %d", c.GetVersion(), agendaVersion)
	}
	a = NewAgenda()
	for _, holds := range c.GetHolds() {
		segment, tick := events.SegmentStream(holds.GetSale(), int(holds.GetSegment())), int64(0)
		for i := range min(len(holds.GetTickGaps()), len(holds.GetCounts())) {
			tick += holds.GetTickGaps()[i]
			a.holds.count(segment, tick, holds.GetCounts()[i])
		}
	}
	for _, p := range c.GetPushes() {
		a.pushes[p.GetSale()] = &push{version: p.GetVersion(), awaited: p.GetAwaited(), deadline: time.UnixMicro(p.GetDeadlineUs())}
	}
	for sale, deadline := range c.GetAdjustmentsDueUs() {
		a.adjustments[sale] = time.UnixMicro(deadline)
	}
	for _, lists := range c.GetLines() {
		s, err := restoreWaitingLists(lists)
		if err != nil {
			return nil, at, err
		}
		a.waiting.sales[s.id], a.waiting.watched[s.id] = s, s
	}
	for _, p := range c.GetPurges() {
		if at, err = events.ParsePosition(p.GetPosition()); err != nil {
			return nil, at, err
		}
		a.purges[p.GetSale()] = events.Purge{Sale: p.GetSale(), Segments: int(p.GetSegments()), Revision: events.Revision(p.GetRevision()), Position: at}
	}
	at, err = events.ParsePosition(c.GetPosition())
	return a, at, err
}

func restoreWaitingLists(c *pb.AgendaCheckpoint_Lines) (*saleWaitingLists, error) {
	s := newSaleWaitingLists(c.GetSale())
	s.terms = c.GetTerms()
	s.windows.note(c.GetWindows(), true)
	s.windows.staged = slices.Clone(c.GetStagedWindows())
	maps.Copy(s.remaining, c.GetRemaining())
	if c.GetCountedFrom() != "" {
		from, err := events.ParsePosition(c.GetCountedFrom())
		if err != nil {
			return nil, err
		}
		s.countedFrom = &from
	}
	for _, same := range c.GetWaiting() {
		s.addEntries(same.GetItem(), same.GetQuantity(), same.GetCount())
	}
	for segment, entries := range c.GetBySegment() {
		s.bySegment[int(segment)] = entries
	}
	return s, nil
}
