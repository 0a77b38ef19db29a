package machine

import (
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// adjust decides an adjustment afresh, and reports whether that settled it.
func (s *sale) adjust(w withdrawal, now time.Time) bool {
	if late(w.lateAt, now) {
		w.reply.refuse(errLate)
		return true
	}
	adjusted, reply := s.state.DecideAdjustment(w.adjustment)
	if adjusted != nil {
		// Once the first event has landed the rest will follow, so a later append that fails must not be told as a refusal.
		first := s.journal.decided + 1
		s.recordAdjustment(adjusted, w.by, now)
		w.reply(reply, first)
	} else if reply != nil {
		w.reply(reply)
	}
	return reply != nil
}

// finishAdjustment logs what a crash has cut off. It must come before any other decision of the sale.
func (s *sale) finishAdjustment(now time.Time) {
	if next := s.state.ContinueAdjustment(); next != nil {
		s.recordAdjustment(next, "", now)
	}
}

// recordAdjustment logs an event of an adjustment, and all that follow it.
func (s *sale) recordAdjustment(adjusted *pb.StockAdjusted, by string, now time.Time) {
	var items domain.ItemSet
	for ; adjusted != nil; adjusted = s.state.ContinueAdjustment() {
		domain.Attribute(adjusted, by)
		s.record(adjusted, now)
		if splitAdjustments && adjusted.GetLinesLeft() > 0 {
			s.journal.openAnother()
		}
		effect := domain.EffectOf(adjusted)
		units, _ := s.state.Items().Cart(effect.Units, effect.Lines)
		items.AddCart(units)
	}
	s.lookAtWaitingList(items)
	if r := s.recalling; r != nil {
		r.survey.limitTo(s.state.Pool())
	}
}
