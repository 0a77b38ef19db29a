package rules

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// A draw and the closing of a waiting list cannot be undone, so this file refuses the terms that would bring either about by mistake.

// presentSlack is how long ago a time may be that its sender took for the present.
const presentSlack = time.Minute

// opened says where entries may have joined. The terms alone do not, since they may have changed since.
type opened struct{ draw, waitingList bool }

// through adds what has opened under the terms that have held since one time, up to another.
func (o opened) through(terms *pb.Terms, since, now time.Time) opened {
	first := since
	if opens := cmp.Or(terms.GetEarlyStartsAt(), terms.GetStartsAt()); opens != nil && opens.AsTime().After(since) {
		first = opens.AsTime()
	}
	sold := (first.Equal(since) || !now.Before(first)) && domain.StateForEarlyBuyers(terms, first) == pb.Stock_open
	return opened{draw: o.draw || reached(terms.GetDrawOpensAt(), now), waitingList: o.waitingList || sold && terms.GetWaitingList()}
}

// reached is false for a time that is not set.
func reached(at *timestamppb.Timestamp, now time.Time) bool {
	return at != nil && !now.Before(at.AsTime())
}

// howToEnter ends the refusal of a purchase before the start, so that a buyer does not miss the draw by trying again then.
func howToEnter(terms *pb.Terms, now time.Time) string {
	const advice = ": to enter, send the purchase with wait set to true"
	switch opens := terms.GetDrawOpensAt(); {
	case domain.DrawOpenAt(terms, now):
		return ", and its draw is open" + advice
	case opens != nil && now.Before(opens.AsTime()) && terms.GetWaitingList():
		return ", and its draw opens at " + events.FormatTime(opens.AsTime()) + advice
	default:
		return ""
	}
}

// checkSlips holds new terms against the sale's, which are nil before it is created.
func (s *Sale) checkSlips(terms *pb.Terms, now time.Time) *pb.Refusal {
	before, has := s.terms, s.opened.through(s.terms, s.lastEventAt, now)
	starts, opens := terms.GetStartsAt(), terms.GetDrawOpensAt()
	addsDraw := opens != nil && before.GetDrawOpensAt() == nil
	movedFarBack := func(from, to *timestamppb.Timestamp) bool { return before != nil && movesFarBack(from, to, now) }
	switch {
	case addsDraw && !before.GetHasDraw() && has.waitingList:
		return invalid("a draw cannot be added once the waiting list has been open, since its entries would pass those who have waited; " +
			"create another sale for the draw")
	case addsDraw && reached(starts, now):
		return invalid("starts_at (%s) has passed, so the sale would be drawn before anyone could enter; set starts_at to a time to come",
			events.FormatTime(starts.AsTime()))
	case has.draw && (starts == nil && before.GetStartsAt() != nil || opens == nil && before.GetDrawOpensAt() != nil):
		return invalid("the draw has opened, so starts_at and draw_opens_at cannot be cleared; move starts_at to draw at another time, " +
			"set waiting_list to false to take no more entries, or end the sale to call the draw off")
	case (opens != nil || has.draw) && movedFarBack(before.GetStartsAt(), starts):
		return invalid("starts_at (%s) is over a minute ago, and the sale would be drawn at once, for good; to draw now, set starts_at to the present (%s)",
			events.FormatTime(starts.AsTime()), events.FormatTime(now))
	case terms.GetHasLine() && !terms.GetEnded() && movedFarBack(before.GetEndsAt(), terms.GetEndsAt()):
		return invalid("ends_at (%s) is over a minute ago, and every entry would leave the waiting list, for good; to end the sale now, "+
			"use POST /v1/sales/%s/end", events.FormatTime(terms.GetEndsAt().AsTime()), s.id)
	default:
		return nil
	}
}

func movesFarBack(from, to *timestamppb.Timestamp, now time.Time) bool {
	return to != nil && !proto.Equal(from, to) && to.AsTime().Before(now.Add(-presentSlack))
}

// checkItemEnds looks only at the items that the sale had before, since nobody waits for a new one.
func checkItemEnds(terms, before *pb.Terms, now time.Time) *pb.Refusal {
	if !terms.GetHasLine() || domain.SameSlice(terms.GetItems(), before.GetItems()) {
		return nil
	}
	for index, had := range before.GetItems() {
		if end := terms.GetItems()[index].GetEndsAt(); movesFarBack(had.GetEndsAt(), end, now) {
			return invalid("item %q: ends_at (%s) is over a minute ago, and every entry for the item would leave the waiting list, for good; "+
				"to end the item now, set its ends_at to the present (%s)", had.GetId(), events.FormatTime(end.AsTime()), events.FormatTime(now))
		}
	}
	return nil
}
