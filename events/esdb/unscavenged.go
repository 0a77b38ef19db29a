package esdb

import (
	"context"
	"encoding/json"
	"slices"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// unscavenged is what purges have removed ahead of one follower. $all has those events until a scavenge, which the
// server never starts by itself, and they name the buyers.
type unscavenged struct {
	store *Store
	// before has, for each of those sales, the commit position of its purge. It is nil until the list has been read.
	before map[string]uint64
	// listed is the commit position up to which notesList is known.
	listed uint64
	// drops and truncations are the store's, from before the list was last read.
	drops, truncations uint64
	kept               []events.Recorded
}

// refresh reads the removals that began after a position, unless it knows them. Earlier ones took only earlier events.
func (u *unscavenged) refresh(ctx context.Context, after events.Position) error {
	drops, truncations := u.store.drops.Load(), u.store.truncations.Load()
	if u.before == nil || drops != u.drops { // A restore may have undone a purge.
		u.before, u.listed = map[string]uint64{}, 0
	} else if truncations == u.truncations {
		return nil
	}
	u.drops, u.truncations = drops, truncations
	known := max(u.listed, after.Major)
	for page, err := range u.store.readBackwards(ctx, notesList) {
		if err != nil && !hasCode(err, client.ErrorCodeStreamDeleted) {
			return u.store.failed("read from", err)
		}
		for _, entry := range page {
			if u.listed = max(u.listed, entry.Position.Commit); entry.Position.Commit <= known {
				return nil
			}
			var listed listedNotes
			if entry.EventType == notesListType && json.Unmarshal(entry.Data, &listed) == nil {
				u.before[listed.Sale] = max(u.before[listed.Sale], listed.Through)
			}
		}
	}
	return nil
}

// leaveOut returns the rest of a page, which it does not change.
func (u *unscavenged) leaveOut(page []events.Recorded) []events.Recorded {
	if len(u.before) == 0 {
		return page
	}
	u.kept = slices.DeleteFunc(append(u.kept[:0], page...), func(e events.Recorded) bool {
		_, isPurge := events.PurgeOf(&e)
		return e.Position.Major < u.before[e.Stream.Sale] && !isPurge
	})
	return u.kept
}
