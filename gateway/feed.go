package gateway

import (
	"context"
	"errors"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

const feedChunkBytes = 32 << 10

func (s *Server) streamEvents(x *exchange) error {
	query, refusal := input.Feed(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	last, err := s.checkPosition(query.After)
	if errors.Is(err, events.ErrForeignPosition) {
		return pb.Refuse(pb.Refusal_cursor_invalid, "after is not a position of this log, which may have been copied or restored")
	}
	if err != nil {
		return err
	}
	streams, err := s.checkStreams(query)
	if errors.Is(err, events.ErrEventsLost) {
		return pb.Refuse(pb.Refusal_log_damaged, "%v", err)
	}
	if err != nil {
		return err
	}
	x.stream("application/x-ndjson", &stream{heartbeat: "\n", produce: func(ctx context.Context, send func([]byte) error) error {
		lines := feedLines{filter: newFeedFilter(query), send: send}
		var err error
		switch {
		case query.Sale != "":
			err = s.feedSale(ctx, query, streams, last, &lines)
		case query.Reservation != "": // No reservation has, or will have, an id that is not well formed.
		case query.Follow:
			err = lines.sendAll(s.log.Follow(ctx, query.After))
		default:
			err = lines.sendAll(events.ReadRange(ctx, s.log, query.After, last))
		}
		if err != nil && ctx.Err() == nil && lines.failure == nil {
			s.complain("an event feed was cut off", err)
		}
		return err
	}})
	return nil
}

// checkStreams lists the streams that a query of one sale reads, and finds out, while a status can still be sent,
// whether one has lost events.
func (s *Server) checkStreams(query input.FeedQuery) ([]events.Stream, error) {
	if query.Sale == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	streams, err := events.SaleStreams(ctx, s.log, query.Sale)
	streams = narrowStreams(streams, query)
	for i := 0; i < len(streams) && err == nil; i++ {
		_, err = s.log.Head(ctx, streams[i])
	}
	return streams, err
}

// feedSale sends a sale's events up to the log's last without reading the others', and then follows if asked to.
func (s *Server) feedSale(ctx context.Context, query input.FeedQuery, streams []events.Stream, last events.Position, lines *feedLines) error {
	purge, purged, err := events.ReadPurge(ctx, s.log, query.Sale)
	if err == nil && !purged {
		if err = lines.sendAll(events.ReadStreams(ctx, s.log, streams, query.After, last)); err == nil || errors.Is(err, events.ErrPurged) {
			// A purge since then may have taken events from under the read, and the reader must learn of it.
			purge, purged, err = events.ReadPurge(ctx, s.log, query.Sale)
		}
	}
	if err == nil && purged && purge.Position.Compare(query.After) > 0 {
		err = lines.sendAll(s.log.ReadStream(ctx, events.SaleStream(query.Sale), purge.Revision))
		if lines.reached.Compare(last) > 0 {
			last = lines.reached
		}
	}
	if err != nil || !query.Follow {
		return err
	}
	return lines.sendAll(s.log.Follow(ctx, last))
}

// checkPosition finds out, while a status can still be sent, whether the log can be read after a position.
// It returns the log's end.
func (s *Server) checkPosition(after events.Position) (events.Position, error) {
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	last, err := s.log.Last(ctx)
	if err != nil || after.IsZero() {
		return last, err
	}
	for _, err = range events.ReadRange(ctx, s.log, after, last) {
		break // The first page shows whether the log has the position.
	}
	return last, err
}

// feedLines sends events as JSON Lines, a bounded chunk at a time.
type feedLines struct {
	filter feedFilter
	send   func([]byte) error
	chunk  []byte
	// reached is the position of the last event that was read.
	reached events.Position
	// failure is the client's, as against the log's.
	failure error
}

func (f *feedLines) sendAll(pages events.Pages) error {
	for page, err := range pages {
		if err == nil {
			err = f.sendPage(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *feedLines) sendPage(page []events.Recorded) error {
	for i, e := range page {
		f.reached = e.Position
		if f.filter.selects(&e) {
			f.chunk = codec.AppendLine(f.chunk, e)
		}
		if len(f.chunk) >= feedChunkBytes || len(f.chunk) > 0 && i == len(page)-1 {
			if f.failure = f.send(f.chunk); f.failure != nil {
				return f.failure
			}
			f.chunk = f.chunk[:0]
		}
	}
	return nil
}
