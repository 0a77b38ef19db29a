package audit

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const seedBytes = 32

// entrant is an entry of a draw that has no seed yet.
type entrant struct {
	waiter int
	user   string
}

func awaitsDraw(terms *pb.Terms) bool { return terms.GetHasDraw() && len(terms.GetSeed()) == 0 }

func hasStarted(terms *pb.Terms, at time.Time) bool { return !at.Before(terms.GetStartsAt().AsTime()) }

// enterDraw also takes an entry that reaches the log after the seed, from a segment whose clock is behind.
func (s *sale) enterDraw(waiter int, user string) {
	if s.drawEntries++; s.seed == nil {
		s.entrants = append(s.entrants, entrant{waiter, user})
	} else {
		s.rankEntrant(entrant{waiter, user})
	}
}

// rankEntrant needs no wait for the pool to know of it: no line is served until every segment has adopted the seed.
func (s *sale) rankEntrant(in entrant) {
	w := &s.waiters[in.waiter]
	w.hash, w.ranked = sha256.Sum256(slices.Concat(s.seed, []byte(in.user))), true
	s.rerank(w)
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
	for _, in := range s.entrants {
		s.rankEntrant(in)
	}
	s.entrants = nil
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
