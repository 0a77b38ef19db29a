package sqlite

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"flashsale/events"
)

// runEntries keeps a row of the index within one page.
const runEntries = 128

// entry says which row has a stream's append that ends at a revision.
type entry struct {
	revision, number int64
}

// fromRevision drops the entries before a revision.
func fromRevision(entries []entry, revision int64) []entry {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].revision >= revision }):]
}

// run is a row of the table stream_index: some entries of a stream, in order.
type run struct {
	stream  string
	entries []entry
}

func appendRuns(runs []run, stream string, entries []entry) []run {
	for part := range slices.Chunk(entries, runEntries) {
		runs = append(runs, run{stream, part})
	}
	return runs
}

// insert stores the last entry as it is, and each earlier one as its distance from the next, going backwards.
func (r run) insert(into *inserter) error {
	const usualEntryBytes = 4
	last := len(r.entries) - 1
	earlier := make([]byte, 0, usualEntryBytes*last)
	for i := last; i > 0; i-- {
		earlier = binary.AppendUvarint(earlier, uint64(r.entries[i].revision-r.entries[i-1].revision))
		earlier = binary.AppendUvarint(earlier, uint64(r.entries[i].number-r.entries[i-1].number))
	}
	return into.add(r.stream, r.entries[last].revision, r.entries[last].number, earlier)
}

// scanRuns reads the entries of runs, until they end or are enough.
func scanRuns(statement *sql.Stmt, enough func([]entry) bool, arguments ...any) (entries []entry, err error) {
	cursor, err := statement.Query(arguments...)
	if err != nil {
		return nil, fmt.Errorf("read the index of streams: %w", err)
	}
	defer cursor.Close()
	var last entry
	var earlier []byte
	for !enough(entries) && cursor.Next() {
		if err := cursor.Scan(&last.revision, &last.number, &earlier); err != nil {
			return nil, err
		}
		if entries, err = appendEntries(entries, last, earlier); err != nil {
			return nil, err
		}
	}
	return entries, cursor.Err()
}

func appendEntries(entries []entry, last entry, earlier []byte) ([]entry, error) {
	start := len(entries)
	for entries = append(entries, last); len(earlier) > 0; entries = append(entries, last) {
		for _, field := range []*int64{&last.revision, &last.number} {
			distance, size := binary.Uvarint(earlier)
			if size <= 0 {
				return nil, fmt.Errorf("%w: its index of streams is damaged", events.ErrUnreadable)
			}
			*field, earlier = *field-int64(distance), earlier[size:]
		}
	}
	slices.Reverse(entries[start:])
	return entries, nil
}
