package rules

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Ranking is the work of putting a segment's entries of the draw into the order that the seed gives them. That takes up to
// 16 hashes for each, so Sort uses nothing that the segment changes, and may run beside it.
type Ranking struct {
	seed []byte
	// users has only texts: the pages as they were, to which the segment can only append.
	users book
	lists []rankedList
}

type rankedList struct {
	of       *waitingList
	entrants []entrant
	sorted   queue
}

type entrant struct {
	// prefix is the start of the hash, which nearly always decides.
	prefix            uint64
	userAt            uint64
	ordinal, quantity uint32
	userBytes, weight uint8
}

// Unranked counts the entries that wait, if the segment has the seed and has yet to take a Ranking.
func (s *Segment) Unranked() int64 {
	if !s.waiting.unranked {
		return 0
	}
	return s.waiting.entries
}

// BeginRanking needs the seed. No entry joins the draw after that, but any may leave it.
func (s *Segment) BeginRanking() *Ranking {
	r := &Ranking{seed: s.terms.GetSeed(), users: book{texts: slices.Clone(s.book.texts)}}
	for _, l := range s.waiting.byItem {
		entrants := make([]entrant, 0, len(l.draw.ordinals))
		for _, ordinal := range l.draw.ordinals {
			if e := s.book.at(ordinal); e.is(pb.Reservation_waiting) {
				weight := uint8(s.waiting.weightOf(ordinal))
				entrants = append(entrants, entrant{userAt: e.textAt, userBytes: e.userBytes, weight: weight, ordinal: ordinal, quantity: e.quantity})
			}
		}
		r.lists = append(r.lists, rankedList{of: l, entrants: entrants})
	}
	return r
}

func (r *Ranking) hash(e *entrant) [sha256.Size]byte {
	return domain.DrawHash(r.seed, r.users.read(text{e.userAt, e.userBytes}), int32(e.weight))
}

// Sort calls step after each small piece of its work.
func (r *Ranking) Sort(step func()) {
	for i := range r.lists {
		l := &r.lists[i]
		for j := range l.entrants {
			hash := r.hash(&l.entrants[j])
			l.entrants[j].prefix = binary.BigEndian.Uint64(hash[:])
			step()
		}
		slices.SortFunc(l.entrants, func(a, b entrant) int {
			if step(); a.prefix != b.prefix {
				return cmp.Compare(a.prefix, b.prefix)
			}
			first, second := r.hash(&a), r.hash(&b)
			return cmp.Or(bytes.Compare(first[:], second[:]), cmp.Compare(a.ordinal, b.ordinal))
		})
		for _, e := range l.entrants {
			l.sorted.push(e.ordinal, e.quantity)
			step()
		}
		l.entrants = nil
	}
}

// TakeRanking takes one that has been sorted, less the entries that have left since it began.
func (s *Segment) TakeRanking(r *Ranking) {
	if !s.waiting.unranked {
		return
	}
	s.waiting.unranked = false
	for _, l := range r.lists {
		l.of.draw = l.sorted
		for slot, ordinal := range l.sorted.ordinals {
			if e := s.book.at(ordinal); e.is(pb.Reservation_waiting) {
				e.expiresAt = int64(slot)
			} else {
				l.of.draw.set(slot, vacant)
			}
		}
	}
}

// Rank does all that is left of the ranking at once.
func (s *Segment) Rank() {
	if s.waiting.unranked {
		r := s.BeginRanking()
		r.Sort(func() {})
		s.TakeRanking(r)
	}
}
