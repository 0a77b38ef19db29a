package sim

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

// reached is false for a time that is not set.
func reached(at *timestamppb.Timestamp, now time.Time) bool {
	return at != nil && !now.Before(at.AsTime())
}

func ended(terms *pb.Terms, now time.Time) bool {
	return terms.GetEnded() || reached(terms.GetEndsAt(), now)
}

func stopped(terms *pb.Terms, now time.Time) bool { return terms.GetPaused() || ended(terms, now) }

func started(terms *pb.Terms, early bool, now time.Time) bool {
	return terms.GetStartsAt() == nil || reached(terms.GetStartsAt(), now) || early && reached(terms.GetEarlyStartsAt(), now)
}

func undrawn(terms *pb.Terms) bool { return terms.GetDrawOpensAt() != nil && terms.GetSeed() == nil }

// drawHasOpened reports whether a purchase that waits can enter before the start.
func drawHasOpened(terms *pb.Terms, now time.Time) bool {
	return undrawn(terms) && terms.GetWaitingList() && reached(terms.GetDrawOpensAt(), now)
}

// ownTermsOf is nil in a sale without items, and for an item that the terms lack.
func ownTermsOf(terms *pb.Terms, item int) *pb.Item {
	if item < 0 || item >= len(terms.GetItems()) {
		return nil
	}
	return terms.GetItems()[item]
}

// endedFor is ended for the sale or for one of its items.
func endedFor(terms *pb.Terms, item int, now time.Time) bool {
	return ended(terms, now) || reached(ownTermsOf(terms, item).GetEndsAt(), now)
}

func itemStarted(terms *pb.Terms, item int, now time.Time) bool {
	starts := ownTermsOf(terms, item).GetStartsAt()
	return starts == nil || reached(starts, now)
}

// outsideWindow reports whether a change takes more of an item that has ended or has not started.
func outsideWindow(terms *pb.Terms, change units, now time.Time) bool {
	for item, count := range change {
		if count > 0 && (endedFor(terms, item, now) || !itemStarted(terms, item, now)) {
			return true
		}
	}
	return false
}
