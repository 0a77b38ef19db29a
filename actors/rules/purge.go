package rules

import (
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// clockAllowance is how far the clocks of two nodes may differ without harm to a purge.
const clockAllowance = time.Second

var (
	errNotEnded   = pb.Refuse(pb.Refusal_sale_in_use, "the sale has not ended")
	errHasHolds   = pb.Refuse(pb.Refusal_sale_in_use, "the sale still has holds; confirm or cancel them, or let them expire")
	errHasEntries = pb.Refuse(pb.Refusal_sale_in_use, "the sale's waiting list is still being closed")
	errChanged    = pb.Refuse(pb.Refusal_sale_in_use, "the sale's terms have just been changed")
)

// Purged reports whether the sale's life is over.
func (s *Sale) Purged() bool { return s.purged }

// CheckEnded refuses the purge of a sale that may yet sell.
func (s *Sale) CheckEnded(now time.Time) *pb.Refusal {
	if domain.StateAt(s.terms, now) != pb.Stock_ended {
		return errNotEnded
	}
	return nil
}

// EndedEverywhereAt is when the sale has ended on a slow clock too. Until then a segment that has said it is finished
// could move to such a node, and sell. It is zero for a sale that a command has ended, which no clock can open.
func (s *Sale) EndedEverywhereAt() time.Time {
	if s.terms.GetEnded() {
		return time.Time{}
	}
	return s.terms.GetEndsAt().AsTime().Add(clockAllowance)
}

// CheckEndedEverywhere is CheckEnded for a purge that has waited until then, unless the end has moved since.
func (s *Sale) CheckEndedEverywhere(now time.Time) *pb.Refusal {
	if refusal := s.CheckEnded(now); refusal != nil || !now.Before(s.EndedEverywhereAt()) {
		return refusal
	}
	return errChanged
}

// DecidePurge follows the word of every segment that it has finished under a version of the terms.
func (s *Sale) DecidePurge(checkedVersion int64) (*pb.SalePurged, *pb.Refusal) {
	if s.terms.GetVersion() != checkedVersion {
		return nil, errChanged
	}
	return &pb.SalePurged{Segments: s.terms.GetSegments()}, nil
}

// CheckFinished refuses unless the segment has no hold, and under its terms can get none.
func (s *Segment) CheckFinished(now time.Time) *pb.Refusal {
	_, holds := s.NextExpiry()
	switch {
	case s.recovery.Active:
		return ErrPurgeInRecovery
	case domain.StateAt(s.terms, now) != pb.Stock_ended:
		return errNotEnded
	case holds:
		return errHasHolds
	case s.waiting.entries > 0:
		return errHasEntries
	default:
		return nil
	}
}
