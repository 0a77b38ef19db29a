package rules

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// serveGrace is how long a sale has to serve an entry that fits, unprompted.
	serveGrace = 300 * time.Millisecond
	// blindPause is between the pokes of a sale that has entries, and whose free units the agenda does not know.
	blindPause = time.Second
)

// waitingListAgenda is the part of the agenda that sees free units beside waiting entries, draws that are due, and
// waiting lists that must close.
type waitingListAgenda struct {
	// sales has those with a waiting list, until they have ended and it is empty.
	sales map[string]*saleWaitingLists
	// watched has those with a draw to come or with entries.
	watched map[string]*saleWaitingLists
}

type saleWaitingLists struct {
	// terms is nil if the sale was forgotten just before a segment with a slower clock logged an entry.
	terms *pb.Terms
	// remaining is by item id, which is empty in a sale without items. It is nil unless the agenda has followed the
	// sale from its creation: to count every sale that may be given a waiting list later would keep them all.
	remaining map[string]int64
	waiting   map[string]*quantities
	bySegment map[int]int64
	// fitsSince is when an entry was first seen to fit, since one was last served.
	fitsSince time.Time
}

func newSaleWaitingLists() *saleWaitingLists {
	return &saleWaitingLists{waiting: map[string]*quantities{}, bySegment: map[int]int64{}}
}

func (a *waitingListAgenda) evolve(e *events.Recorded, effect *domain.Effect) {
	id, entries := e.Stream.Sale, effect.Entries()
	newTerms := effect.Terms.GetHasLine() && e.Stream.Kind == events.KindSale
	s := a.sales[id]
	if s == nil {
		if !newTerms && entries <= 0 {
			return
		}
		s = newSaleWaitingLists()
		a.sales[id] = s
		if _, creates := e.Payload.(*pb.SaleCreated); creates {
			s.remaining = map[string]int64{}
		}
	}
	s.count(effect)
	if newTerms {
		s.terms, a.watched[id] = waitingListTerms(effect.Terms), s
	}
	if entries == 0 {
		return
	}
	var item string
	if len(effect.Lines) > 0 {
		item = effect.Lines[0].GetItem()
	}
	if s.waiting[item] == nil {
		a.watched[id] = s
	}
	s.addEntries(item, effect.Units, entries)
	if s.bySegment[e.Stream.Segment] += entries; effect.Each.Free < 0 {
		s.fitsSince = time.Time{}
	}
}

// waitingListTerms is the terms that say when a waiting list is served.
func waitingListTerms(t *pb.Terms) *pb.Terms {
	return &pb.Terms{
		StartsAt: t.GetStartsAt(), EndsAt: t.GetEndsAt(), EarlyStartsAt: t.GetEarlyStartsAt(), Paused: t.GetPaused(), Ended: t.GetEnded(),
		HasLine: t.GetHasLine(), HasDraw: t.GetHasDraw(), Seed: t.GetSeed(),
	}
}

func (s *saleWaitingLists) addEntries(item string, quantity, entries int64) {
	if s.waiting[item] == nil {
		s.waiting[item] = new(quantities)
	}
	if s.waiting[item].add(quantity, entries); len(*s.waiting[item]) == 0 {
		delete(s.waiting, item)
	}
}

func (s *saleWaitingLists) count(effect *domain.Effect) {
	each := int64(effect.Each.Total - effect.Each.Held - effect.Each.Sold)
	if each == 0 || s.remaining == nil {
		return
	}
	if len(effect.Lines) == 0 {
		s.remaining[""] += each * effect.Units
	}
	for _, line := range effect.Lines {
		s.remaining[line.GetItem()] += each * line.GetQuantity()
	}
}

func (s *saleWaitingLists) anyMayFit() bool {
	for item, waiting := range s.waiting {
		if s.remaining == nil || waiting.above(0) <= s.remaining[item] {
			return true
		}
	}
	return false
}

func (a *waitingListAgenda) forget(id string) {
	delete(a.sales, id)
	delete(a.watched, id)
}

// forgetFinished drops the sales that have ended and have no entries.
func (a *waitingListAgenda) forgetFinished(now time.Time) {
	for id, s := range a.sales {
		if len(s.waiting) == 0 && (s.terms == nil || domain.StateAt(s.terms, now) == pb.Stock_ended) {
			a.forget(id)
		}
	}
}

func (a *waitingListAgenda) addOverdue(actors map[events.Stream]struct{}, now time.Time) {
	for id, s := range a.watched {
		ended, fits := domain.StateAt(s.terms, now) == pb.Stock_ended, (s.terms == nil || domain.ServesWaitingListAt(s.terms, now)) && s.anyMayFit()
		if !fits {
			s.fitsSince = time.Time{}
		} else if s.fitsSince.IsZero() {
			s.fitsSince = now
		}
		switch {
		case drawIsDue(s.terms, now), fits && now.Sub(s.fitsSince) >= serveGrace:
			actors[events.SaleStream(id)] = struct{}{} // Its poke reaches the segments too.
			if s.remaining == nil {
				s.fitsSince = now.Add(blindPause - serveGrace)
			}
		case len(s.waiting) == 0 && (ended || !domain.AwaitsDraw(s.terms)):
			delete(a.watched, id)
		case ended:
			for segment, entries := range s.bySegment {
				if entries > 0 {
					actors[events.SegmentStream(id, segment)] = struct{}{}
				}
			}
		}
	}
}
