package esdb

import (
	"context"
	"errors"
	"iter"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// firstPageSize spares a reader that wants only the start of a stream the rest.
const firstPageSize = 256

func forwardsFrom(revision events.Revision) client.ReadStreamOptions {
	return client.ReadStreamOptions{Direction: client.Forwards, From: client.Revision(uint64(revision))}
}

// Head implements events.Store.
func (s *Store) Head(ctx context.Context, stream events.Stream) (events.Ref, error) {
	none := events.Ref{Stream: stream, Revision: events.NoStream}
	if stream.Kind == events.KindFormat {
		f, err := s.readFormat(ctx)
		if err != nil || len(f.own) == 0 {
			return none, err
		}
		last := f.own[len(f.own)-1]
		return events.Ref{Stream: stream, Revision: last.Revision, ID: last.ID}, nil
	}
	end, err := s.readEnd(ctx, stream)
	if err == nil && end.foreign != nil {
		if end.last == nil && stream.Kind == events.KindSale {
			return none, nil
		}
		_, err = s.purgedOr(ctx, stream.Sale, intrusion(end.foreign))
	}
	if err == nil && (end.last == nil || !s.whole.has(stream)) {
		err = s.checkWhole(ctx, stream)
	}
	if errors.Is(err, events.ErrPurged) {
		return none, nil
	}
	if err != nil || end.last == nil {
		return none, err
	}
	return events.Ref{Stream: stream, Revision: events.Revision(end.last.EventNumber), ID: end.last.EventID}, nil
}

// ReadStream holds no connection while the loop's body runs. Consecutive events from the first on show that none is
// hidden, so only other reads cost one of the stream's metadata.
func (s *Store) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		var err error
		if from > 0 {
			err = s.checkWhole(ctx, stream)
		}
		begun := false
		if err == nil {
			begun, err = s.readPages(ctx, stream, max(from, 0), yield)
			if err == nil && !begun && from <= 0 && stream.Kind != events.KindFormat {
				err = s.checkWhole(ctx, stream)
			}
		}
		if err != nil && (begun || !errors.Is(err, events.ErrPurged)) {
			yield(nil, err)
		}
	}
}

// LoadStream implements events.Loader. The check that it leaves out comes with the first append, or with Head.
func (s *Store) LoadStream(ctx context.Context, stream events.Stream) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		if _, err := s.readPages(ctx, stream, 0, yield); err != nil {
			yield(nil, err)
		}
	}
}

// readPages reports whether there was any. It yields no error, and returns none once yield has said to stop.
func (s *Store) readPages(ctx context.Context, stream events.Stream, next events.Revision, yield func([]events.Recorded, error) bool) (begun bool, err error) {
	var page []events.Recorded
	for limit := firstPageSize; ; limit, begun = pageSize, true {
		page, err = s.readEvents(ctx, page[:0], stream, next, limit)
		if err == nil && len(page) == 0 && begun {
			err = s.checkWhole(ctx, stream) // A deletion between two pages looks like the end.
		}
		if err != nil || len(page) == 0 {
			return begun, err
		}
		if !yield(page, nil) || len(page) < limit {
			return true, nil
		}
		next = page[len(page)-1].Revision + 1
	}
}

// ReadPage implements events.Store.
func (s *Store) ReadPage(ctx context.Context, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	page, err := s.readEvents(ctx, nil, stream, from, min(limit, pageSize))
	if err == nil && len(page) == 0 {
		err = s.checkWhole(ctx, stream)
	}
	return page, err
}

// readEvents appends consecutive events to an empty page. Those of a purged sale's own stream may begin at the purge.
func (s *Store) readEvents(ctx context.Context, page []events.Recorded, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	if stream.Kind == events.KindFormat {
		f, err := s.readFormat(ctx)
		if err != nil {
			return nil, err
		}
		later := f.from(from)
		return append(page, later[:min(limit, len(later))]...), nil
	}
	stored, _, err := s.readPage(ctx, "", stream, forwardsFrom(from), uint64(limit))
	for i, one := range stored {
		if isBlank(one) {
			return s.passGap(ctx, stream, from, limit)
		}
		e, err := decode(one)
		switch {
		case errors.Is(err, errForeign):
			return page, s.endAtForeign(ctx, stream, one)
		case events.Revision(one.EventNumber) != from+events.Revision(i):
			return s.passGap(ctx, stream, from, limit)
		case err != nil:
			return nil, err
		}
		page = append(page, e)
	}
	return page, err
}

// passGap goes on at the purge, if that is why a sale's stream lacks events.
func (s *Store) passGap(ctx context.Context, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	switch purge, err := s.purgedOr(ctx, stream.Sale, s.lost(stream)); {
	case err != nil:
		return nil, err
	case stream.Kind == events.KindSegment:
		return nil, events.ErrPurged
	case purge.Revision <= from:
		return nil, s.lost(stream)
	default:
		return s.readEvents(ctx, nil, stream, purge.Revision, limit)
	}
}

// endAtForeign is nil if a read may simply end at a foreign event: in another application's stream, or after a purge.
func (s *Store) endAtForeign(ctx context.Context, stream events.Stream, stored *client.RecordedEvent) error {
	if stream.Kind == events.KindSale {
		if stored.EventNumber == 0 {
			return nil
		}
		if first, err := s.foreignStart(ctx, stream); err != nil || first != nil {
			return err
		}
	}
	if _, err := s.purgedOr(ctx, stream.Sale, intrusion(stored)); err != nil || stream.Kind == events.KindSale {
		return err
	}
	return events.ErrPurged
}

// readPage reads a stream, or with metadataPrefix its metadata. A soft-deleted stream does not exist; one whose
// events are all hidden does.
func (s *Store) readPage(
	ctx context.Context, prefix string, stream events.Stream, options client.ReadStreamOptions, count uint64,
) (page []*client.RecordedEvent, exists bool, err error) {
	page, err = s.read(ctx, prefix+stream.String(), options, count)
	if err == nil || noSuchStream(err) {
		return page, err == nil, nil
	}
	return nil, false, s.failedOn(stream, err)
}

func (s *Store) read(ctx context.Context, name string, options client.ReadStreamOptions, count uint64) ([]*client.RecordedEvent, error) {
	page, err := call(ctx, s.pool, func(ctx context.Context, c *client.Client) ([]*client.RecordedEvent, error) {
		return collect(c.ReadStream(ctx, name, options, count))
	})
	return page, toRead.explain(name, err)
}

// readBackwards reads a stream from its end, in pages that begin with one event and grow. Its error is the client's.
func (s *Store) readBackwards(ctx context.Context, name string) iter.Seq2[[]*client.RecordedEvent, error] {
	return func(yield func([]*client.RecordedEvent, error) bool) {
		for options, count := newest, 1; ; count = min(8*count, pageSize) {
			page, err := s.read(ctx, name, options, uint64(count))
			if noSuchStream(err) || !yield(page, err) || len(page) < count || page[count-1].EventNumber == 0 {
				return
			}
			options.From = client.Revision(page[count-1].EventNumber - 1)
		}
	}
}

// failedOn explains the client's error for a read of one of the log's streams.
func (s *Store) failedOn(stream events.Stream, err error) error {
	if hasCode(err, client.ErrorCodeStreamDeleted) {
		return s.lost(stream)
	}
	return s.failed("read from", err)
}
