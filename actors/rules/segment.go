package rules

import (
	"cmp"
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Segment is the state of one stock segment: its share of the stock, and its buyers' reservations.
type Segment struct {
	sale   string
	number uint8
	// terms, items and limits have the list that it obeys, which it shares with the node's other segments.
	terms  *pb.Terms
	items  domain.Items
	limits []limit
	// newestList is list, or a later one that it has been offered.
	list, newestList *List
	// prices is by item, oldest first, and empty in a sale without prices.
	prices map[int][]priceRun
	// free may be sold here. withheld is free too, but is for the waiting list, and can only be served or go to the pool.
	free, withheld domain.Tally
	// gains counts the events that have added to free.
	gains uint64
	// received and returned are the running totals of moves from and to the pool.
	received, receivedForEntries, returned runningTotals
	waiting                                waitingLists
	book                                   book
	// refunds has those that came with a key.
	refunds map[refundKey]refund
	// keptOffSale has the refunded orders whose last units were not restocked.
	keptOffSale map[uint32]bool
	expiries    expiries
	recovery    Recovery
	// expected counts the purchases that Expect announced and that are yet to be decided. Their results come from the slabs.
	expected int
	answers  slab[answer]
	holdings slab[holding]
}

// NewSegment is a segment before its first event, given the terms that its sale was created with.
func NewSegment(sale string, number int, opening *pb.Terms) *Segment {
	return NewList(domain.ListingOf(opening)).NewSegment(sale, number)
}

// NewSegment is a segment that shares the list with which its sale was created.
func (l *List) NewSegment(sale string, number int) *Segment {
	opening := l.Terms()
	s := &Segment{sale: sale, number: uint8(number), book: newBook(), refunds: map[refundKey]refund{}, keptOffSale: map[uint32]bool{}}
	s.waiting = waitingLists{byItem: map[int]*waitingList{}, servedAt: map[uint32]int64{}}
	s.newestList = l
	s.adopt(opening, l)
	for item := range s.items.Len() {
		s.free = append(s.free, domain.OpeningShareOf(opening, item, number))
	}
	return s
}

// FreeOf counts the units of an item that this segment could sell now.
func (s *Segment) FreeOf(item int) int64 { return s.free.Of(item) }

// Withheld has the items of which it keeps units back for the waiting list.
func (s *Segment) Withheld() (items domain.ItemSet) {
	for item, count := range s.withheld {
		if count > 0 {
			items.Add(item)
		}
	}
	return items
}

// Awaited has the items for which entries wait here.
func (s *Segment) Awaited() domain.ItemSet { return s.waiting.awaited.Clone() }

// Terms are those that it obeys.
func (s *Segment) Terms() *pb.Terms { return s.terms }

// Gains rises whenever the segment has more free of any item.
func (s *Segment) Gains() uint64 { return s.gains }

// Items are those of the terms that it obeys.
func (s *Segment) Items() domain.Items { return s.items }

// NextExpiry is when its earliest hold ends, if it has any.
func (s *Segment) NextExpiry() (time.Time, bool) {
	next, found := s.expiries.earliest(&s.book)
	if !found {
		return time.Time{}, false
	}
	return time.UnixMicro(next.at), true
}

// ExpiriesExceed reports whether more than so many holds may be due.
func (s *Segment) ExpiriesExceed(most int, now time.Time) bool {
	return !s.recovery.StopsHolds && s.expiries.exceed(&s.book, most, now.UnixMicro())
}

// ExpectEvents makes it quicker to apply some events.
func (s *Segment) ExpectEvents(page []events.Recorded) {
	s.book.warm(len(page), func(i int) (user, key string) {
		reserved, _ := page[i].Payload.(*pb.StockReserved)
		return reserved.GetUserId(), reserved.GetIdempotencyKey()
	})
}

// Evolve applies the next event of the segment's stream. It fails for one that no decision could have led to.
func (s *Segment) Evolve(e events.Event) error {
	if domain.EventTypeOf(e.Payload).Writer != domain.OfSegment {
		return misplaced(e)
	}
	effect := domain.EffectOf(e.Payload)
	units, applied := s.items.Cart(effect.Units, effect.Lines)
	switch recorded, isCharge := e.Payload.(*pb.ChargeRecorded); {
	case isCharge:
		ordinal, found := s.find(recorded.GetReservationId())
		applied = found && recorded.GetCharge() != nil && s.book.putCharge(ordinal, recorded.GetCharge(), recorded.Reference)
	case !applied:
	case effect.Terms != nil:
		applied = s.applyAdoption(e.Payload.(*pb.TermsAdopted))
	case effect.Order.ID == "":
		applied = s.move(e.Payload, units)
	case effect.Order.From == domain.NoStatus:
		applied = s.reserve(e, &effect, units)
	default:
		applied = s.advance(e, &effect, units)
	}
	if !applied {
		return misplaced(e)
	}
	if effect.Order.ID != "" && effect.Each.Free != 0 {
		s.takeOrFree(&effect, units)
	}
	return nil
}

func (s *Segment) move(payload events.Payload, units domain.Cart) bool {
	switch payload.(type) {
	case *pb.StockReceived:
		s.received.add(units)
		s.free.Add(units, +1)
		s.gains++
	case *pb.LineStockReceived:
		s.receivedForEntries.add(units)
		s.withheld.Add(units, +1)
	case *pb.StockReturned:
		s.returned.add(units)
		fromFree := s.withheld.Below(units)
		s.free.Add(fromFree, -1)
		s.withheld.Add(units.Plus(fromFree, -1), -1)
	default:
		return false
	}
	return true
}

// takeOrFree counts a reservation's units. In a sale with a waiting list, those that it frees are for the waiting list first.
func (s *Segment) takeOrFree(effect *domain.Effect, units domain.Cart) {
	for i, u := range units {
		count, frees := &s.free, u.Count*int64(effect.Each.Free) > 0
		if frees && s.terms.GetHasLine() || effect.Entries() < 0 {
			count = &s.withheld
		} else if frees {
			s.gains++
		}
		count.Add(units[i:i+1], int64(effect.Each.Free))
	}
}

func (s *Segment) adopt(terms *pb.Terms, list *List) {
	drawn := len(terms.GetSeed()) > len(s.terms.GetSeed())
	s.terms, s.list, s.items, s.limits = terms, list, list.listing.Items, list.limits
	s.noteItemEnds()
	if drawn {
		s.waiting.unranked = true
		s.withheld.Add(s.free.Pick(s.items.All()), +1)
		clear(s.free)
	}
}

func misplaced(e events.Event) error {
	return fmt.Errorf("%w: event %s, a %s, does not follow from those before it", events.ErrUnreadable, e.ID, e.Type())
}

// purchaseEvent is an event that makes a reservation.
type purchaseEvent interface {
	GetConfirmed() bool
	GetIdempotencyKey() string
}

func (s *Segment) reserve(e events.Event, effect *domain.Effect, cart domain.Cart) bool {
	order := &effect.Order
	id, wellFormed := domain.ParseReservationID(order.ID)
	purchase, ok := e.Payload.(purchaseEvent)
	if !wellFormed || !ok || id.Ordinal != s.book.count || len(cart) == 0 {
		return false
	}
	key, extras := purchase.GetIdempotencyKey(), encodeExtras(cart, order.Metadata)
	if max(len(order.UserID), len(key), len(*order.Reference)) > maxTextBytes || len(extras) > maxExtrasBytes {
		return false
	}
	reserved, _ := e.Payload.(*pb.StockReserved)
	joined, _ := e.Payload.(*pb.LineJoined)
	ordinal := s.book.add(entry{
		nonce:     id.Nonce,
		createdAt: e.Time.UnixMicro(),
		expiresAt: effect.Timer.Is,
		quantity:  uint32(effect.Units),
		item:      uint16(cart[0].Item),
		status:    uint8(order.To),
		flags:     flagIf(purchase.GetConfirmed(), outright) | flagIf(reserved.GetEarly(), early) | flagIf(joined.GetDraw(), inDraw),
	}, order.UserID, key, *order.Reference, extras)
	if s.priced() {
		s.notePrices(ordinal, cart, e.Payload)
	}
	s.book.countTowardsLimits(s.book.at(ordinal).first, cart, +1)
	switch order.To {
	case pb.Reservation_held:
		s.expiries.add(&s.book, ordinal)
	case pb.Reservation_waiting:
		s.enqueue(ordinal, joined)
	}
	return reserved.GetCharge() == nil || s.book.putCharge(ordinal, reserved.GetCharge(), nil)
}

func flagIf(set bool, flag uint16) uint16 {
	if set {
		return flag
	}
	return 0
}

// advance applies any event about a reservation that exists.
func (s *Segment) advance(event events.Event, effect *domain.Effect, units domain.Cart) bool {
	order := &effect.Order
	ordinal, found := s.find(order.ID)
	contents, known := s.items.Cart(order.Quantity, order.Lines)
	if !found || !known || !s.book.at(ordinal).is(order.From) || !order.Allowed() || order.Reference != nil && len(*order.Reference) > maxTextBytes {
		return false
	}
	e := s.book.at(ordinal)
	s.book.setStatus(e, order.To)
	if order.From == pb.Reservation_waiting {
		s.dequeue(e)
	}
	if order.Quantity > 0 {
		s.revise(ordinal, contents, order.RefundedInPart, event.Payload)
	}
	if effect.Each.Limit != 0 {
		s.book.countTowardsLimits(e.first, units, int64(effect.Each.Limit))
	}
	if charge := domain.MoneyOf(event.Payload, event.Time).Charge; charge != nil {
		if !s.book.putCharge(ordinal, charge, order.Reference) {
			return false
		}
		sale, _ := event.Payload.(interface{ GetCharge() *pb.Charge })
		e.flags |= flagIf(sale.GetCharge() == nil, paidInOldFormat)
	} else if order.Reference != nil {
		s.book.setReference(ordinal, *order.Reference)
	}
	if effect.Timer.Is != 0 {
		e.expiresAt = effect.Timer.Is
	}
	switch payload := event.Payload.(type) {
	case *pb.StockReserved:
		s.waiting.servedAt[ordinal] = event.Time.UnixMicro()
	case *pb.RetakeRuledOut:
		e.flags |= retakeRuledOut
	case *pb.ReservationReleased:
		e.flags |= flagIf(payload.GetPaymentFailed(), paymentFailed)
		if key := payload.GetIdempotencyKey(); key != "" {
			s.refunds[refundKey{ordinal, key}] = refund{units, true, true}
		}
	case *pb.UnitsRefunded:
		if payload.GetKeptQuantity() == 0 && !payload.GetRestock() {
			s.keptOffSale[ordinal] = true
		}
		if key := payload.GetIdempotencyKey(); key != "" {
			s.refunds[refundKey{ordinal, key}] = refund{units, payload.GetRestock(), payload.GetKeptQuantity() == 0}
		}
	}
	s.expiries.update(&s.book, ordinal, effect.Timer.Is != 0)
	return true
}

// revise gives a reservation other contents, by a change of the hold or the refund of a part.
func (s *Segment) revise(ordinal uint32, contents domain.Cart, refundedInPart int64, cause events.Payload) {
	r, had := s.book.revisions[ordinal], s.goodsOf(ordinal)
	if changed, isChange := cause.(*pb.ReservationChanged); isChange {
		r.byBuyer = r.byBuyer || changed.GetByBuyer()
		if s.priced() && len(r.earlier) < maxEarlier {
			r.earlier = append(r.earlier, had)
		}
	} else if r.sold.cart == nil {
		r.sold = had
	}
	r.goods, r.refundedInPart = s.price(contents, had, func(item int) int64 { return s.priceIn(cause, item) }), max(refundedInPart, r.refundedInPart)
	s.book.at(ordinal).flags |= revised
	s.book.revisions[ordinal] = r
}

func (s *Segment) find(reservationID string) (ordinal uint32, found bool) {
	id, ok := domain.ParseReservationID(reservationID)
	return id.Ordinal, ok && id.Ordinal < s.book.count && id == s.idOf(id.Ordinal)
}

func (s *Segment) idOf(ordinal uint32) domain.ReservationID {
	return domain.ReservationID{Sale: s.sale, Segment: s.number, Ordinal: ordinal, Nonce: s.book.at(ordinal).nonce}
}

func (s *Segment) reservation(ordinal uint32) *pb.Reservation {
	e, g := s.book.at(ordinal), s.goodsOf(ordinal)
	status, expiresAt := pb.Reservation_Status(e.status), e.expiresAt
	if status == pb.Reservation_waiting {
		expiresAt = 0
	}
	r := &pb.Reservation{
		Id:          s.idOf(ordinal).String(),
		SaleId:      s.sale,
		UserId:      string(s.book.read(e.user())),
		Metadata:    s.book.metadata(e),
		Status:      status,
		Reference:   s.book.reference(ordinal),
		CreatedAtUs: e.createdAt,
		ExpiresAtUs: expiresAt,
		Weight:      s.waiting.weightOf(ordinal),

		RefundedQuantity: domain.RefundedQuantity(status, g.cart.Sum(), s.book.revisions[ordinal].refundedInPart),
	}
	s.show(r, g)
	domain.ShowCharge(r, orderCharge(s.book.chargesOf(ordinal)))
	return r
}

// heldSince is when a reservation's hold began.
func (s *Segment) heldSince(ordinal uint32) int64 {
	return cmp.Or(s.waiting.servedAt[ordinal], s.book.at(ordinal).createdAt)
}
