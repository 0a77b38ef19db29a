package esdb

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
	"flashsale/internal/cache"
)

const (
	// metadataPrefix makes a stream's name into that of its metadata, where soft deletion and truncation are recorded.
	metadataPrefix = "$$"
	tombstoneType  = "$streamDeleted"
)

var (
	oldest = client.ReadStreamOptions{Direction: client.Forwards, From: client.Start{}}
	newest = client.ReadStreamOptions{Direction: client.Backwards, From: client.End{}}
)

// limits is the part of a stream's metadata that hides events.
type limits struct {
	TruncateBefore float64 `json:"$tb"`
	MaxAge         float64 `json:"$maxAge"`
	MaxCount       float64 `json:"$maxCount"`
}

// cachedStreams bounds what the store remembers about streams. A stream that is forgotten costs one more read.
const cachedStreams = 1 << 15

// wholeStreams are those that were found to have no metadata that hides events. The server appends to a truncated or
// soft-deleted stream as to any other, so all other streams are checked before each call.
type wholeStreams struct {
	streams *cache.Cache[events.Stream, finding]
	// clock rises with each doubt, which keeps a check that began before one from undoing it. All findings from before
	// valid are in doubt.
	clock, valid atomic.Uint64
}

type finding struct {
	whole bool
	at    uint64
}

func (w *wholeStreams) has(stream events.Stream) bool {
	found, _ := w.streams.Get(stream)
	return found.whole && found.at >= w.valid.Load()
}

// add takes the clock from before the stream was checked.
func (w *wholeStreams) add(stream events.Stream, began uint64) {
	w.streams.Update(stream, func(last finding, _ bool) finding {
		if last.at > began {
			return last
		}
		return finding{true, began}
	})
}

func (w *wholeStreams) remove(stream events.Stream) {
	w.streams.Update(stream, func(finding, bool) finding { return finding{false, w.clock.Add(1)} })
}

func (w *wholeStreams) removeAll() {
	for now := w.clock.Add(1); ; {
		if valid := w.valid.Load(); valid >= now || w.valid.CompareAndSwap(valid, now) {
			return
		}
	}
}

// checkWhole fails with events.ErrEventsLost if the stream has had events that a read no longer brings. If its sale
// has been purged, that is no fault of the sale's stream, and events.ErrPurged for a segment. It can miss a tombstone,
// which the server itself reports to every call.
func (s *Store) checkWhole(ctx context.Context, stream events.Stream) error {
	began := s.whole.clock.Load()
	metadata, _, err := s.readPage(ctx, metadataPrefix, stream, newest, 1)
	if err != nil {
		return err
	}
	var set limits
	if len(metadata) > 0 {
		_ = json.Unmarshal(metadata[0].Data, &set) // The server ignores what it cannot parse, too.
		first, exists, err := s.readPage(ctx, "", stream, oldest, 1)
		switch {
		case err != nil:
			return err
		case stream.Kind == events.KindSale && len(first) > 0 && isForeign(first[0]): // It is not ours to lose.
		case !exists && set.TruncateBefore > 0, exists && (len(first) == 0 || first[0].EventNumber > 0):
			if _, err := s.purgedOr(ctx, stream.Sale, s.lost(stream)); err != nil || stream.Kind == events.KindSale {
				return err
			}
			return events.ErrPurged
		}
	}
	if set == (limits{}) {
		s.whole.add(stream, began)
	} else {
		s.whole.remove(stream) // It may lose events at any time.
	}
	return nil
}

func (s *Store) lost(stream events.Stream) error {
	s.whole.remove(stream)
	return fmt.Errorf("%w: %s was deleted or truncated in EventStoreDB, or has $maxAge or $maxCount; restore it from a backup",
		events.ErrEventsLost, stream)
}
