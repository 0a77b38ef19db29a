package rules

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// serveGrace is how long a sale has to serve an entry that fits, unprompted.
const serveGrace = 300 * time.Millisecond

// lineAgenda is the part of the agenda that sees free units beside waiting entries, draws that are due, and lines
// that must close.
type lineAgenda struct {
	// sales has them all, since any may be given a line later.
	sales map[string]*saleLines
	// watched has those with a draw to come or with entries.
	watched map[string]*saleLines
}

type saleLines struct {
	// remaining is by item id. In a sale without items it is nil, and plain has the count.
	remaining map[string]int64
	plain     int64
	// The rest is set once the sale has a line.
	terms     *pb.Terms
	waiting   map[string]*quantities
	bySegment map[int]int64
	// fitsSince is when an entry was first seen to fit, since one was last served.
	fitsSince time.Time
}

func (a *lineAgenda) evolve(e *events.Recorded, effect *domain.Effect) {
	s := a.sales[e.Stream.Sale]
	if s == nil {
		s = new(saleLines)
		a.sales[e.Stream.Sale] = s
	}
	s.count(effect)
	if effect.Terms.GetHasLine() && e.Stream.Kind == events.KindSale {
		if s.terms == nil {
			s.waiting, s.bySegment = map[string]*quantities{}, map[int]int64{}
		}
		s.terms, a.watched[e.Stream.Sale] = effect.Terms, s
	}
	entries := effect.Entries()
	if entries == 0 || s.terms == nil {
		return
	}
	var item string
	if len(effect.Lines) > 0 {
		item = effect.Lines[0].GetItem()
	}
	if s.waiting[item] == nil {
		s.waiting[item], a.watched[e.Stream.Sale] = new(quantities), s
	}
	if s.waiting[item].add(effect.Units, entries); len(*s.waiting[item]) == 0 {
		delete(s.waiting, item)
	}
	if s.bySegment[e.Stream.Segment] += entries; effect.Each.Free < 0 {
		s.fitsSince = time.Time{}
	}
}

func (s *saleLines) count(effect *domain.Effect) {
	each := int64(effect.Each.Total - effect.Each.Held - effect.Each.Sold)
	if each == 0 {
		return
	}
	s.plain += each * effect.Units
	if s.remaining == nil && len(effect.Lines) > 0 {
		s.remaining = map[string]int64{}
	}
	for _, line := range effect.Lines {
		s.remaining[line.GetItem()] += each * line.GetQuantity()
	}
}

func (s *saleLines) anyFits() bool {
	for item, waiting := range s.waiting {
		if least := waiting.above(0); least <= s.remaining[item] || item == "" && least <= s.plain {
			return true
		}
	}
	return false
}

func (a *lineAgenda) addOverdue(actors map[events.Stream]struct{}, now time.Time) {
	for id, s := range a.watched {
		ended, fits := s.terms.StateAt(now) == pb.Stock_ended, s.terms.ServesLineAt(now) && s.anyFits()
		if !fits {
			s.fitsSince = time.Time{}
		} else if s.fitsSince.IsZero() {
			s.fitsSince = now
		}
		switch {
		case drawIsDue(s.terms, now), fits && now.Sub(s.fitsSince) >= serveGrace:
			actors[events.SaleStream(id)] = struct{}{}
		case len(s.waiting) == 0 && (ended || !s.terms.AwaitsDraw()):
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
