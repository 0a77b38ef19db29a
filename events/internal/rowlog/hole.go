package rowlog

import (
	"cmp"
	"slices"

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
