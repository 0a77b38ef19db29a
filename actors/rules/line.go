package rules

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// lines is the entries that wait in a segment.
type lines struct {
	byItem map[int]*line
	// awaited has the items of byItem.
	awaited domain.ItemSet
	entries int64
	// lastQueuedAt is that of the latest entry.
	lastQueuedAt int64
	// servedAt has when the holds of served entries began.
	servedAt map[uint32]int64
}

// line is a segment's part of one item's line. While an entry waits, its expiresAt is its slot.
type line struct {
	// draw is in the order of joining until the draw.
	draw, later queue
	// queuedAt is by slot of later.
	queuedAt   []int64
	quantities quantities
}

func (l *line) queueOf(e *entry) *queue {
	if e.has(inDraw) {
		return &l.draw
	}
	return &l.later
}

func (s *Segment) enqueue(ordinal uint32, queuedAt int64) {
	e := s.book.at(ordinal)
	l := s.lines.byItem[int(e.item)]
	if l == nil {
		l = new(line)
		s.lines.byItem[int(e.item)] = l
		s.lines.awaited.Add(int(e.item))
	}
	e.expiresAt = int64(l.queueOf(e).push(ordinal, e.quantity))
	if !e.has(inDraw) {
		l.queuedAt = append(l.queuedAt, queuedAt)
	}
	l.quantities.add(int64(e.quantity), +1)
	s.lines.entries, s.lines.lastQueuedAt = s.lines.entries+1, queuedAt
}

func (s *Segment) dequeue(e *entry) {
	l := s.lines.byItem[int(e.item)]
	l.queueOf(e).set(int(e.expiresAt), vacant)
	e.expiresAt = 0
	s.lines.entries--
	if l.quantities.add(int64(e.quantity), -1); len(l.quantities) == 0 {
		delete(s.lines.byItem, int(e.item))
		s.lines.awaited.Remove(int(e.item))
	}
}

func (s *Segment) drawHash(e *entry) [sha256.Size]byte {
	return domain.DrawHash(s.terms.GetSeed(), s.book.read(e.user()))
}

// sortDraw puts the entries of the draw into the order that the seed gives them.
func (s *Segment) sortDraw() {
	type ranked struct {
		// prefix is the start of the hash, which nearly always decides.
		prefix  uint64
		ordinal uint32
	}
	for _, l := range s.lines.byItem {
		order := make([]ranked, 0, len(l.draw.ordinals))
		for _, ordinal := range l.draw.ordinals {
			if e := s.book.at(ordinal); e.is(pb.Reservation_waiting) {
				hash := s.drawHash(e)
				order = append(order, ranked{binary.BigEndian.Uint64(hash[:]), ordinal})
			}
		}
		slices.SortFunc(order, func(a, b ranked) int {
			if a.prefix != b.prefix {
				return cmp.Compare(a.prefix, b.prefix)
			}
			first, second := s.drawHash(s.book.at(a.ordinal)), s.drawHash(s.book.at(b.ordinal))
			return cmp.Or(bytes.Compare(first[:], second[:]), cmp.Compare(a.ordinal, b.ordinal))
		})
		l.draw = queue{}
		for _, r := range order {
			e := s.book.at(r.ordinal)
			e.expiresAt = int64(l.draw.push(r.ordinal, e.quantity))
		}
	}
}

// anyEntry is one that waits, if any does.
func (s *Segment) anyEntry() (ordinal uint32, found bool) {
	for item := range s.lines.awaited.All {
		for _, q := range []*queue{&s.lines.byItem[item].draw, &s.lines.byItem[item].later} {
			if slot, found := q.next(0, math.MaxInt64); found {
				return q.ordinals[slot], true
			}
		}
	}
	return 0, false
}

const (
	// frontEntries bounds what all segments together list in one round, beyond frontFloor for each item and segment.
	// It bounds the round's messages and the sale's work, and so what one round serves.
	frontEntries = 1 << 14
	frontFloor   = 16
)

// Fronts answers a survey: for each of its items that has entries, the first that fit into what is available. A
// segment lists about twice its even share of those units; if that is too few, another round follows.
func (s *Segment) Fronts(available domain.Cart) (fronts []*pb.Front) {
	segments := int64(s.terms.GetSegments())
	room := frontEntries / segments
	for _, u := range available {
		if l := s.lines.byItem[u.Item]; l != nil {
			front := s.front(l, u, frontFloor+min(2*u.Count/segments, max(0, room)))
			fronts, room = append(fronts, front), room-int64(len(front.GetEntries()))
		}
	}
	return fronts
}

func (s *Segment) front(l *line, available domain.Units, most int64) *pb.Front {
	front := &pb.Front{
		Item: int32(available.Item), Singles: l.quantities.of(1),
		LeastQuantity: l.quantities.above(0), NextQuantity: l.quantities.above(available.Count),
	}
	var listed int64
	for _, q := range []*queue{&l.draw, &l.later} {
		for slot, found := q.next(0, available.Count); found; slot, found = q.next(slot+1, available.Count) {
			// In a pause no grant brings later entries to the front, and a retake must know what all of them would leave.
			if listed >= available.Count && !s.terms.GetPaused() || int64(len(front.GetEntries())) == most {
				front.Cut = true
				return front
			}
			e := s.book.at(q.ordinals[slot])
			entry := &pb.Front_Entry{Ordinal: int64(q.ordinals[slot]), Quantity: int64(e.quantity)}
			if e.has(inDraw) {
				entry.Rank = domain.DrawRank(s.drawHash(e))
			} else {
				entry.Rank = domain.QueuedRank(l.queuedAt[slot])
			}
			front.Entries, listed = append(front.Entries, entry), listed+entry.GetQuantity()
		}
	}
	return front
}
