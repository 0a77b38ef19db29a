package gateway

import (
	"slices"
	"strings"

	"flashsale/events"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// narrowStreams takes a sale's streams, and keeps only the segment that has a query's reservation or buyer, or only the
// sale's own stream if no segment writes the query's types.
func narrowStreams(streams []events.Stream, query input.FeedQuery) []events.Stream {
	segments := len(streams) - 1 // The first stream is the sale's own.
	switch id, wellFormed := domain.ParseReservationID(query.Reservation); {
	case segments > 0 && onlySalesWrite(newFeedFilter(query).types):
		return streams[:1]
	case query.Reservation == "" && query.User == "":
		return streams
	case query.Reservation == "" && segments > 0:
		return []events.Stream{events.SegmentStream(query.Sale, domain.HomeSegment(query.User, segments))}
	case wellFormed && id.Sale == query.Sale && int(id.Segment) < segments:
		return []events.Stream{events.SegmentStream(query.Sale, int(id.Segment))}
	default:
		return nil
	}
}

func onlySalesWrite(types []string) bool {
	return len(types) > 0 && !slices.ContainsFunc(types, func(name string) bool { return domain.EventTypeNamed(name).Writer != domain.OfSale })
}

// feedFilter selects the events that a query asks for. An empty field selects all.
type feedFilter struct {
	sale, reservation, user string
	types                   []string
}

func newFeedFilter(query input.FeedQuery) feedFilter {
	return feedFilter{query.Sale, query.Reservation, query.User, strings.FieldsFunc(query.Types, func(r rune) bool { return r == ',' })}
}

// reservationEvent is the payload of any event that is about one reservation.
type reservationEvent interface {
	GetReservationId() string
	GetUserId() string
}

func (f *feedFilter) selects(e *events.Recorded) bool {
	if f.sale != "" && e.Stream.Sale != f.sale || len(f.types) > 0 && !slices.Contains(f.types, e.Type()) {
		return false
	}
	if f.reservation == "" && f.user == "" {
		return true
	}
	switch payload := e.Payload.(type) {
	case reservationEvent:
		return (f.reservation == "" || payload.GetReservationId() == f.reservation) && (f.user == "" || payload.GetUserId() == f.user)
	case *pb.SalePurged:
		return true // Without it, a history that the purge cut short would look complete.
	default:
		return false
	}
}
