package machine

import (
	"context"
	"fmt"

	"flashsale/actors/lists"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Openings is what a node remembers of sales, or the zero Opening. The log may have lost or purged them since.
type Openings func(sale string) lists.Opening

// readSegment reads the segment before its sale, since a purge that has emptied the one has already marked the other.
//
// If remembered is set, an empty segment starts from what that has, and the sale is not read. The first append needs
// the same event, so it settles whether that was right. A segment with events may belong to a sale that has been
// created anew, which nothing else would show.
func readSegment(ctx context.Context, log events.StreamReader, a activation, list *lists.Copy, remembered Openings) (role, error) {
	s := &segment{activation: a, listCopy: list}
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
		if adopted, adopts := e.Payload.(*pb.TermsAdopted); adopts && s.state.LacksList(adopted) {
			read, err := s.listCopy.Read(ctx, log, s.stream.Sale, true)
			if err != nil {
				return err
			}
			if s.offer(read); s.state.LacksList(adopted) {
				return fmt.Errorf("the sale has no version %d of its list", adopted.GetListVersion()) // The log went back under the read.
			}
		}
		return s.state.Evolve(e)
	})
	if err == nil && remembered != nil && s.journal.durable == events.NoStream {
		if opening := remembered(a.stream.Sale); a.stream.Segment < opening.Segments() {
			s.open(opening)
		}
	}
	if err == nil && s.state == nil {
		err = s.readOpening(ctx, log)
	}
	if err != nil {
		return nil, err
	}
	s.state.Rank() // At full speed, since nothing is answered before the load ends.
	if last := s.state.LastQueuedAt(); last != 0 {
		s.listCopy.Clock.Next(last) // The clock may have stepped back since.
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
	read, err := s.listCopy.Read(ctx, log, s.stream.Sale, false)
	if err != nil {
		return err
	}
	if s.stream.Segment >= read.Opening.Segments() {
		return fmt.Errorf("no sale in the log has %s", s.stream)
	}
	s.open(read.Opening)
	return nil
}

func (s *segment) open(opening lists.Opening) {
	s.journal.opening = []events.Ref{opening.Last}
	s.segments, s.state = opening.Segments(), opening.List.NewSegment(s.stream.Sale, s.stream.Segment)
}
