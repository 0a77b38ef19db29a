package audit

import (
	"time"

	"flashsale/events"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
)

// Cancelled is an entry that gave up its turn, or had it taken away. That breaks no rule, but staff who know the order
// could use it to move a friend up, so a Verdict shows it.
type Cancelled struct {
	Item string `json:"item"`
	// Place is as in Served.
	Place         int64     `json:"place"`
	UserID        string    `json:"user_id"`
	ReservationID string    `json:"reservation_id"`
	Quantity      int64     `json:"quantity"`
	Draw          bool      `json:"draw"`
	CancelledAt   time.Time `json:"cancelled_at"`
	// By is nil if the event names nobody, as on a node without keys.
	By *string `json:"by"`
}

type cancellation struct {
	userID, reservationID, by string
	at                        time.Time
	afterDraw                 bool
}

func (v *Verifier) noteCancellation(e *events.Recorded) {
	p, isStep := e.Payload.(step)
	if !isStep || !v.sale.terms.GetHasDraw() {
		return
	}
	id, _ := parseID(v.sale.id, p.GetReservationId())
	c := cancellation{userID: p.GetUserId(), reservationID: p.GetReservationId(), at: e.Time, afterDraw: v.sale.seed != nil}
	if attributed, ok := p.(interface{ GetBy() string }); ok {
		c.by = attributed.GetBy()
	}
	_, won := v.served[id.key()]
	won = won && c.afterDraw
	switch p := p.(type) {
	case *pb.LineLeft:
		if p.GetReason() == pb.LineLeft_cancelled {
			v.left[id.key()] = c
		}
	case *pb.ReservationReleased:
		if won && p.GetReason() != pb.ReservationReleased_expired {
			v.undone[id.key()] = c
		}
	case *pb.UnitsRefunded:
		if won && p.GetKeptQuantity() == 0 {
			v.undone[id.key()] = c
		}
	case *pb.ReservationRetaken:
		delete(v.undone, id.key())
	}
}

// seedCouldBeKnown allows for a beacon, whose round is public once it is due, even while a pause holds the draw back.
func (v *Verifier) seedCouldBeKnown(c cancellation) bool {
	return c.afterDraw || v.promised.GetDrawBeacon() && !c.at.Before(beacon.DueAt(v.promised.GetBeaconRound()))
}

// of takes the item's verdict as it stands at the entry, so that its count of entries is the entry's place.
func (c cancellation) of(w *waiter, item *ItemVerdict) Cancelled {
	listed := Cancelled{
		Item: item.Item, Place: item.Entries, UserID: c.userID, ReservationID: c.reservationID, Quantity: w.quantity, Draw: !w.later, CancelledAt: c.at,
	}
	if c.by != "" {
		listed.By = &c.by
	}
	return listed
}
