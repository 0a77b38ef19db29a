package esdb

import (
	"context"
	"errors"
	"fmt"
	"sync"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// salesPerStep are removed side by side, since the server has no transaction that could take several.
const salesPerStep = 16

// RemoveSales implements events.Store. The events stay in $all until a scavenge.
func (s *Store) RemoveSales(ctx context.Context, purges ...events.Purge) (done []events.Purge, err error) {
	purges = purges[:min(len(purges), salesPerStep)]
	finished, failures := make([]bool, len(purges)), make([]error, len(purges))
	var steps sync.WaitGroup
	for i, purge := range purges {
		steps.Go(func() { finished[i], failures[i] = s.removeSome(ctx, purge) })
	}
	steps.Wait()
	for i, purge := range purges {
		if i == 0 && failures[i] != nil {
			return nil, failures[i]
		}
		if finished[i] {
			done = append(done, purge)
		}
	}
	return done, nil
}

// removeSome notes the positions of one page of a sale's events, and truncates the streams that have all theirs noted.
func (s *Store) removeSome(ctx context.Context, purge events.Purge) (done bool, err error) {
	if err := events.CheckPurge(ctx, s, purge); err != nil {
		return false, err
	}
	notes, err := s.openNotes(ctx, purge)
	if err != nil {
		return false, err
	}
	streams := purge.Streams()
	for index, from := notes.Index, notes.Next; index < len(streams); index, from = index+1, 0 {
		page, err := s.toRemove(ctx, purge, streams[index], from)
		if err != nil {
			return false, err
		}
		if len(page) > 0 {
			return false, s.note(ctx, purge, notes, index, page)
		}
		if err := s.truncate(ctx, purge, streams[index]); err != nil {
			return false, err
		}
	}
	for _, segment := range streams[1:] {
		if head, err := s.Head(ctx, segment); err != nil {
			return false, err
		} else if head.Revision != events.NoStream {
			return false, events.ErrConflict // It was empty when its turn came.
		}
	}
	return true, nil
}

// toRemove is the next page of a stream's events that the purge removes.
func (s *Store) toRemove(ctx context.Context, purge events.Purge, stream events.Stream, from events.Revision) ([]*client.RecordedEvent, error) {
	page, _, err := s.readPage(ctx, "", stream, forwardsFrom(from), pageSize)
	for i, stored := range page {
		switch after := positionOf(stored).Compare(purge.Position) >= 0; {
		case stream.Kind == events.KindSale && after, stream.Kind == events.KindSegment && !inLog(stored):
			return page[:i], nil
		case after:
			return nil, events.ErrConflict
		}
	}
	return page, err
}

// truncate hides all of a sale's stream before the purge, and all of a segment's before a blank or foreign event.
func (s *Store) truncate(ctx context.Context, purge events.Purge, stream events.Stream) error {
	first, _, err := s.readPage(ctx, "", stream, oldest, 1)
	if len(first) == 0 {
		return err
	}
	keep := purge.Revision
	if stream.Kind == events.KindSegment {
		if keep, err = s.endSegment(ctx, purge, stream); err != nil {
			return err
		}
	}
	if events.Revision(first[0].EventNumber) >= keep {
		return nil
	}
	defer s.whole.remove(stream)
	return s.setMetadata(ctx, stream.String(), "$tb", int64(keep))
}

// endSegment returns the revision after the segment's last event of the log, and first writes a blank there if it is free.
func (s *Store) endSegment(ctx context.Context, purge events.Purge, segment events.Stream) (events.Revision, error) {
	for {
		end, err := s.readEnd(ctx, segment)
		switch {
		case err != nil || end.last == nil:
			return events.NoStream, err
		case positionOf(end.last).Compare(purge.Position) > 0:
			return events.NoStream, events.ErrConflict
		case end.followed:
			return events.Revision(end.last.EventNumber) + 1, nil
		}
		revision, err := s.appendOwn(ctx, segment.String(), client.Revision(end.last.EventNumber), blank(segment))
		if !errors.Is(err, events.ErrConflict) {
			return revision, err
		}
	}
}

// purgedOr returns a sale's purge, which explains any fault of its streams, or else the fault.
func (s *Store) purgedOr(ctx context.Context, sale string, fault error) (events.Purge, error) {
	if sale == "" {
		return events.Purge{}, fault
	}
	end, err := s.readEnd(ctx, events.SaleStream(sale))
	if err != nil && !errors.Is(err, events.ErrEventsLost) {
		return events.Purge{}, err
	}
	if end.last != nil {
		if e, err := decode(end.last); err == nil {
			if purge, purged := events.PurgeOf(&e); purged {
				return purge, nil
			}
		}
	}
	return events.Purge{}, fault
}

// ImportPurge implements events.Store. Blank events take the revisions that the stream lacks.
func (s *Store) ImportPurge(ctx context.Context, after events.Position, e events.Recorded) (events.Position, error) {
	const blanksPerAppend = events.MaxAppendBytes / 256 // A blank has up to about 100 bytes, most of them its mark.
	last, _, err := s.readPage(ctx, "", e.Stream, newest, 1)
	if err != nil {
		return after, err
	}
	head := events.NoStream
	if len(last) > 0 {
		if isForeign(last[0]) {
			return after, intrusion(last[0])
		}
		head = events.Revision(last[0].EventNumber)
	}
	purged, err := encode(e.Stream, []events.Event{e.Event})
	if err != nil {
		return after, err
	}
	if head >= e.Revision {
		return after, events.ErrConflict
	}
	for head < e.Revision {
		var batch []client.EventData
		for range min(e.Revision-1-head, blanksPerAppend) {
			batch = append(batch, blank(e.Stream))
		}
		if head+events.Revision(len(batch)) == e.Revision-1 {
			batch = append(batch, purged...)
		}
		if _, err := s.send(ctx, e.Stream.String(), expecting(head), batch...); err != nil {
			return after, fmt.Errorf("import a purge: %w", err)
		}
		head += events.Revision(len(batch))
	}
	return s.Last(ctx)
}
