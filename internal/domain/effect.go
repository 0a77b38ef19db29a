package domain

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

// Effect is all that the folds need to know of an event. The zero Effect is none.
type Effect struct {
	// Units is what the event is about, and Each what it does with each of them.
	Units int64
	Each  Change
	// Lines is Units item by item, in a sale with items. An item may come twice, and a count may be below 0.
	Lines []*pb.Line
	// Timer is the end of a hold before and after the event.
	Timer Timer
	// Order is what it does to a reservation, and so to its row in the order table.
	Order OrderChange
	// Terms are set if they take effect in the event's stream. They may lack their items and limits, which Listing has.
	Terms *pb.Terms
	// Purges is set if nothing of the sale is to be kept but its id. Any of the sale's events before it may be missing,
	// and any after it mean nothing.
	Purges bool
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
	// Metadata and Weight are set only if it makes the reservation.
	Metadata map[string]string
	Weight   int32
	// Quantity and Lines are what the reservation has from now on. Quantity is 0 if they stay as they are.
	Quantity int64
	Lines    []*pb.Line
	// RefundedInPart is the new argument of RefundedQuantity, or 0 if that stays as it is.
	RefundedInPart int64
}

// Of is what the event adds to a count, given that count's field of Each.
func (e *Effect) Of(each int8) int64 {
	return e.Units * int64(each)
}

// FreesStock reports whether a purchase that found nothing before the event may find something after it.
func (e *Effect) FreesStock() bool {
	each := e.Each.Total - e.Each.Held - e.Each.Sold
	return e.Of(each) > 0 || slices.ContainsFunc(e.Lines, func(l *pb.Line) bool { return l.GetQuantity()*int64(each) > 0 })
}

// step is the effect of an event that takes a reservation's units through a transition.
func step(e stepEvent, from, to pb.Reservation_Status) Effect {
	t := Transition{from, to}
	return Effect{Units: e.GetQuantity(), Lines: e.GetLines(), Each: t.change(), Order: OrderChange{ID: e.GetReservationId(), Transition: t}}
}

// units is an event that is about some.
type units interface {
	GetQuantity() int64
	GetLines() []*pb.Line
}

type stepEvent interface {
	units
	GetReservationId() string
}

// note is the effect of an event that leaves a reservation's status and units as they are.
func note(id string, status pb.Reservation_Status) Effect {
	return Effect{Order: OrderChange{ID: id, Transition: Transition{status, status}}}
}

func move(e units, each Change) Effect {
	return Effect{Units: e.GetQuantity(), Lines: e.GetLines(), Each: each}
}

// listed is the effect of items that a sale opens with.
func listed(items []*pb.Item) Effect {
	effect, lines := Effect{Each: Change{Total: +1}}, make([]pb.Line, len(items))
	effect.Lines = slices.Grow(effect.Lines, len(items))
	for i, item := range items {
		lines[i].Item, lines[i].Quantity = item.GetId(), item.GetStock()
		effect.Units, effect.Lines = effect.Units+item.GetStock(), append(effect.Lines, &lines[i])
	}
	return effect
}

// minus is the lines of a difference.
func minus(lines, others []*pb.Line) []*pb.Line {
	lines = slices.Clip(lines)
	for _, other := range others {
		lines = append(lines, &pb.Line{Item: other.GetItem(), Quantity: -other.GetQuantity()})
	}
	return lines
}

func micros(t *timestamppb.Timestamp) int64 {
	return t.GetSeconds()*1e6 + int64(t.GetNanos())/1e3
}

// Entries is what the event adds to the number of entries that wait, for the item of its only line.
func (e *Effect) Entries() int64 {
	switch pb.Reservation_waiting {
	case e.Order.To:
		return +1
	case e.Order.From:
		return -1
	default:
		return 0
	}
}

// reserved fills its result in place: several folds ask for the effect of every purchase, and copying it costs the most.
func reserved(e *pb.StockReserved) (effect Effect) {
	order := &effect.Order
	effect.Units, effect.Lines, order.ID, order.To = e.GetQuantity(), e.GetLines(), e.GetReservationId(), pb.Reservation_confirmed
	if !e.GetConfirmed() {
		order.To, effect.Timer.Is = pb.Reservation_held, micros(e.GetExpiresAt())
	}
	if e.GetSource() == pb.Source_line {
		order.From = pb.Reservation_waiting
	} else {
		order.UserID, order.Reference, order.Metadata = e.GetUserId(), &e.Reference, e.GetMetadata()
		order.Quantity, order.Lines = e.GetQuantity(), e.GetLines()
	}
	effect.Each = order.change()
	return effect
}
