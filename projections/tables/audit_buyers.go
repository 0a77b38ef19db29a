package tables

import (
	"context"
	"database/sql"
	"slices"
	"sort"

	"flashsale/internal/spill"
	"flashsale/projections/orders"
)

// wantedEntries are those that some rows need in the index of buyers.
type wantedEntries struct {
	pages   *spill.Pages
	buckets [bucketsPerRun]*spill.Slice[wantedEntry]
}

type wantedEntry struct {
	key   orders.Key
	hash  uint32
	found bool
}

func newWantedEntries(pages *spill.Pages) *wantedEntries { return &wantedEntries{pages: pages} }

// add takes rows in the order of their keys.
func (w *wantedEntries) add(userID string, key orders.Key) {
	hash := buyerHash(userID)
	bucket := &w.buckets[hash%bucketsPerRun]
	if *bucket == nil {
		*bucket = spill.NewSlice[wantedEntry](w.pages)
	}
	(*bucket).Append(wantedEntry{key: key, hash: hash})
}

// missing counts the keys that a search for their buyer would not find, and returns the first few, in order.
func (w *wantedEntries) missing(ctx context.Context, tx *sql.Tx, few int) (first []orders.Key, count int, err error) {
	for bucket, wanted := range w.buckets {
		if wanted == nil {
			continue
		}
		lowest, highest := wanted.Get(0).key, wanted.Get(wanted.Len()-1).key
		err := eachEntry(ctx, tx, uint32(bucket), func(e buyerEntry) {
			if e.key < lowest || e.key > highest {
				return
			}
			i := sort.Search(wanted.Len(), func(i int) bool { return wanted.Get(i).key >= e.key })
			if wanted.Get(i) == (wantedEntry{key: e.key, hash: e.hash}) {
				wanted.Set(i, wantedEntry{e.key, e.hash, true})
			}
		})
		if err != nil {
			return nil, 0, err
		}
		for _, e := range wanted.All() {
			if !e.found {
				place, _ := slices.BinarySearch(first, e.key)
				first, count = slices.Insert(first, place, e.key), count+1
				first = first[:min(len(first), few)]
			}
		}
	}
	return first, count, nil
}
