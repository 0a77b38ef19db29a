package audit

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Bypassed counts an item's units that did not go through its waiting list. That breaks no rule, but staff could use it
// to serve a friend, so a Verdict shows it.
type Bypassed struct {
	// SoldInRecovery and SoldEarly include units that are held, and not those that came back to the sale.
	SoldInRecovery int64 `json:"sold_in_recovery"`
	SoldEarly      int64 `json:"sold_early"`
	// Withdrawn counts from the opening of the draw. A restock does not lower it, since it may come when nobody waits.
	Withdrawn int64 `json:"withdrawn"`
}

// Units is the sum of the counts.
func (b Bypassed) Units() int64 { return b.SoldInRecovery + b.SoldEarly + b.Withdrawn }

// bypasses has the counts of Bypassed, each by the item's index.
type bypasses struct {
	inRecovery, early, withdrawn unitsByItem
	// countOf has the count that a reservation belongs to, if any.
	countOf map[entryKey]unitsByItem
}

type unitsByItem map[int]int64

func newBypasses() bypasses {
	return bypasses{unitsByItem{}, unitsByItem{}, unitsByItem{}, map[entryKey]unitsByItem{}}
}

func (b bypasses) of(item int) Bypassed {
	return Bypassed{SoldInRecovery: b.inRecovery[item], SoldEarly: b.early[item], Withdrawn: b.withdrawn[item]}
}

func (b bypasses) note(s *sale, e *events.Recorded) {
	switch p := e.Payload.(type) {
	case *pb.StockAdjusted:
		if s.drawHasOpened(e) {
			b.noteWithdrawal(s, p)
		}
	case step:
		b.noteStep(s, p)
	}
}

// drawHasOpened also goes by the entries, so that moving draw_opens_at hides nothing.
func (s *sale) drawHasOpened(e *events.Recorded) bool {
	opens := s.terms.GetDrawOpensAt()
	return s.terms.GetHasDraw() && (s.waiters.Len() > 0 || opens != nil && !e.Time.Before(opens.AsTime()))
}

func (b bypasses) noteWithdrawal(s *sale, p *pb.StockAdjusted) {
	lines := p.GetLines()
	if len(lines) == 0 {
		lines = []*pb.Line{{Item: p.GetItem(), Quantity: p.GetDelta()}}
	}
	for _, l := range lines {
		b.withdrawn[s.itemIndexes[l.GetItem()]] += max(0, -l.GetQuantity())
	}
}

func (b bypasses) noteStep(s *sale, p step) {
	id, _ := parseID(s.id, p.GetReservationId())
	if p, ok := p.(*pb.StockReserved); ok && p.GetSource() != pb.Source_line {
		if p.GetRecovery() {
			b.countOf[id.key()] = b.inRecovery
		} else if p.GetEarly() {
			b.countOf[id.key()] = b.early
		}
	}
	count, bypassed := b.countOf[id.key()]
	if !bypassed {
		return
	}
	switch p := p.(type) {
	case *pb.StockReserved:
		count.add(s, +1, p.GetQuantity(), p.GetLines())
	case *pb.ReservationRetaken:
		count.add(s, +1, p.GetQuantity(), p.GetLines())
	case *pb.ReservationChanged:
		count.add(s, +1, p.GetQuantity(), p.GetLines())
		count.add(s, -1, p.GetPreviousQuantity(), p.GetPreviousLines())
	case *pb.ReservationReleased:
		count.add(s, -1, p.GetQuantity(), p.GetLines())
	case *pb.UnitsRefunded:
		if p.GetRestock() {
			count.add(s, -1, p.GetQuantity(), p.GetLines())
		}
	}
}

func (u unitsByItem) add(s *sale, sign, quantity int64, lines []*pb.Line) {
	if len(lines) == 0 {
		u[0] += sign * quantity
	}
	for _, l := range lines {
		u[s.itemIndexes[l.GetItem()]] += sign * l.GetQuantity()
	}
}
