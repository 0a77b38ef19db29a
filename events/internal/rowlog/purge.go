package rowlog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"flashsale/events"
)

// HoleStream is the Stream of a hole: a row that stands for consecutive events which a purge has removed. Its Number
// and ID are those of the last of them, its Revision repeats the Number, and its Data has a tag of each one's id.
// So numbers stay without gaps, and a position in a hole is still told from another log's.
const HoleStream = "removed"

const (
	tagBytes = 2
	// mergedHoleBytes bounds the holes that merging makes, so that two fit in a page of SQLite.
	mergedHoleBytes = 1920
)

func tagOf(id uuid.UUID) []byte {
	return id[len(id)-tagBytes:]
}

// holeFor stands for removed events, of which the last has a number.
func holeFor(removed []events.Event, number int64) Row {
	tags := make([]byte, 0, tagBytes*len(removed))
	for _, e := range removed {
		tags = append(tags, tagOf(e.ID)...)
	}
	return Row{Number: number, ID: slices.Clone(removed[len(removed)-1].ID[:]), Stream: HoleStream, Revision: number, Data: tags}
}

// holeStart is the number of a hole's first event.
func (r Row) holeStart() int64 {
	return r.Number - int64(len(r.Data)/tagBytes) + 1
}

func (r Row) holeHas(position events.Position) bool {
	at := int64(position.Major) - r.holeStart()
	return at >= 0 && int64(position.Major) <= r.Number && slices.Equal(r.Data[at*tagBytes:][:tagBytes], tagOf(position.Event))
}

// mergeHoles joins those that touch.
func mergeHoles(holes []Row) (merged []Row) {
	slices.SortFunc(holes, func(a, b Row) int { return cmp.Compare(a.Number, b.Number) })
	for _, hole := range holes {
		if last := len(merged) - 1; last >= 0 && merged[last].Number+1 == hole.holeStart() && len(merged[last].Data)+len(hole.Data) <= mergedHoleBytes {
			hole.Data = slices.Concat(merged[last].Data, hole.Data)
			merged = merged[:last]
		}
		merged = append(merged, hole)
	}
	return merged
}

const (
	// One step of a removal takes so many rows, or about so many bytes, so that appends wait only milliseconds for it.
	stepRows, stepBytes = 256, 512 << 10
	// stepSearch is how long a step goes on looking at further sales, each of which takes several queries.
	stepSearch = 100 * time.Millisecond
)

// RemoveSales implements events.Store. A step either finds the first sales done, or removes rows in one transaction.
func (l *Log) RemoveSales(ctx context.Context, purges ...events.Purge) (done []events.Purge, err error) {
	if l.options.ReadOnly {
		return nil, ErrReadOnly
	}
	var rows []Extent
	taken := map[string]events.Position{}
	for i, began := 0, time.Now(); i < len(purges) && time.Since(began) < stepSearch; i++ {
		next, err := l.nextOf(ctx, purges[i])
		if err != nil && i == 0 {
			return nil, fmt.Errorf("remove the events of %s: %w", purges[0].Sale, err)
		}
		if err == nil && len(next)+len(rows) == 0 {
			done = append(done, purges[i])
			continue
		}
		if err != nil || len(done) > 0 || i > 0 && !fitInStep(rows, next) {
			break
		}
		rows, taken[purges[i].Sale] = append(rows, next...), purges[i].Position
	}
	if len(rows) == 0 {
		return done, nil
	}
	if err := l.remove(ctx, taken, rows); err != nil {
		return nil, fmt.Errorf("remove the events of %s: %w", purges[0].Sale, err)
	}
	return nil, nil
}

// nextOf lists the rows of a sale that go next. The segments' rows may go with the last of the sale's own.
func (l *Log) nextOf(ctx context.Context, purge events.Purge) ([]Extent, error) {
	if err := events.CheckPurge(ctx, l, purge); err != nil {
		return nil, err
	}
	own, err := l.nextOfSale(ctx, purge)
	if err != nil || len(own) > 0 && uint64(own[len(own)-1].Number) != purge.Position.Major {
		return own, err
	}
	ofSegments, err := l.nextOfSegments(ctx, purge)
	if len(own) > 0 && !fitInStep(own, ofSegments) {
		return own, err
	}
	return append(own, ofSegments...), err
}

func fitInStep(rows, more []Extent) bool {
	all := slices.Concat(rows, more)
	return len(withinStep(all)) == len(all)
}

// nextOfSale keeps the stream's first row for the last step, since events.Removed takes its absence for all the others'.
func (l *Log) nextOfSale(ctx context.Context, purge events.Purge) ([]Extent, error) {
	stream := events.SaleStream(purge.Sale)
	rows, err := l.table.Oldest(ctx, []string{stream.String()}, stepRows+1)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row Extent) bool { return uint64(row.Number) > purge.Position.Major })
	earlier := slices.DeleteFunc(slices.Clone(rows), func(row Extent) bool { return uint64(row.Number) == purge.Position.Major })
	if len(earlier) > 1 {
		if next := withinStep(earlier[1:]); len(next) < len(earlier)-1 || len(earlier) == len(rows) {
			return next, nil
		}
	}
	if len(earlier) > 0 {
		return rows, nil
	}
	// The purge's own row may begin with other events.
	own, err := l.table.StreamRows(ctx, stream.String(), purge.Revision, purge.Revision)
	if len(own) == 0 || len(own[0].within(purge.Revision, purge.Revision).Data) == len(own[0].Data) {
		return nil, err
	}
	return rows, nil
}

// nextOfSegments takes rows from all segments at once, so that neighbours go together and a page is written few times.
func (l *Log) nextOfSegments(ctx context.Context, purge events.Purge) ([]Extent, error) {
	streams := []string{}
	for _, segment := range purge.Streams()[1:] {
		streams = append(streams, segment.String())
	}
	rows, err := l.table.Oldest(ctx, streams, 2*stepRows/max(len(streams), 1))
	if len(rows) > 0 && uint64(rows[len(rows)-1].Number) > purge.Position.Major {
		return nil, events.ErrConflict
	}
	return withinStep(rows), err
}

func withinStep(rows []Extent) []Extent {
	var bytes int64
	for i, row := range rows {
		if bytes += row.Bytes; i+1 == stepRows || bytes >= stepBytes {
			return rows[:i+1]
		}
	}
	return rows
}

// remove takes the position of each sale's purge. It reads and decodes before it takes the writer. If another removal
// has changed the rows since, it does nothing.
func (l *Log) remove(ctx context.Context, purges map[string]events.Position, extents []Extent) error {
	numbers := make([]int64, len(extents))
	for i, extent := range extents {
		numbers[i] = extent.Number
	}
	old, err := l.table.WithHolesBeside(ctx, numbers)
	if err != nil {
		return err
	}
	var holes, kept []Row
	var batch []events.Event
	for _, row := range old {
		if row.Stream == HoleStream {
			holes = append(holes, row)
			continue
		}
		// The log may have gone back, and these numbers be another sale's by now.
		stream, err := events.ParseStream(row.Stream)
		purge, purged := purges[stream.Sale]
		if err != nil || !purged {
			return cmp.Or(err, events.ErrForeignPosition)
		}
		if batch, err = decodeRow(batch[:0], row, stream); err != nil {
			return err
		}
		if uint64(row.Number) != purge.Major {
			holes = append(holes, holeFor(batch, row.Number))
			continue
		}
		if earlier := batch[:len(batch)-1]; len(earlier) > 0 {
			holes = append(holes, holeFor(earlier, row.Number-1))
		}
		kept = append(kept, row.within(events.Revision(row.Revision), events.Revision(row.Revision)))
	}
	// A log that has the latest of the purges has them all.
	latest := slices.MaxFunc(slices.Collect(maps.Values(purges)), events.Position.Compare)
	return l.table.Replace(ctx, latest, old, append(mergeHoles(holes), kept...))
}
