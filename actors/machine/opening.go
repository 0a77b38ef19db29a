package machine

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Opening is a sale's first event, which its segments start from. Without Terms there is no such sale.
type Opening struct {
	ID    uuid.UUID
	Terms *pb.Terms
}

// OpeningOf takes a sale's first event. It fails with events.ErrPurged if a purge has removed those before it.
func OpeningOf(first *events.Recorded) (Opening, error) {
	if _, purged := first.Payload.(*pb.SalePurged); purged {
		return Opening{}, events.ErrPurged
	}
	created, _ := first.Payload.(*pb.SaleCreated)
	return Opening{ID: first.ID, Terms: created.GetTerms()}, nil
}

// Openings is what a node remembers of sales, or the zero Opening. The log may have lost or purged them since.
type Openings func(sale string) Opening

// readSegment reads the segment before its sale, since a purge that has emptied the one has already marked the other.
//
// If remembered is set, an empty segment starts from what that has, and the sale is not read. The first append needs
// the same event, so it settles whether that was right. A segment with events may belong to a sale that has been
// created anew, which nothing else would show.
func readSegment(ctx context.Context, log events.StreamReader, a activation, remembered Openings) (role, error) {
	s := &segment{activation: a}
	s.short.least, s.soldOut = map[int]int64{}, map[int]soldOutCache{}
	var stored events.Pages
	if remembered != nil {
		stored = events.Load(ctx, log, a.stream)
	} else {
		stored = log.ReadStream(ctx, a.stream, 0)
	}
	err := s.replay(s.expecting(stored), func(e events.Event) error {
		if s.state == nil {
			if err := s.readOpening(ctx, log); err != nil {
				return err
			}
		}
		return s.state.Evolve(e)
	})
	if err == nil && remembered != nil && s.journal.durable == events.NoStream {
		if opening := remembered(a.stream.Sale); a.stream.Segment < int(opening.Terms.GetSegments()) {
			s.open(opening)
		}
	}
	if err == nil && s.state == nil {
		err = s.readOpening(ctx, log)
	}
	if err != nil {
		return nil, err
	}
	s.evolve, s.news = s.state.Evolve, s.state.Withheld()
	return s, nil
}

// expecting shows the state each page before the page is replayed.
func (s *segment) expecting(stored events.Pages) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for page, err := range stored {
			if s.state != nil {
				s.state.ExpectEvents(page)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

func (s *segment) readOpening(ctx context.Context, log events.StreamReader) error {
	first, _, err := events.ReadFirst(ctx, log, events.SaleStream(s.stream.Sale))
	if err != nil {
		return err
	}
	opening, err := OpeningOf(&first)
	if err != nil {
		return err
	}
	if s.stream.Segment >= int(opening.Terms.GetSegments()) {
		return fmt.Errorf("no sale in the log has %s", s.stream)
	}
	s.open(opening)
	return nil
}

func (s *segment) open(opening Opening) {
	s.journal.opening = []events.Ref{{Stream: events.SaleStream(s.stream.Sale), ID: opening.ID}}
	s.segments, s.state = int(opening.Terms.GetSegments()), rules.NewSegment(s.stream.Sale, s.stream.Segment, opening.Terms)
}
