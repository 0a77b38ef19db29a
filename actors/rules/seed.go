package rules

import (
	"bytes"
	"crypto/sha256"
	"time"

	"flashsale/events"
	"flashsale/internal/beacon"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// A draw's seed is fixed before anybody enters. Either it is kept beside the log and the terms have its hash, the
// commitment, or it follows from a round of the beacon that the terms name.

// beaconNotice is how far away the old and the new start must be for a draw by beacon to be moved. Nobody then knows
// either round, even if the node's clock is some seconds off.
const beaconNotice = time.Minute

// NeedsCommitment reports whether terms have a draw to come whose seed has not been fixed. The log has such terms only
// from before format 3.
func NeedsCommitment(terms *pb.Terms) bool {
	return domain.AwaitsDraw(terms) && !terms.GetDrawBeacon() && len(terms.GetCommitment()) == 0
}

// Commit gives terms that are about to be logged the commitment of a seed, which must be durable.
func Commit(terms *pb.Terms, seed []byte) {
	terms.Commitment = new(sha256.Sum256(seed))[:]
}

// CommitsTo reports whether seed is the one that terms have promised.
func CommitsTo(terms *pb.Terms, seed []byte) bool {
	return bytes.Equal(terms.GetCommitment(), new(sha256.Sum256(seed))[:])
}

// DecideCommitment fixes the seed of a draw that the log has without one. It is nil for any other sale.
func (s *Sale) DecideCommitment(seed []byte) *pb.SaleTermsChanged {
	if !NeedsCommitment(s.terms) {
		return nil
	}
	terms := copyToChange(s.terms)
	terms.Version++
	Commit(terms, seed)
	return &pb.SaleTermsChanged{Terms: terms}
}

// DrawIsDue reports whether the draw waits for nothing but its seed.
func (s *Sale) DrawIsDue(now time.Time) bool { return drawIsDue(s.terms, now) }

// DecideDraw reveals the seed. It is nil unless the draw is due, and the terms commit to that seed.
func (s *Sale) DecideDraw(now time.Time, seed []byte) *pb.SaleDrawn {
	if !s.DrawIsDue(now) || !CommitsTo(s.terms, seed) {
		return nil
	}
	return s.drawn(seed, now)
}

// DecideBeaconDraw makes the draw from a round that has been verified. For a sale that has been drawn from it, it
// returns neither an event nor a refusal.
func (s *Sale) DecideBeaconDraw(round *pb.BeaconRound, now time.Time) (*pb.SaleDrawn, *pb.Refusal) {
	switch state := domain.StateAt(s.terms, now); {
	case !s.terms.GetDrawBeacon() || round.GetRound() != s.terms.GetBeaconRound():
		return nil, invalid("the sale is not drawn from round %d of the beacon", round.GetRound())
	case !domain.AwaitsDraw(s.terms):
		return nil, nil
	case state == pb.Stock_ended:
		return nil, pb.Refuse(pb.Refusal_ended, "the sale ended at %s, and is never drawn", events.FormatTime(s.terms.GetEndsAt().AsTime()))
	case state == pb.Stock_paused:
		return nil, pb.Refuse(pb.Refusal_paused, "the sale is paused; resume it to have it drawn")
	case state == pb.Stock_scheduled:
		return nil, pb.Refuse(pb.Refusal_not_started, "by the node's clock, the draw is open until %s", events.FormatTime(s.terms.GetStartsAt().AsTime()))
	}
	drawn := s.drawn(beacon.Seed(round.GetSignature(), s.id), now)
	drawn.Terms.BeaconSignature = round.GetSignature()
	return drawn, nil
}

func (s *Sale) drawn(seed []byte, now time.Time) *pb.SaleDrawn {
	terms := copyToChange(s.terms)
	terms.Version, terms.Seed, terms.DrawnAt = terms.GetVersion()+1, seed, timestamp(now.UnixMicro())
	return &pb.SaleDrawn{Terms: terms, Seed: seed}
}

// ErrDrawInRecovery answers a beacon's round while the log is being recovered.
var ErrDrawInRecovery = pb.Refuse(pb.Refusal_paused, "no draw is made while the log is being recovered from a backup")

// noteBeacon sets the round that the terms imply.
func noteBeacon(terms *pb.Terms) *pb.Refusal {
	switch {
	case !terms.GetDrawBeacon():
	case !terms.GetHasDraw():
		return invalid("draw_beacon needs a draw_opens_at")
	default:
		terms.BeaconRound = beacon.RoundFor(terms.GetStartsAt().AsTime())
	}
	return nil
}

// patchBeacon lets nobody who may know a draw's seed swap it for another.
func patchBeacon(terms, before *pb.Terms, patch *pb.TermsPatch, now time.Time) *pb.Refusal {
	setIfGiven(&terms.DrawBeacon, patch.DrawBeacon)
	if before.GetHasDraw() && terms.GetDrawBeacon() != before.GetDrawBeacon() {
		return invalid("draw_beacon cannot change once the sale has a draw; end this sale, and create another")
	}
	from, to := before.GetStartsAt().AsTime(), terms.GetStartsAt().AsTime()
	if soon := now.Add(beaconNotice); before.GetDrawBeacon() && !from.Equal(to) && (!from.After(soon) || !to.After(soon)) {
		return invalid("with draw_beacon, starts_at can change only while the old time (%s) and the new are both over a minute away, "+
			"since it picks the beacon's round; to hold the draw back, pause the sale", events.FormatTime(from))
	}
	return noteBeacon(terms)
}

// awaitingBeacon is the refusal between the start and the draw, which the beacon's round comes at least 10 s after. It
// is nil at any other time.
func (s *Segment) awaitingBeacon(now time.Time) *pb.Refusal {
	if !s.terms.GetDrawBeacon() || !drawIsDue(s.terms, now) || s.recovery.Active {
		return nil
	}
	return pb.Refuse(pb.Refusal_not_started, "the draw has closed, and awaits round %d of its beacon, due at %s",
		s.terms.GetBeaconRound(), events.FormatTime(beacon.DueAt(s.terms.GetBeaconRound())))
}
