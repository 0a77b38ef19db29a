package audit

import (
	"bytes"
	"crypto/sha256"
	"time"

	"flashsale/events"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
)

// checkSeedTerms holds a sale's new terms to the source of its seed, which is fixed before anybody can know the seed.
func (s *sale) checkSeedTerms(e *events.Recorded, before, next *pb.Terms) {
	starts, round := next.GetStartsAt().AsTime(), next.GetBeaconRound()
	soon := e.Time.Add(time.Minute)
	switch {
	case len(before.GetCommitment()) > 0 && !bytes.Equal(before.GetCommitment(), next.GetCommitment()):
		s.blame(e, CheckDraw, "it changes the commitment")
	case before.GetHasDraw() && before.GetDrawBeacon() != next.GetDrawBeacon():
		s.blame(e, CheckDraw, "it changes draw_beacon")
	case !next.GetHasDraw() && (len(next.GetCommitment()) > 0 || next.GetDrawBeacon()):
		s.blame(e, CheckDraw, "it fixes a seed, and the sale has no draw")
	case !next.GetDrawBeacon():
	case round != beacon.RoundFor(starts):
		s.blame(e, CheckDraw, "its beacon_round is %d, and starts_at gives %d", round, beacon.RoundFor(starts))
	case round == before.GetBeaconRound():
	case !beacon.DueAt(round).After(e.Time):
		s.blame(e, CheckDraw, "it picks round %d of the beacon, which was known by then", round)
	case before.GetDrawBeacon() && (!starts.After(soon) || !before.GetStartsAt().AsTime().After(soon)):
		s.blame(e, CheckDraw, "it picks another round of the beacon with under a minute to go")
	}
}

// checkSeed holds a draw to what the terms before it promised. A draw from before format 3 was promised nothing.
func (s *sale) checkSeed(e *events.Recorded, before *pb.Terms, p *pb.SaleDrawn) {
	if commitment := before.GetCommitment(); len(commitment) > 0 && !bytes.Equal(commitment, new(sha256.Sum256(p.GetSeed()))[:]) {
		s.blame(e, CheckDraw, "its seed is not the one of the commitment")
	}
	if !before.GetDrawBeacon() {
		return
	}
	signature := p.GetTerms().GetBeaconSignature()
	if err := beacon.Quicknet().Verify(before.GetBeaconRound(), signature); err != nil {
		s.blame(e, CheckDraw, "%v", err)
	} else if !bytes.Equal(p.GetSeed(), beacon.Seed(signature, s.id)) {
		s.blame(e, CheckDraw, "its seed is not the one that the beacon's signature gives")
	}
}
