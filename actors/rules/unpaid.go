package rules

import pb "flashsale/proto/flashsale/v1"

// maxUnpaid is how many of a buyer's reservations may end unpaid before their token gets no more. Without a bound, a
// buyer could keep a unit from everybody else, and grow the log, by cancelling and reserving in turn.
const maxUnpaid = 20

// Only a buyer with a long chain can reach maxUnpaid, so only such a buyer needs a count.
const _ uint = maxUnpaid - longChain

var errTooManyHolds = pb.Refuse(pb.Refusal_too_many_holds,
	"%d of this buyer's reservations in this sale have ended unpaid, so their token can make no more; the shop still can", maxUnpaid)

func (s *Segment) tooManyHolds(p *pb.Purchase) bool {
	if !p.GetByBuyer() || len(s.book.unpaid) == 0 {
		return false
	}
	first, known := s.book.findBuyer(p.GetUserId())
	return known && s.book.unpaid[first] >= maxUnpaid
}

// unpaid is 1 for a reservation that has ended without a payment, and otherwise 0.
func (e *entry) unpaid() int32 {
	if e.is(pb.Reservation_cancelled) || e.is(pb.Reservation_expired) || e.is(pb.Reservation_unserved) {
		return 1
	}
	return 0
}

// setStatus keeps the buyer's count of unpaid reservations, which a retake lowers again.
func (b *book) setStatus(e *entry, status pb.Reservation_Status) {
	before := e.unpaid()
	e.status = uint8(status)
	if change := e.unpaid() - before; change != 0 && b.at(e.first).has(headsLongChain) {
		b.unpaid[e.first] += change
	}
}

// startCountingUnpaid is for a buyer whose chain has just become long.
func (b *book) startCountingUnpaid(first uint32) {
	for ordinal, more := first, true; more; more = ordinal != first {
		ordinal = b.at(ordinal).previous
		if b.at(ordinal).unpaid() > 0 {
			b.unpaid[first]++
		}
	}
}
