package sim

import (
	"strings"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// maxUnpaid is how many of a buyer's reservations may have ended unpaid before their token gets no more.
	maxUnpaid = 20
	// byToken begins the reference of a purchase by a buyer's token, since the event does not say who made it.
	byToken = "token-"
)

// buyAndCancel is a buyer with so many reservations that a segment keeps their sums, and in the end refuses their token.
func (w *world) buyAndCancel(times int) {
	name := byToken + w.unique()
	p := &pb.Purchase{UserId: "buyer-0", Item: w.drawItem(), Quantity: 1, Reference: name, IdempotencyKey: name, ByBuyer: true}
	w.buy([]*pb.Purchase{p}, func(_ *pb.Purchase, outcome *pb.Outcome) {
		if outcome.GetRefusal().Transient() || times == 1 || !w.conditions.faulty {
			return
		}
		if r := outcome.GetReservation(); r != nil {
			w.step(p.GetUserId(), &pb.Step{ReservationId: r.GetId(), Action: pb.Step_cancel, Source: pb.Source_http})
		}
		w.after(4*w.conditions.latency, func() { w.buyAndCancel(times - 1) })
	})
}

func endedUnpaid(status pb.Reservation_Status) bool {
	return status == pb.Reservation_cancelled || status == pb.Reservation_expired || status == pb.Reservation_unserved
}

func (who *buyer) countUnpaid(from, to pb.Reservation_Status) {
	switch {
	case endedUnpaid(to) && !endedUnpaid(from):
		who.unpaid++
	case endedUnpaid(from) && !endedUnpaid(to):
		who.retaken++
	}
}

// checkUnpaid takes a reservation that has just been made.
func (l *ledger) checkUnpaid(e *events.Recorded, b *booking) {
	if who := l.buyer(b.user); strings.HasPrefix(b.reference, byToken) && who.unpaid-who.retaken >= maxUnpaid && !inRecovery(e) {
		l.w.violate("limit: the token of %s makes %s, though they have %+v", b.user, b.id, *who)
	}
}

// mayHaveTooManyUnpaid is true if that can have been so at any time since.
func (a *arrival) mayHaveTooManyUnpaid() bool {
	return a.l.buyer(a.user).unpaid-a.buyer.retaken >= maxUnpaid
}
