package gateway

import (
	"context"
	"errors"

	"flashsale/events"
	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

const feedChunkBytes = 32 << 10

var errPositionKnown = errors.New("the log has the position")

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
	x.stream("application/x-ndjson", &stream{heartbeat: "\n", produce: func(ctx context.Context, send func([]byte) error) error {
		lines := feedLines{sale: query.Sale, send: send}
		err := withoutPanic(func() error {
			after := query.After
			if query.Sale != "" && after.IsZero() {
				if merged, err := s.mergeSale(ctx, query.Sale, last, lines.visit); err != nil {
					return err
				} else if merged {
					after = last
				}
			}
			if query.Follow {
				return s.log.Follow(ctx, after, lines.visit)
			}
			return events.ReadRange(ctx, s.log, after, last, lines.visit)
		})
		if err != nil && ctx.Err() == nil && lines.failure == nil {
			s.complain("an event feed was cut off", err)
		}
		return err
	}})
	return nil
}

// merging bounds the feeds that read a sale's own streams, since each holds a page of every one.
var merging = make(chan struct{}, 4)

// mergeSale visits a sale's events without reading the others', unless too many feeds are doing so already.
func (s *Server) mergeSale(ctx context.Context, saleID string, through events.Position, visit events.Visitor) (merged bool, err error) {
	select {
	case merging <- struct{}{}:
		defer func() { <-merging }()
		return true, events.ReadSale(ctx, s.log, saleID, through, visit)
	default:
		return false, nil
	}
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
	err = events.ReadRange(ctx, s.log, after, last, func([]events.Recorded) error { return errPositionKnown })
	if errors.Is(err, errPositionKnown) {
		return last, nil
	}
	return last, err
}

// feedLines sends events as JSON Lines, a bounded chunk at a time.
type feedLines struct {
	sale  string
	send  func([]byte) error
	chunk []byte
	// failure is the client's, as against the log's.
	failure error
}

func (f *feedLines) visit(page []events.Recorded) error {
	for i, e := range page {
		if f.sale == "" || e.Stream.Sale == f.sale {
			f.chunk = events.AppendLine(f.chunk, e)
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
