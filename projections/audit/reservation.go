package audit

import (
	"math"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// reservationID is one without its sale.
type reservationID struct {
	nonce   uint64
	ordinal uint32
	segment uint8
}

func parseID(saleID, text string) (reservationID, bool) {
	id, ok := domain.ParseReservationID(text)
	return reservationID{id.Nonce, id.Ordinal, id.Segment}, ok && id.Sale == saleID
}

func (id reservationID) key() entryKey { return entryKey{int(id.segment), int64(id.ordinal)} }

func (id reservationID) text(saleID string) string {
	return domain.ReservationID{Sale: saleID, Segment: id.segment, Ordinal: id.ordinal, Nonce: id.nonce}.String()
}

// reservation is what an order row should say, with its texts and lines as digests and its times in microseconds.
type reservation struct {
	id                   reservationID
	user, reference      uint64
	createdAt, expiresAt int64
	quantity             int64
	// confirmedAt is when a hold or an entry became an order.
	confirmedAt int64
	pricing
	lines, metadata uint32
	refunded        int32
	// unrestocked is the digest of the lines that were refunded without restock.
	unrestocked uint32
	status      uint8
	// weight is 0 unless it entered a draw with one above 1.
	weight uint8
	unlisted
}

// unlisted is what the order table does not have of a reservation.
type unlisted struct {
	early, ruledOut, paymentFailed bool
	latestCharge                   chargeLink
}

func (r *reservation) state() pb.Reservation_Status { return pb.Reservation_Status(r.status) }

// narrow leaves every quantity that a reservation can have as it is, and turns no other into one of those.
func narrow(quantity int64) int32 { return int32(min(max(quantity, math.MinInt32), math.MaxInt32)) }

// narrowWeight is narrow for a weight.
func narrowWeight(weight int32) uint8 { return uint8(min(uint32(weight), math.MaxUint8)) }

// purchaseEvent is an event that makes a reservation.
type purchaseEvent interface {
	step
	pricedEvent
	GetReference() string
	GetIdempotencyKey() string
	GetMetadata() map[string]string
}

func (s *sale) newReservation(e *events.Recorded, p purchaseEvent) reservation {
	return reservation{
		user: digest(p.GetUserId()), reference: digest(p.GetReference()), createdAt: e.Time.UnixMicro(), quantity: p.GetQuantity(),
		lines: digestLines(p.GetLines()), metadata: digestMetadata(p.GetMetadata()), pricing: s.priceNew(e, p),
	}
}

func (s *sale) reserve(e *events.Recorded, p *pb.StockReserved) {
	if p.GetSource() == pb.Source_line {
		s.serve(e, p)
		return
	}
	r := s.newReservation(e, p)
	r.early = p.GetEarly()
	c := s.cart(e, p.GetQuantity(), p.GetLines())
	if p.GetConfirmed() {
		r.status = uint8(pb.Reservation_confirmed)
		s.post(e, c, entry{free: -1, sold: +1})
		s.goods.add(r.subtotal)
	} else {
		r.status, r.expiresAt = uint8(pb.Reservation_held), p.GetExpiresAt().AsTime().UnixMicro()
		s.post(e, c, entry{free: -1, held: +1})
	}
	if !inRecovery(e) {
		s.checkOpen(e, c, r.early)
	}
	if s.enter(e, p, &r, c) && p.GetCharge() != nil {
		paid := &numbered{r, s.reservations.Len() - 1}
		s.pay(e, paid, p.GetCharge())
		s.reservations.save(paid)
	}
}

// enter counts a new reservation towards its buyer's limits, and keeps it unless its id is at fault.
func (s *sale) enter(e *events.Recorded, p purchaseEvent, r *reservation, c cart) (kept bool) {
	if r.quantity <= 0 {
		s.blame(e, CheckConservation, "it reserves %d units", r.quantity)
	}
	s.count(e, p.GetUserId(), c)
	if s.repeatsKey(p.GetUserId(), p.GetIdempotencyKey()) {
		s.blame(e, CheckOnce, "buyer %q has an earlier reservation with the same idempotency key", p.GetUserId())
	}

	var wellFormed bool
	if r.id, wellFormed = parseID(s.id, p.GetReservationId()); !wellFormed || int(r.id.segment) != e.Stream.Segment {
		s.blame(e, CheckStream, "%q is not a reservation id of this segment", p.GetReservationId())
		return false
	}
	if _, taken := s.reservations.find(r.id); taken {
		s.blame(e, CheckOnce, "reservation %s already exists", p.GetReservationId())
		return false
	}
	s.reservations.add(r)
	return true
}

func formatMicros(micros int64) string {
	if micros == 0 {
		return "null"
	}
	return events.FormatTime(time.UnixMicro(micros))
}

// ordinalIndex finds a number by segment and ordinal. Neighbouring ordinals are used together, so they share an entry.
type ordinalIndex struct {
	// runs has each number plus 1, or 0 for none.
	runs *spill.Map[[2]int64, [ordinalsPerRun]uint32]
}

const ordinalsPerRun = 16

func newOrdinalIndex(pages *spill.Pages) ordinalIndex {
	return ordinalIndex{spill.NewMap[[2]int64, [ordinalsPerRun]uint32](pages)}
}

// run takes any ordinal that an event may state, even a negative one.
func (k entryKey) run() (run [2]int64, index uint64) {
	return [2]int64{int64(k.segment), int64(uint64(k.ordinal) / ordinalsPerRun)}, uint64(k.ordinal) % ordinalsPerRun
}

func (x ordinalIndex) get(key entryKey) (number int, found bool) {
	run, index := key.run()
	numbers, _ := x.runs.Get(run)
	return int(numbers[index]) - 1, numbers[index] != 0
}

func (x ordinalIndex) set(key entryKey, number int) {
	run, index := key.run()
	numbers, _ := x.runs.Get(run)
	numbers[index] = uint32(number + 1)
	x.runs.Set(run, numbers)
}

// reservations has a sale's, numbered in the log's order.
type reservations struct {
	*spill.Slice[reservation]
	byOrdinal ordinalIndex
	// clashing has those whose ordinal an earlier one has, under another id.
	clashing *spill.Map[reservationID, int]
}

// numbered is a copy of a reservation. A change to it must be saved.
type numbered struct {
	reservation
	number int
}

func newReservations(pages *spill.Pages) reservations {
	return reservations{spill.NewSlice[reservation](pages), newOrdinalIndex(pages), spill.NewMap[reservationID, int](pages)}
}

func (all reservations) find(id reservationID) (numbered, bool) {
	number, found := all.byOrdinal.get(id.key())
	if found && all.Get(number).id != id {
		number, found = all.clashing.Get(id)
	}
	if !found {
		return numbered{}, false
	}
	return numbered{all.Get(number), number}, true
}

// add takes a reservation with a new id.
func (all reservations) add(r *reservation) {
	number := all.Append(*r)
	if _, taken := all.byOrdinal.get(r.id.key()); taken {
		all.clashing.Set(r.id, number)
	} else {
		all.byOrdinal.set(r.id.key(), number)
	}
}

func (all reservations) save(r *numbered) { all.Set(r.number, r.reservation) }
