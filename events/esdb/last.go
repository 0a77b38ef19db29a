package esdb

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// searched is what Last found: when $all ended at From, the log ended at Last. From is zero if that may not last.
type searched struct {
	From events.Position `json:"from"`
	Last events.Position `json:"last"`
	// noted is the commit position up to which a search that starts afresh would be spared.
	noted uint64
}

// encode makes the metadata of a checkpoint, which spares a search all the checkpoints before it.
func (found searched) encode() []byte {
	encoded, _ := json.Marshal(found) // It has only numbers and ids.
	return encoded
}

// Last implements events.Store.
func (s *Store) Last(ctx context.Context) (events.Position, error) {
	found, err := s.searchLast(ctx)
	return found.Last, err
}

// shortSearch is how many events a search reads by itself.
const shortSearch = 1 + 8 + 64 + 512

var errLongSearch = errors.New("the search must go further back")

// searchLast leaves a long search to one goroutine, which goes on when its callers give up.
func (s *Store) searchLast(ctx context.Context) (searched, error) {
	found, err := s.search(ctx, shortSearch)
	// A search that was already under way may have missed an append; the one after it cannot.
	for joined := false; errors.Is(err, errLongSearch); joined = true {
		var own atomic.Bool
		ended := s.longSearch.DoChan("", func() (any, error) {
			own.Store(true)
			return s.search(s.pool.open, math.MaxInt)
		})
		select {
		case result := <-ended:
			if joined || own.Load() || result.Err != nil {
				return result.Val.(searched), result.Err
			}
		case <-ctx.Done():
			return searched{}, s.failed("search", context.Cause(ctx))
		}
	}
	return found, err
}

// search reads $all backwards, since the client cannot filter a read. It fails with errLongSearch at the limit.
func (s *Store) search(ctx context.Context, limit int) (searched, error) {
	b := backSearch{store: s, previous: s.searched.Load()}
	options := client.ReadAllOptions{Direction: client.Backwards, From: client.End{}}
	for count := 1; limit > 0; count, limit = min(8*count, pageSize), limit-count {
		page, err := s.readAll(ctx, options, count)
		if err != nil {
			return searched{}, s.failed("read from", err)
		}
		for _, stored := range page {
			if ended, err := b.take(ctx, stored); err != nil {
				return searched{}, err
			} else if ended {
				return b.conclude(ctx), nil
			}
		}
		if len(page) < count {
			return b.conclude(ctx), nil
		}
		options.From = page[count-1].Position // A backward read leaves out the event that it starts at.
	}
	return searched{}, errLongSearch
}

// backSearch is one search for the log's last event. It stops where an earlier one began.
type backSearch struct {
	store *Store
	found searched
	// previous is this store's last search. Its From is known by its event's id too, so a log that was wiped or restored
	// since is searched afresh. noted is a search that $all tells of. Either may be nil.
	previous, noted *searched
	// tombstoned has the streams whose tombstones it has passed. A scavenge removes even the last event of those, so
	// such an event is not remembered.
	tombstoned map[string]bool
	fleeting   bool
}

// take reports whether an event ends the search.
func (b *backSearch) take(ctx context.Context, stored *client.RecordedEvent) (ended bool, err error) {
	at := positionOf(stored)
	if b.found.From.IsZero() {
		b.found.From = at
	}
	switch {
	case inLog(stored):
		b.found.Last, b.fleeting = at, b.tombstoned[stored.StreamID]
		return true, nil
	case b.previous != nil && at == b.previous.From:
		earlier := *b.previous
		if b.previous = nil; len(b.tombstoned) == 0 {
			return b.adopt(earlier), nil
		}
		ended, err = b.adoptIfLasting(ctx, earlier)
	case b.noted != nil && at.Compare(b.noted.From) <= 0:
		earlier := *b.noted
		b.noted = nil
		ended, err = b.adoptIfLasting(ctx, earlier)
	case b.noted == nil:
		if b.noted = searchNotedIn(stored); b.noted != nil {
			b.found.noted = max(b.found.noted, at.Major)
		}
	}
	if stored.EventType == tombstoneType && hasOurPrefix(stored.StreamID) {
		if b.tombstoned == nil {
			b.tombstoned = map[string]bool{}
		}
		b.tombstoned[stored.StreamID] = true
	}
	return ended, err
}

func (b *backSearch) adopt(earlier searched) bool {
	b.found.Last, b.found.noted = earlier.Last, max(b.found.noted, earlier.noted)
	return true
}

// adoptIfLasting checks that an earlier search's event is in this very log, and will stay there. A tool may have
// copied the note of it from another.
func (b *backSearch) adoptIfLasting(ctx context.Context, earlier searched) (bool, error) {
	if earlier.Last.IsZero() {
		return b.adopt(earlier), nil
	}
	last, err := b.store.eventAt(ctx, earlier.Last)
	if errors.Is(err, events.ErrForeignPosition) {
		return false, nil
	}
	return err == nil && inLog(last) && !b.tombstoned[last.StreamID] && b.adopt(earlier), err
}

func (b *backSearch) conclude(ctx context.Context) searched {
	if b.fleeting {
		return searched{Last: b.found.Last}
	}
	found := b.found
	long := found.From.Major > max(found.Last.Major, found.noted)+longStretch
	if long {
		found.noted = found.From.Major
	}
	if b.store.searched.Store(&found); long {
		b.store.noteStretch(ctx, found)
	}
	return found
}

// searchNotedIn is nil unless an event tells of a search.
func searchNotedIn(stored *client.RecordedEvent) *searched {
	if stored.StreamID != searchNotes && !strings.HasPrefix(stored.StreamID, checkpointPrefix) {
		return nil
	}
	var noted searched
	if json.Unmarshal(stored.UserMetadata, &noted) != nil || noted.From.IsZero() {
		return nil
	}
	return &noted
}

func hasOurPrefix(name string) bool {
	return slices.ContainsFunc(ourStreams, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
