package audit

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// withhold follows which of a segment's free units are for the line, given what an event has just added to them.
func (s *sale) withhold(e *events.Recorded, a *account, added int64) {
	g, terms := &a.segments[e.Stream.Segment], s.adopted[e.Stream.Segment]
	_, received := e.Payload.(*pb.StockReceived)
	_, returned := e.Payload.(*pb.StockReturned)
	reserved, _ := e.Payload.(*pb.StockReserved)
	switch {
	case received:
	case added >= 0 || returned || reserved.GetSource() == pb.Source_line:
		g.withheld = max(0, g.withheld+added)
	case g.free >= 0 && g.free < g.withheld:
		s.blameIn(a, e, CheckLine, "it takes %d units that the segment had to return for the line", g.withheld-g.free)
		g.withheld = g.free
	case awaitsDraw(terms) && !possibly(e, func(at time.Time) bool { return !hasStarted(terms, at) || terms.StateAt(at) == pb.Stock_ended }):
		s.blameIn(a, e, CheckLine, "it takes units after starts_at, and before the draw")
	case len(terms.GetSeed()) > 0 && !s.segmentLines[e.Stream.Segment].grantedSinceDraw:
		s.blameIn(a, e, CheckLine, "it takes units, and the pool has granted the segment none since the draw")
	}
}

// withholdAll is for a segment that adopts the seed.
func (s *sale) withholdAll(segment int) {
	for item := range max(1, len(s.items)) {
		g := &s.accountOf(item).segments[segment]
		g.withheld = max(0, g.free)
	}
}

// accountOf takes a sale without items for its only item.
func (s *sale) accountOf(item int) *account {
	if len(s.items) == 0 {
		return &s.whole
	}
	return &s.items[item]
}
