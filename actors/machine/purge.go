package machine

import (
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	replyGone    = &pb.Reply{Refusal: domain.ErrGone}
	errUnchecked = pb.Refuse(pb.Refusal_busy, "not every segment has said that it has no holds; ask again")
)

// earlyPurge is one that came just after the sale's end.
type earlyPurge struct {
	at     time.Time
	lateAt int64
	answer Answer
}

func (s *sale) purge(lateAt int64, answer Answer, now time.Time) {
	if at := s.state.EndedEverywhereAt(); s.state.CheckEnded(now) == nil && now.Before(at) {
		s.earlyPurges = append(s.earlyPurges, earlyPurge{at, lateAt, answer})
	} else {
		s.purgeNow(lateAt, answer, now)
	}
}

func (s *sale) advancePurges(now time.Time) (deadline time.Time) {
	waiting := s.earlyPurges
	s.earlyPurges = nil
	for _, p := range waiting {
		if now.Before(p.at) {
			s.earlyPurges, deadline = append(s.earlyPurges, p), earlier(deadline, p.at)
		} else {
			s.purgeNow(p.lateAt, p.answer, now)
		}
	}
	return deadline
}

// purgeNow logs SalePurged once every segment obeys the sale's end and has no holds, since none can then get one.
func (s *sale) purgeNow(lateAt int64, answer Answer, now time.Time) {
	if refusal := s.state.CheckEndedEverywhere(now); refusal != nil {
		s.reply(answer, &pb.Reply{Refusal: refusal})
		return
	}
	terms := s.state.TermsForSegments()
	check := &pb.Request{Kind: &pb.Request_CheckFinished{CheckFinished: terms}}
	s.tellSegments(check, errUnchecked, func(refusal *pb.Refusal, receipts []*pb.Receipt) {
		now := s.host.Now()
		switch {
		case refusal != nil:
		case s.state.Purged():
			refusal = domain.ErrGone
		case late(lateAt, now):
			refusal = errLate
		case s.journal.failure != nil:
			refusal = errLogDown
		case s.fenceAfter(terms.GetVersion(), now):
			s.purgeNow(lateAt, answer, now)
			return
		default:
			var purged *pb.SalePurged
			if purged, refusal = s.state.DecidePurge(terms.GetVersion()); purged != nil {
				s.record(purged, now)
				for segment, receipt := range receipts { // A log that has gone back may have holds again.
					s.journal.need(events.SegmentStream(s.stream.Sale, segment), receipt)
				}
				s.endLife(answer)
				return
			}
		}
		s.reply(answer, &pb.Reply{Refusal: refusal})
	})
}

// fenceAfter reports whether the segments, which have finished under a version of the terms, must be asked again under
// a fence. On a shared log a purchase from before the end may still be on its way, from a node that has since died.
func (s *sale) fenceAfter(checked int64, now time.Time) bool {
	if !s.journal.shared || checked == s.fenceVersion {
		return false
	}
	if checked == s.state.Terms().GetVersion() {
		s.record(s.state.DecideFence(), now)
		s.fenceVersion = s.state.Terms().GetVersion()
	}
	return s.fenceVersion == s.state.Terms().GetVersion()
}

// endLife follows SalePurged. A segment that misses the news is out of reach as soon as the nodes have read that event.
func (s *sale) endLife(answer Answer) {
	waiting, recalling := s.next, s.recalling
	s.next, s.recalling = round{}, nil
	s.journal.whenDurable(func(failure *pb.Refusal) {
		refusal := domain.ErrGone
		if failure != nil {
			refusal = errLogDown
		}
		if waiting.refuse(refusal); recalling != nil {
			recalling.refuse(refusal)
		}
	})
	s.tellSegments(&pb.Request{Kind: &pb.Request_Forget{Forget: new(pb.Signal)}}, errUnchecked, func(refusal *pb.Refusal, _ []*pb.Receipt) {
		if refusal == errUnchecked {
			refusal = nil
		}
		answer(&pb.Reply{Refusal: refusal})
	})
}

func (s *segment) checkFinished(answer Answer, now time.Time) {
	if !s.releaseDue(now) {
		answer(&pb.Reply{Refusal: errExpiring})
		return
	}
	s.closeLine(now)
	s.replyWithReceipt(answer, &pb.Reply{Refusal: s.state.CheckFinished(now)})
}

// forget has the machine answer gone until the nodes have read of the purge, and drop its state once it owes nothing.
func (m *Machine) forget(now time.Time) {
	m.goneUntil = now.Add(waitTimeout)
	for _, e := range m.early {
		e.answer(replyGone)
	}
	m.early = nil
}
