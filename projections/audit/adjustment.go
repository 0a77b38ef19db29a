package audit

import (
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func (s *sale) adjust(e *events.Recorded, p *pb.StockAdjusted) {
	c := s.adjusted(e, p)
	s.post(e, c, entry{total: +1, pool: +1})
	if p.GetTotal() != s.whole.total {
		s.blame(e, CheckConservation, "it states a total of %d, but the adjustments add up to %d", p.GetTotal(), s.whole.total)
	}
	if len(s.unadjusted) > 0 {
		s.continueAdjustment(e, c)
	} else {
		s.beginAdjustment(e, p)
	}
	if p.GetLinesLeft() != int64(len(s.unadjusted)) {
		s.blame(e, CheckCart, "it states that %d lines of the adjustment are left, and %d are", p.GetLinesLeft(), len(s.unadjusted))
	}
}

// adjusted reads an adjustment's units. Unlike those of a cart, they can be below 0.
func (s *sale) adjusted(e *events.Recorded, p *pb.StockAdjusted) cart {
	c, lines := cart{quantity: p.GetDelta()}, p.GetLines()
	if len(lines) == 0 && (len(s.items) > 0 || p.GetItem() != "") {
		lines = []*pb.Line{{Item: p.GetItem(), Quantity: p.GetDelta()}}
	}
	var sum int64
	for _, l := range lines {
		sum += l.GetQuantity()
		if index, known := s.itemIndexes[l.GetItem()]; known {
			c.lines = append(c.lines, line{index, l.GetQuantity()})
		} else {
			s.blame(e, CheckCart, "the sale has no item %q", l.GetItem())
		}
	}
	if len(lines) > 0 && sum != p.GetDelta() {
		s.blame(e, CheckCart, "its lines add up to %d, and its delta is %d", sum, p.GetDelta())
	}
	return c
}

func (s *sale) beginAdjustment(e *events.Recorded, p *pb.StockAdjusted) {
	if s.adjustmentKeys.repeats("", p.GetIdempotencyKey()) {
		s.blame(e, CheckOnce, "an earlier adjustment has the same idempotency key")
	}
	for index, delta := range p.GetPendingDeltas() {
		if delta != 0 {
			s.unadjusted = append(s.unadjusted, line{index, delta})
		}
	}
}

func (s *sale) continueAdjustment(e *events.Recorded, c cart) {
	due := s.unadjusted[:min(len(c.lines), len(s.unadjusted))]
	if s.unadjusted = s.unadjusted[len(due):]; !slices.Equal(due, c.lines) {
		s.blame(e, CheckCart, "its lines are not those that the adjustment's first event left pending")
	}
}

// checkAdjustmentWhole is for every event of the sale's own stream.
func (s *sale) checkAdjustmentWhole(e *events.Recorded) {
	if _, adjusts := e.Payload.(*pb.StockAdjusted); !adjusts && len(s.unadjusted) > 0 {
		s.blame(e, CheckCart, "the adjustment before it still lacks %d lines", len(s.unadjusted))
		s.unadjusted = nil
	}
}
