package relay

import (
	"slices"

	"flashsale/events"
)

// mark is a place that the relay and the payments can go back to, in any log that has its position: every event up to
// there is in Kafka, and every payment before the offsets has had its effect by there.
type mark struct {
	Position string          `json:"position"`
	Offsets  map[int32]int64 `json:"offsets,omitempty"`
}

// position is zero if the text is none, which only means going further back.
func (m mark) position() events.Position {
	position, _ := events.ParsePosition(m.Position)
	return position
}

// addMark keeps the marks oldest first, and the sparser the older they are. So they stay few, and going back
// repeats a bounded multiple of what the log has lost.
func addMark(marks []mark, newest mark) []mark {
	const spread = 8
	marks = append(slices.Clone(marks), newest)
	age := func(i int) uint64 { return newest.position().Major - marks[i].position().Major }
	for i := len(marks) - 2; i > 0; i-- {
		if age(i-1)/spread < age(i+1) {
			marks = slices.Delete(marks, i, i+1)
		}
	}
	return marks
}
