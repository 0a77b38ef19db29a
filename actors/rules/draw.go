package rules

import (
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// drawIsDue reports whether terms await a draw whose time has come. A paused sale waits, so that it can be postponed,
// and one that ends first is never drawn.
func drawIsDue(terms *pb.Terms, now time.Time) bool {
	return domain.AwaitsDraw(terms) && domain.StateAt(terms, now) == pb.Stock_open
}

// noteWaitingList sets the terms that outlast waiting_list and draw_opens_at.
func noteWaitingList(terms *pb.Terms) {
	terms.HasDraw = terms.GetHasDraw() || terms.GetDrawOpensAt() != nil
	terms.HasLine = terms.GetHasLine() || terms.GetHasDraw() || terms.GetWaitingList()
}

func patchWaitingList(terms, before *pb.Terms, patch *pb.TermsPatch) *pb.Refusal {
	if patch.DrawOpensAt != nil {
		terms.DrawOpensAt = patch.GetDrawOpensAt().GetTime()
		terms.WaitingList = terms.GetWaitingList() || before.GetDrawOpensAt() == nil && terms.GetDrawOpensAt() != nil
	}
	setIfGiven(&terms.WaitingList, patch.WaitingList)
	setIfGiven(&terms.LineHoldSeconds, patch.LineHoldSeconds)
	noteWaitingList(terms)
	moved := !proto.Equal(terms.GetStartsAt(), before.GetStartsAt()) || !proto.Equal(terms.GetDrawOpensAt(), before.GetDrawOpensAt())
	if moved && len(before.GetSeed()) > 0 {
		return pb.Refuse(pb.Refusal_already_drawn, "the sale was drawn at %s, so starts_at and draw_opens_at cannot change",
			events.FormatTime(before.GetDrawnAt().AsTime()))
	}
	return nil
}

func checkDrawOpening(terms *pb.Terms) *pb.Refusal {
	return checkBeforeStart(terms, "draw_opens_at", terms.GetDrawOpensAt())
}
