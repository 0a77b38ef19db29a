package rules

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// waitingLists is the entries that wait in a segment.
type waitingLists struct {
	byItem map[int]*waitingList
	// awaited has the items of byItem.
	awaited domain.ItemSet
	// ends has when the own windows of those items end. It may still have items that nobody awaits any more.
	ends    deadlines[int]
	entries int64
	// oldest is the lowest ordinal that waits, if any does.
	oldest uint32
	// unranked is set from the seed's arrival until the entries of the draw are in its order.
	unranked bool
	// lastQueuedAt is that of the latest entry.
	lastQueuedAt int64
	// servedAt has when the holds of served entries began.
	servedAt map[uint32]int64
	// weights is by ordinal, and ends at the last entry that has one.
	weights []uint8
}

// waitingList is a segment's part of one item's waiting list. While an entry waits, its expiresAt is its slot.
type waitingList struct {
	// draw is in the order of joining until it has been ranked.
	draw, later queue
	// queuedAt is by slot of later.
	queuedAt   []int64
	quantities quantities
}

// weightOf is 0 unless the reservation entered the draw with a weight above 1.
func (w *waitingLists) weightOf(ordinal uint32) int32 {
	if int(ordinal) >= len(w.weights) {
		return 0
	}
	return int32(w.weights[ordinal])
}

func (l *waitingList) queueOf(e *entry) *queue {
	if e.has(inDraw) {
		return &l.draw
	}
	return &l.later
}

func (s *Segment) enqueue(ordinal uint32, joined *pb.LineJoined) {
	e, queuedAt := s.book.at(ordinal), joined.GetQueuedAt().AsTime().UnixMicro()
	if weights := s.waiting.weights; joined.Weight != nil {
		s.waiting.weights = append(append(weights, make([]uint8, int(ordinal)-len(weights))...), uint8(joined.GetWeight()))
	}
	l := s.waiting.byItem[int(e.item)]
	if l == nil {
		l = new(waitingList)
		s.waiting.byItem[int(e.item)] = l
		s.waiting.awaited.Add(int(e.item))
		s.noteItemEnd(int(e.item))
	}
	e.expiresAt = int64(l.queueOf(e).push(ordinal, e.quantity))
	if !e.has(inDraw) {
		l.queuedAt = append(l.queuedAt, queuedAt)
	}
	l.quantities.add(int64(e.quantity), +1)
	if s.waiting.entries == 0 {
		s.waiting.oldest = ordinal
	}
	s.waiting.entries, s.waiting.lastQueuedAt = s.waiting.entries+1, queuedAt
}

func (s *Segment) dequeue(e *entry) {
	l := s.waiting.byItem[int(e.item)]
	l.queueOf(e).set(int(e.expiresAt), vacant)
	e.expiresAt = 0
	s.waiting.entries--
	if l.quantities.add(int64(e.quantity), -1); l.quantities.empty() {
		delete(s.waiting.byItem, int(e.item))
		s.waiting.awaited.Remove(int(e.item))
	}
	for s.waiting.entries > 0 && !s.book.at(s.waiting.oldest).is(pb.Reservation_waiting) {
		s.waiting.oldest++
	}
}

// anyEntry is one that waits. A list that the segment keeps always has one.
func (l *waitingList) anyEntry() (ordinal uint32) {
	if slot, found := l.draw.next(0, math.MaxInt64); found {
		return l.draw.ordinals[slot]
	}
	slot, _ := l.later.next(0, math.MaxInt64)
	return l.later.ordinals[slot]
}

func (s *Segment) noteItemEnd(item int) {
	if end := s.items.Terms(item).GetEndsAt(); end != nil {
		s.waiting.ends.push(microsUp(end), item)
	}
}

// microsUp rounds up, so that an alarm for a time of the terms does not go off before that time.
func microsUp(t *timestamppb.Timestamp) int64 {
	return t.AsTime().Add(time.Microsecond - 1).UnixMicro()
}

// noteItemEnds follows a change of the items' windows.
func (s *Segment) noteItemEnds() {
	s.waiting.ends = nil
	for item := range s.waiting.awaited.All {
		s.noteItemEnd(item)
	}
}

// nextItemEnd finds the first item whose own window ends while entries await it.
func (s *Segment) nextItemEnd() (item int, at time.Time, found bool) {
	for ends := &s.waiting.ends; len(*ends) > 0; ends.pop() {
		if first := (*ends)[0]; s.waiting.byItem[first.item] != nil {
			return first.item, time.UnixMicro(first.at), true
		}
	}
	return 0, time.Time{}, false
}

const (
	// frontEntries bounds what all segments together list in one round, beyond frontFloor for each item and segment.
	// It bounds the round's messages and the sale's work, and so what one round serves.
	frontEntries = 1 << 14
	frontFloor   = 16
)

// Fronts answers a survey: for each of its items that has entries, the first that fit into what is available. A
// segment lists about twice its even share of those units; if that is too few, another round follows.
func (s *Segment) Fronts(available domain.Cart) (fronts []*pb.Front) {
	s.Rank()
	segments := int64(s.terms.GetSegments())
	room := frontEntries / segments
	for _, u := range available {
		if l := s.waiting.byItem[u.Item]; l != nil {
			front := s.front(l, u, frontFloor+min(2*u.Count/segments, max(0, room)))
			fronts, room = append(fronts, front), room-int64(len(front.GetEntries()))
		}
	}
	return fronts
}

func (s *Segment) front(l *waitingList, available domain.Units, most int64) *pb.Front {
	front := &pb.Front{
		Item: int32(available.Item), Singles: l.quantities.of(1),
		LeastQuantity: l.quantities.above(0), NextQuantity: l.quantities.above(available.Count),
	}
	var listed int64
	for _, q := range []*queue{&l.draw, &l.later} {
		for slot, found := q.next(0, available.Count); found; slot, found = q.next(slot+1, available.Count) {
			// In a pause no grant brings later entries to the front, and a retake must know what all of them would leave.
			if listed >= available.Count && !s.terms.GetPaused() || int64(len(front.GetEntries())) == most {
				front.Cut = true
				return front
			}
			e := s.book.at(q.ordinals[slot])
			entry := &pb.Front_Entry{Ordinal: int64(q.ordinals[slot]), Quantity: int64(e.quantity)}
			if e.has(inDraw) {
				entry.Rank = domain.DrawRank(domain.DrawHash(s.terms.GetSeed(), s.book.read(e.user()), s.waiting.weightOf(q.ordinals[slot])))
			} else {
				entry.Rank = domain.QueuedRank(l.queuedAt[slot])
			}
			front.Entries, listed = append(front.Entries, entry), listed+entry.GetQuantity()
		}
	}
	return front
}

// LastQueuedAt is the queued_at of the latest entry, in microseconds, or 0 if there has been none.
func (s *Segment) LastQueuedAt() int64 { return s.waiting.lastQueuedAt }

// maxEntries is a variable so that a test can fill a waiting list.
var maxEntries int64 = domain.MaxEntries

// DecideEntry has a purchase wait that would be sold out, if it and the terms allow that. It must just have been found short.
func (s *Segment) DecideEntry(p *pb.Purchase, now time.Time, nonce uint64) (decision Decision, waits bool) {
	if !p.GetWait() || !s.terms.GetWaitingList() {
		return Decision{}, false
	}
	cart, _ := readCart(s.items, p.GetItem(), p.GetQuantity(), p.GetLines())
	return s.decideJoin(p, cart, now, nonce), true
}

// decideDrawEntry needs no stock, and so no round. An entry for an item that starts later waits for that start too.
func (s *Segment) decideDrawEntry(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) Decision {
	if refusal := s.closedItem(cart, now); refusal.GetCode() == pb.Refusal_ended {
		return refusedWith(refusal)
	}
	if s.overLimit(p.GetUserId(), cart) != nil {
		obstacle, _ := s.obstacle(p.GetUserId(), cart, now)
		return obstacle
	}
	return s.decideJoin(p, cart, now, nonce)
}

func (s *Segment) decideJoin(p *pb.Purchase, cart domain.Cart, now time.Time, nonce uint64) Decision {
	if s.waiting.entries*int64(s.terms.GetSegments()) >= maxEntries {
		return refuse(pb.Refusal_line_full, "the waiting list is full: a sale takes about %d entries, an equal part in each segment", maxEntries)
	}
	outcome, r := s.newReservation(p, cart, now, nonce)
	r.Status = pb.Reservation_waiting
	joined := &pb.LineJoined{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Source: pb.Source_http,
		Confirmed: p.GetConfirm(), Reference: p.GetReference(), IdempotencyKey: p.GetIdempotencyKey(), Metadata: p.GetMetadata(),
		Draw: domain.AwaitsDraw(s.terms) && !drawIsDue(s.terms, now), QueuedAt: timestamp(max(now.UnixMicro(), s.waiting.lastQueuedAt)),
		Currency: s.currency(), Subtotal: r.Subtotal,
	}
	if joined.GetDraw() && p.GetWeight() > 1 {
		r.Weight, joined.Weight = p.GetWeight(), new(p.GetWeight())
	}
	return Decision{Outcome: outcome, Event: joined}
}

func left(r *pb.Reservation, reason pb.LineLeft_Reason, source pb.Source) *pb.LineLeft {
	return &pb.LineLeft{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Reason: reason, Source: source,
	}
}

// DecideUnserved ends one entry of a sale or an item that has ended. It is nil if there is none.
func (s *Segment) DecideUnserved(now time.Time) *pb.LineLeft {
	if s.waiting.entries == 0 || s.recovery.Active {
		return nil
	}
	if domain.StateAt(s.terms, now) == pb.Stock_ended {
		// Going by age, and not by rank, has each commit of the order table rewrite neighbouring pages, and not pages all over it.
		return left(s.reservation(s.waiting.oldest), pb.LineLeft_unserved, pb.Source_timer)
	}
	if item, at, found := s.nextItemEnd(); found && !now.Before(at) {
		return left(s.reservation(s.waiting.byItem[item].anyEntry()), pb.LineLeft_unserved, pb.Source_timer)
	}
	return nil
}

// WaitingListDeadline is when time next bears on the segment's entries: at the draw, or at the end of the sale or of an
// item. It is zero for never.
func (s *Segment) WaitingListDeadline(now time.Time) time.Time {
	if s.waiting.entries == 0 {
		return time.Time{}
	}
	deadline := s.saleDeadline(now)
	if _, at, found := s.nextItemEnd(); found && now.Before(at) && (deadline.IsZero() || at.Before(deadline)) {
		return at
	}
	return deadline
}

func (s *Segment) saleDeadline(now time.Time) time.Time {
	if starts := s.terms.GetStartsAt().AsTime(); domain.AwaitsDraw(s.terms) && now.Before(starts) && (s.terms.GetEndsAt() == nil || s.terms.GetEndsAt().AsTime().After(starts)) {
		return starts
	}
	if ends := s.terms.GetEndsAt().AsTime(); now.Before(ends) {
		return ends
	}
	return time.Time{}
}

// DecideReceiveForEntries takes in what the pool has granted to entries and the segment has not yet received.
func (s *Segment) DecideReceiveForEntries(grantedTotals domain.Cart) *pb.LineStockReceived {
	m, moves := moveOf(s.items, s.receivedForEntries, s.receivedForEntries.byItem.Below(grantedTotals))
	if !moves {
		return nil
	}
	return &pb.LineStockReceived{Quantity: m.quantity, ReceivedTotal: m.total, Lines: m.lines, Totals: m.totals}
}

// DecideServe sells to an entry that a grant has just brought units for. It is nil if the entry has left, the sale has
// been paused, it or the item has ended, or the log is being recovered. No start is looked at: by the sale's clock it has passed.
func (s *Segment) DecideServe(ordinal int64, now time.Time) *pb.StockReserved {
	state := domain.StateAt(s.terms, now)
	if ordinal < 0 || ordinal >= int64(s.book.count) || state == pb.Stock_paused || state == pb.Stock_ended || s.recovery.Active {
		return nil
	}
	e := s.book.at(uint32(ordinal))
	if !e.is(pb.Reservation_waiting) || int64(e.quantity) > s.withheld.Of(int(e.item)) || s.hasEnded(int(e.item), now) {
		return nil
	}
	r := s.reservation(uint32(ordinal))
	served := &pb.StockReserved{
		ReservationId: r.GetId(), UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Source: pb.Source_line,
		Confirmed: e.has(outright), Reference: r.GetReference(), IdempotencyKey: string(s.book.read(e.key())), Metadata: r.GetMetadata(),
		Currency: s.currency(), Subtotal: r.Subtotal,
	}
	if !served.GetConfirmed() {
		served.ExpiresAt = timestamp(now.Add(time.Duration(domain.ServedHoldSeconds(s.terms)) * time.Second).UnixMicro())
	}
	return served
}
