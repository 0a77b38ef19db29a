package domain

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

// Effect is all that the folds need to know of an event. The zero Effect is none.
type Effect struct {
	// Units is what the event is about, and Each what it does with each of them.
	Units int64
	Each  Change
	// Timer is the end of a hold before and after the event.
	Timer Timer
	// Order is what it does to a reservation, and so to its row in the order table.
	Order OrderChange
	// Terms are set if they take effect in the event's stream.
	Terms *pb.Terms
}

// Change is what one unit adds to each count: 1, 0 or -1. Units on the move between the pool and a segment are in
// neither.
type Change struct {
	// Total and Pool are the sale's.
	Total, Pool int8
	// Free, Held and Sold are the segment's.
	Free, Held, Sold int8
	// Limit is what counts towards the buyer's limits.
	Limit int8
}

// Timer has times in microseconds since 1970, or 0 where no hold is running.
type Timer struct{ Was, Is int64 }

// OrderChange is empty unless ID is set. It makes the reservation if From is NoStatus.
type OrderChange struct {
	ID string
	// UserID is set if it makes the reservation.
	UserID string
	Transition
	// Reference is nil if it stays as it is.
	Reference *string
}

// Of is what the event adds to a count, given that count's field of Each.
func (e *Effect) Of(each int8) int64 {
	return e.Units * int64(each)
}

// FreesStock reports whether a purchase that found nothing before the event may find something after it.
func (e *Effect) FreesStock() bool {
	return e.Of(e.Each.Total-e.Each.Held-e.Each.Sold) > 0
}

// step is the effect of an event that takes a reservation's units through a transition.
func step(id string, t Transition, units int64) Effect {
	return Effect{Units: units, Each: t.change(), Order: OrderChange{ID: id, Transition: t}}
}

func micros(t *timestamppb.Timestamp) int64 {
	return t.GetSeconds()*1e6 + int64(t.GetNanos())/1e3
}
