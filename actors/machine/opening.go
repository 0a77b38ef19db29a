package machine

import (
	"context"
	"fmt"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func readSegment(ctx context.Context, log events.StreamReader, a activation) (role, error) {
	first, opening, err := readOpening(ctx, log, a.stream.Sale)
	if err != nil {
		return nil, err
	}
	a.journal.opening = []events.Ref{{Stream: first.Stream, ID: first.ID}}
	if a.stream.Segment >= int(opening.GetSegments()) {
		return nil, fmt.Errorf("no sale in the log has %s", a.stream)
	}
	s := &segment{activation: a, segments: int(opening.GetSegments()), state: rules.NewSegment(a.stream.Sale, a.stream.Segment, opening)}
	s.short.least, s.soldOut = map[int]int64{}, map[int]soldOutCache{}
	if err = s.replay(ctx, log, s.state.Evolve); err == nil && s.journal.durable == events.NoStream && s.journal.shared {
		_, _, err = readOpening(ctx, log, a.stream.Sale) // A purge may have emptied the stream since.
	}
	s.news = s.state.Withheld()
	return s, err
}

// ReadOpeningTerms returns the terms that a sale was created with, or nil if there is no such sale. It fails with
// events.ErrPurged once that event has been removed.
func ReadOpeningTerms(ctx context.Context, log events.StreamReader, sale string) (*pb.Terms, error) {
	_, terms, err := readOpening(ctx, log, sale)
	return terms, err
}

func readOpening(ctx context.Context, log events.StreamReader, sale string) (events.Recorded, *pb.Terms, error) {
	first, _, err := events.ReadFirst(ctx, log, events.SaleStream(sale))
	if _, purged := first.Payload.(*pb.SalePurged); purged {
		return first, nil, events.ErrPurged
	}
	created, _ := first.Payload.(*pb.SaleCreated)
	return first, created.GetTerms(), err
}
