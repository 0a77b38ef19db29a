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
