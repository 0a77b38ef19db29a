package machine

import (
	"encoding/binary"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// keptSeed is what an activation knows of the seed that is kept beside the log.
type keptSeed struct {
	// value is nil until the store has given it, and so is durable.
	value []byte
	// missing is set if the store lacked the seed that the terms commit to. The draw then waits for good.
	missing bool
	// recheck is set from the decision of a commitment, at the revision committedAt, until the seed has been stored
	// again after it. A failover between the seed's write and the commitment's may have lost the first.
	recheck     bool
	committedAt events.Revision
	asking      bool
	askAt       time.Time
	// waiting has the commands that cannot be decided without the seed, oldest first.
	waiting []seedWaiter
}

type seedWaiter struct {
	request  *pb.Request
	reply    replier
	deadline time.Time
}

func (s *sale) awaitSeed(request *pb.Request, reply replier, now time.Time) {
	s.seed.waiting = append(s.seed.waiting, seedWaiter{request, reply, now.Add(waitTimeout)})
}

// recordTerms records an event with new terms, and gives them a commitment if they need one. It records nothing, and
// reports false, if the seed must be stored first.
func (s *sale) recordTerms(event events.Payload, terms *pb.Terms, by string, now time.Time) bool {
	if !rules.NeedsCommitment(terms) {
		s.recordCommand(event, by, now)
		return true
	}
	if s.seed.value == nil {
		return false
	}
	rules.Commit(terms, s.seed.value)
	s.recordCommand(event, by, now)
	s.recheckSeed()
	return true
}

func (s *sale) recheckSeed() {
	s.seed.recheck, s.seed.committedAt = true, s.journal.decided
}

// mayDraw reports whether the sale awaits a draw that it makes by itself, from the kept seed.
func (s *sale) mayDraw(now time.Time) bool {
	terms := s.state.Terms()
	return domain.AwaitsDraw(terms) && !terms.GetDrawBeacon() && !s.recovering && domain.StateAt(terms, now) != pb.Stock_ended
}

// drawIfDue returns when it next may be.
func (s *sale) drawIfDue(now time.Time) (deadline time.Time) {
	if !s.mayDraw(now) || s.seed.value == nil || s.journal.failure != nil {
		return time.Time{}
	}
	version := s.state.Terms().GetVersion()
	if committed := s.state.DecideCommitment(s.seed.value); committed != nil {
		s.recordInParts(committed, now)
		s.recheckSeed()
	}
	if drawn := s.state.DecideDraw(now, s.seed.value); drawn != nil {
		s.recordInParts(drawn, now)
	}
	if s.state.Terms().GetVersion() > version {
		s.push(func(*pb.Reply, ...events.Revision) {})
	}
	if starts := s.state.Terms().GetStartsAt().AsTime(); now.Before(starts) {
		return starts
	}
	return time.Time{}
}

// drawIsImminent reports whether the draw will be made as soon as the store has given the seed.
func (s *sale) drawIsImminent(now time.Time) bool {
	return s.mayDraw(now) && s.state.DrawIsDue(now) && !s.seed.missing
}

func (s *sale) drawFromBeacon(round *pb.BeaconRound, by string, reply replier, now time.Time) {
	drawn, refusal := s.state.DecideBeaconDraw(round, now)
	switch {
	case refusal != nil:
		reply.refuse(refusal)
	case drawn == nil:
		reply(&pb.Reply{Sale: s.state.Describe(), Replayed: true})
	case s.recovering:
		reply.refuse(rules.ErrDrawInRecovery)
	default:
		s.recordCommand(drawn, by, now)
		s.push(reply, s.journal.decided)
	}
}

// advanceSeed asks the store for the seed if that is needed, and gives up on the commands that have waited too long.
func (s *sale) advanceSeed(now time.Time) (deadline time.Time) {
	k := &s.seed
	for len(k.waiting) > 0 && !now.Before(k.waiting[0].deadline) {
		k.waiting[0].reply.refuse(s.undecided())
		k.waiting = k.waiting[1:]
	}
	if len(k.waiting) > 0 {
		deadline = k.waiting[0].deadline
	}
	needed := k.recheck && s.journal.durable >= k.committedAt || k.value == nil && (len(k.waiting) > 0 || s.mayDraw(now))
	switch {
	case !needed || k.asking:
	case now.Before(k.askAt):
		deadline = earlier(deadline, k.askAt)
	default:
		candidate := s.candidateSeed()
		k.asking = true
		s.host.KeepSeed(candidate, func(seed []byte, err error) {
			s.journal.resume(func() { s.takeSeed(seed, err, s.host.Now()) })
		})
	}
	return deadline
}

// undecided refuses a command that has waited for the seed. It may repeat one that is still on its way into the log.
func (s *sale) undecided() *pb.Refusal {
	if s.journal.failure != nil {
		return errUnanswered
	}
	return errLogDown
}

// candidateSeed is what the store should keep if it has no seed. No new one may take the place of a seed that is lost.
func (s *sale) candidateSeed() []byte {
	if s.seed.value != nil || len(s.state.Terms().GetCommitment()) > 0 {
		return s.seed.value
	}
	var seed []byte
	for len(seed) < domain.SeedBytes {
		seed = binary.BigEndian.AppendUint64(seed, s.host.Random())
	}
	return seed
}

func (s *sale) takeSeed(seed []byte, err error, now time.Time) {
	k, terms := &s.seed, s.state.Terms()
	if k.asking = false; err != nil {
		k.askAt = now.Add(retryBackoff)
		return
	}
	k.recheck = false
	if k.missing = len(terms.GetCommitment()) > 0 && !rules.CommitsTo(terms, seed); k.missing {
		k.askAt = now.Add(damageBackoff)
	} else {
		k.value = seed
	}
	waiting := k.waiting
	k.waiting = nil
	for _, w := range waiting {
		switch {
		case s.journal.failure != nil:
			w.reply.refuse(errUnanswered)
		case late(w.request.GetDeadlineUs(), now):
			w.reply.refuse(errLate)
		default:
			s.handle(w.request, w.reply, now)
		}
	}
}
