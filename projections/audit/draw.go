package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

const seedBytes = 32

// entrants are the entries of a draw that has no seed yet. users has their user ids, end to end.
type entrants struct {
	list  *spill.Slice[entrant]
	users *spill.Slice[byte]
}

type entrant struct{ waiter, userBytes uint32 }

func newEntrants(pages *spill.Pages) entrants {
	return entrants{spill.NewSlice[entrant](pages), spill.NewSlice[byte](pages)}
}

func awaitsDraw(terms *pb.Terms) bool { return terms.GetHasDraw() && len(terms.GetSeed()) == 0 }

func hasStarted(terms *pb.Terms, at time.Time) bool { return !at.Before(terms.GetStartsAt().AsTime()) }

// enterDraw also takes an entry that reaches the log after the seed, from a segment whose clock is behind.
func (s *sale) enterDraw(waiter int, user string) {
	if s.drawEntries++; s.seed != nil {
		s.rankEntrant(waiter, sha256.Sum256(slices.Concat(s.seed, []byte(user))))
		return
	}
	s.entrants.list.Append(entrant{uint32(waiter), uint32(len(user))})
	for i := range len(user) {
		s.entrants.users.Append(user[i])
	}
}

// rankEntrant needs no wait for the pool to know of it: no line is served until every segment has adopted the seed.
func (s *sale) rankEntrant(at int, hash [sha256.Size]byte) {
	w := s.waiters.Get(at)
	w.hash, w.ranked = hash, true
	s.saveWaiter(at, &w)
}

// rankEntrants goes in the line's order, in which each step through the ranking uses the pages of the one before.
func (s *sale) rankEntrants() {
	type drawn struct {
		hash   [sha256.Size]byte
		waiter int
	}
	all, text, read := spill.NewSlice[drawn](s.pages), slices.Clone(s.seed), 0
	for _, in := range s.entrants.list.All() {
		text = text[:len(s.seed)]
		for end := read + int(in.userBytes); read < end; read++ {
			text = append(text, s.entrants.users.Get(read))
		}
		all.Append(drawn{sha256.Sum256(text), int(in.waiter)})
	}
	all.Sort(func(a, b drawn) int {
		return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.waiter, b.waiter))
	})
	for _, in := range all.All() {
		s.rankEntrant(in.waiter, in.hash)
	}
}

func (s *sale) draw(e *events.Recorded, p *pb.SaleDrawn) {
	before := s.terms
	switch {
	case s.seed != nil:
		s.blame(e, CheckDraw, "the sale has been drawn before")
		return
	case !before.GetHasDraw():
		s.blame(e, CheckDraw, "the sale has no draw")
	case len(p.GetSeed()) != seedBytes:
		s.blame(e, CheckDraw, "its seed has %d bytes, not %d", len(p.GetSeed()), seedBytes)
	case !possibly(e, func(at time.Time) bool { return hasStarted(before, at) }):
		s.blame(e, CheckDraw, "it is before starts_at, %s", events.FormatTime(before.GetStartsAt().AsTime()))
	}
	s.seed, s.drawnVersion, s.drawnAt = append([]byte{}, p.GetSeed()...), p.GetTerms().GetVersion(), e.Time
	s.changeTerms(e, p.GetTerms())
	s.rankEntrants()
}

// checkLineTerms holds new terms, of the sale or of a segment, to what lasts once it is set.
func (s *sale) checkLineTerms(e *events.Recorded, before, next *pb.Terms) {
	var seed []byte
	if next.GetVersion() >= s.drawnVersion {
		seed = s.seed
	}
	if !bytes.Equal(next.GetSeed(), seed) {
		s.blame(e, CheckDraw, "the seed of its terms is not the one that was drawn")
	}
	needsDraw := before.GetHasDraw() || next.GetDrawOpensAt() != nil
	needsLine := before.GetHasLine() || next.GetWaitingList() || needsDraw
	if needsDraw && !next.GetHasDraw() || needsLine && !next.GetHasLine() {
		s.blame(e, CheckTerms, "its terms lack has_line or has_draw")
	}
}
