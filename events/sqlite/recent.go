package sqlite

import (
	"database/sql"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"flashsale/events/internal/rowlog"
)

// recent is the entries of the rows that the index may lack. A purge removes only rows that the index has, so none
// of these goes out of date.
type recent struct {
	// complete is set while this process's writer knows that the file has no later row.
	complete atomic.Bool

	mutex sync.Mutex
	// streams has the rows after indexed, up to end. Its slices are shared, so they are only appended to.
	indexed, end int64
	streams      map[string][]entry
}

// selectRecent brings how far the index reaches, under no stream, and then the rows that follow.
const selectRecent = `SELECT through, '', 0 FROM indexed UNION ALL
	SELECT number, stream, revision FROM appends WHERE number > max(?1, (SELECT through FROM indexed)) AND number <= ?2 ORDER BY 1`

func (r *recent) of(stream string) []entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.streams[stream]
}

func (r *recent) span() (indexed, end int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.indexed, r.end
}

// catchUp reads the rows that are new in the file, up to a number.
func (r *recent) catchUp(statement *sql.Stmt, through int64) error {
	_, end := r.span()
	cursor, err := statement.Query(end, through)
	if err != nil {
		return fmt.Errorf("read the end of the event log: %w", err)
	}
	defer cursor.Close()
	var row rowlog.Row
	for columns := []any{&row.Number, &row.Stream, &row.Revision}; cursor.Next(); {
		if err := cursor.Scan(columns...); err != nil {
			return err
		}
		if row.Stream == "" {
			r.dropThrough(row.Number)
		} else {
			r.add(row)
		}
	}
	return cursor.Err()
}

// add takes consecutive rows, of which it may have the first already.
func (r *recent) add(rows ...rowlog.Row) {
	const usualEntries = 8
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, row := range rows {
		if row.Number <= r.end {
			continue
		}
		if r.end = row.Number; row.Stream == rowlog.HoleStream {
			continue
		}
		entries := r.streams[row.Stream]
		if entries == nil {
			entries = make([]entry, 0, usualEntries)
		}
		r.streams[row.Stream] = append(entries, entry{row.Revision, row.Number})
	}
}

// dropThrough forgets the rows up to a number, which the index has.
func (r *recent) dropThrough(number int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if number <= r.indexed {
		return
	}
	r.indexed, r.end = number, max(r.end, number)
	for stream, entries := range r.streams {
		switch first := sort.Search(len(entries), func(i int) bool { return entries[i].number > number }); {
		case first == len(entries):
			delete(r.streams, stream)
		case first > 0:
			r.streams[stream] = entries[first:]
		}
	}
}

// runs is all the entries in the order of the index, and the number that they reach.
func (r *recent) runs() (runs []run, through int64) {
	r.mutex.Lock()
	whole := make([]run, 0, len(r.streams))
	for stream, entries := range r.streams {
		whole = append(whole, run{stream, entries})
	}
	through = r.end
	r.mutex.Unlock()
	slices.SortFunc(whole, func(a, b run) int { return strings.Compare(a.stream, b.stream) })
	runs = make([]run, 0, len(whole))
	for _, w := range whole {
		runs = appendRuns(runs, w.stream, w.entries)
	}
	return runs, through
}
