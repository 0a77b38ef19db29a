package rules

import (
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// maxEntries is a variable so that a test can fill a line.
var maxEntries int64 = domain.MaxEntries

// DecideEntry has a purchase wait that would be sold out, if it and the terms allow that. It must just have been found short.
func (s *Segment) DecideEntry(p *pb.Purchase, now time.Time, nonce uint64) (decision Decision, waits bool) {
	if !p.GetWait() || !s.terms.GetWaitingList() {
		return Decision{}, false
	}
	cart, _ := readCart(s.items, p.GetItem(), p.GetQuantity(), p.GetLines())
	return s.decideJoin(p, cart, now, nonce), true
}

// decideDrawEntry needs no stock, and so no round.
func (s *Segment) decideDrawEntry(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) Decision {
	if s.overLimit(p.GetUserId(), cart) != nil {
		obstacle, _ := s.obstacle(p.GetUserId(), cart, now)
		return obstacle
	}
	return s.decideJoin(p, cart, now, nonce)
}

func (s *Segment) decideJoin(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) Decision {
	if s.lines.entries*int64(s.terms.GetSegments()) >= maxEntries {
		return refuse(pb.Refusal_line_full, "the line is full: a sale takes about %d entries, an equal part in each segment", maxEntries)
	}
	r := s.newReservation(p, cart, now, nonce)
	r.Status = pb.Reservation_waiting
	return Decision{Outcome: &pb.Outcome{Reservation: r}, Event: &pb.LineJoined{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Source: pb.Source_http,
		Confirmed: p.GetConfirm(), Reference: p.GetReference(), IdempotencyKey: p.GetIdempotencyKey(), Metadata: p.GetMetadata(),
		Draw: s.terms.AwaitsDraw() && !drawIsDue(s.terms, now), QueuedAt: timestamp(max(now.UnixMicro(), s.lines.lastQueuedAt)),
	}}
}

func left(r *pb.Reservation, reason pb.LineLeft_Reason, source pb.Source) *pb.LineLeft {
	return &pb.LineLeft{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Reason: reason, Source: source,
	}
}

// DecideUnserved ends one entry of a sale that has ended. It is nil if there is none.
func (s *Segment) DecideUnserved(now time.Time) *pb.LineLeft {
	if s.lines.entries == 0 || s.terms.StateAt(now) != pb.Stock_ended {
		return nil
	}
	ordinal, _ := s.anyEntry()
	return left(s.reservation(ordinal), pb.LineLeft_unserved, pb.Source_timer)
}

// LineDeadline is when time next bears on the segment's entries: at the draw, or at the sale's end. It is zero for never.
func (s *Segment) LineDeadline(now time.Time) time.Time {
	if s.lines.entries == 0 {
		return time.Time{}
	}
	if starts := s.terms.GetStartsAt().AsTime(); s.terms.AwaitsDraw() && now.Before(starts) && (s.terms.GetEndsAt() == nil || s.terms.GetEndsAt().AsTime().After(starts)) {
		return starts
	}
	if ends := s.terms.GetEndsAt().AsTime(); now.Before(ends) {
		return ends
	}
	return time.Time{}
}

// DecideLineReceive takes in what the pool has granted to entries and the segment has not yet received.
func (s *Segment) DecideLineReceive(grantedTotals domain.Cart) *pb.LineStockReceived {
	m, moves := moveOf(s.items, s.lineReceived, s.lineReceived.Below(grantedTotals))
	if !moves {
		return nil
	}
	return &pb.LineStockReceived{Quantity: m.quantity, ReceivedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// DecideServe sells to an entry that a grant has just brought units for. It is nil if the entry has left, or the sale
// has been paused or has ended. The start is not looked at: by the sale's clock it has passed.
func (s *Segment) DecideServe(ordinal int64, now time.Time) *pb.StockReserved {
	state := s.terms.StateAt(now)
	if ordinal < 0 || ordinal >= int64(s.book.count) || state == pb.Stock_paused || state == pb.Stock_ended {
		return nil
	}
	e := s.book.at(uint32(ordinal))
	if !e.is(pb.Reservation_waiting) || int64(e.quantity) > s.withheld.Of(int(e.item)) {
		return nil
	}
	r := s.reservation(uint32(ordinal))
	served := &pb.StockReserved{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Source: pb.Source_line,
		Confirmed: e.has(outright), Reference: r.GetReference(), IdempotencyKey: string(s.book.read(e.key())), Metadata: r.GetMetadata(),
	}
	if !served.GetConfirmed() {
		served.ExpiresAt = timestamp(now.Add(time.Duration(s.terms.ServedHoldSeconds()) * time.Second).UnixMicro())
	}
	return served
}
