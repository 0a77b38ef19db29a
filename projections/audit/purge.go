package audit

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func isPurge(e *events.Recorded) bool {
	_, purges := e.Payload.(*pb.SalePurged)
	return purges && e.Stream.Kind == events.KindSale
}

// withdrawFindings is for a sale of which any events may have been removed before they were read.
func (s *sale) withdrawFindings() { s.findings, s.dropped = nil, 0 }

// purge checks what the events that were read can prove. The purge's own revision shows whether the sale's stream
// was whole. Nothing shows that of a segment's, whose end may have had the release of a hold.
func (s *sale) purge(e *events.Recorded) {
	s.purged = true
	switch {
	case s.terms == nil && s.complete:
		s.blame(e, CheckStream, "the sale has not been created")
	case s.terms == nil || s.poolGap:
	case !possibly(e, func(at time.Time) bool { return s.terms.StateAt(at) == pb.Stock_ended }):
		s.blame(e, CheckPurge, "the sale was %s", s.terms.StateAt(e.Time))
	case s.complete && (s.whole.held > 0 || s.waiting > 0):
		s.blame(e, CheckPurge, "the sale had %d units held and %d entries waiting", s.whole.held, s.waiting)
	}
	if purge, _ := events.PurgeOf(e); s.terms != nil && purge.Segments != len(s.adopted) {
		s.blame(e, CheckPurge, "it states %d segments, and the sale has %d", purge.Segments, len(s.adopted))
	}
}
