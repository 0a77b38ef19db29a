package audit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
)

// The audit keeps its own fold, so that a wrong row in the table of events cannot hide itself.
func TestTheAuditListsEveryTypeOfEvent(t *testing.T) {
	streams := map[domain.Writer]events.Stream{
		domain.OfSale: events.SaleStream("s"), domain.OfSegment: events.SegmentStream("s", 0), domain.OfLog: events.FormatStream(),
	}
	for _, row := range domain.EventTypes {
		auditor := audit.New()
		created := events.New(&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Segments: 1}}, time.Now())
		findings := auditor.Apply(events.Recorded{Event: created, Stream: events.SaleStream("s")})
		if row.Name != created.Type() {
			findings = auditor.Apply(events.Recorded{Event: events.New(row.New(), time.Now()), Stream: streams[row.Writer]})
		}
		for _, finding := range findings {
			assert.NotEqual(t, "it does not belong here", finding.GetDetail(), row.Name)
		}
	}
}
