package machine

import (
	"time"

	"flashsale/actors/rules"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var replyGone = &pb.Reply{Refusal: domain.ErrGone}

// pendingPurge is a purge that has no answer yet.
type pendingPurge struct {
	// at is set if it came just after the sale's end, and must wait until then.
	at     time.Time
	by     string
	lateAt int64
	reply  replier
}

func (s *sale) purge(p pendingPurge, now time.Time) {
	if s.recovering {
		p.reply.refuse(rules.ErrPurgeInRecovery)
	} else if p.at = s.state.EndedEverywhereAt(); s.state.CheckEnded(now) == nil && now.Before(p.at) {
		s.earlyPurges = append(s.earlyPurges, p)
	} else {
		s.purgeNow(p, now)
	}
}

func (s *sale) advancePurges(now time.Time) (deadline time.Time) {
	waiting := s.earlyPurges
	s.earlyPurges = nil
	for _, p := range waiting {
		if now.Before(p.at) {
			s.earlyPurges, deadline = append(s.earlyPurges, p), earlier(deadline, p.at)
		} else {
			s.purgeNow(p, now)
		}
	}
	return deadline
}

// purgeNow logs SalePurged once every segment obeys the sale's end and has no holds, since none can then get one.
func (s *sale) purgeNow(p pendingPurge, now time.Time) {
	if refusal := s.state.CheckEndedEverywhere(now); refusal != nil {
		p.reply.refuse(refusal)
		return
	}
	terms := s.state.Terms()
	check := &pb.Request{Kind: &pb.Request_CheckFinished{CheckFinished: s.state.Adoption()}}
	s.tellSegments(check, errUnchecked, func(refusal *pb.Refusal) {
		now := s.host.Now()
		var purged *pb.SalePurged
		switch {
		case refusal != nil:
		case s.state.Purged():
			refusal = domain.ErrGone
		case late(p.lateAt, now):
			refusal = errLate
		case s.journal.failure != nil:
			refusal = errLogDown
		default:
			purged, refusal = s.state.DecidePurge(terms.GetVersion())
		}
		if refusal != nil {
			p.reply.refuse(refusal)
			return
		}
		s.recordCommand(purged, p.by, now)
		s.endLife(p.reply)
	})
}

// endLife follows SalePurged. A segment that misses the news is out of reach as soon as the nodes have read that event.
func (s *sale) endLife(reply replier) {
	s.next.refuse(domain.ErrGone)
	if s.recalling != nil {
		s.recalling.refuse(domain.ErrGone)
	}
	s.next, s.recalling = round{}, nil
	forget, written := &pb.Request{Kind: &pb.Request_Forget{Forget: new(pb.Signal)}}, s.journal.decided
	s.tellSegments(forget, errUnchecked, func(*pb.Refusal) { reply(new(pb.Reply), written) })
}

func (s *segment) checkFinished(reply replier, now time.Time) {
	if !s.releaseDue(now) {
		reply.refuse(errExpiring)
		return
	}
	s.closeWaitingList(now)
	reply(&pb.Reply{Refusal: s.state.CheckFinished(now)})
}

// forget has the machine answer gone until the nodes have read of the purge, and drop its state once it owes nothing.
func (m *Machine) forget(now time.Time) {
	m.goneUntil = now.Add(waitTimeout)
	for _, e := range m.early {
		e.answer(replyGone)
	}
	m.early = nil
}
