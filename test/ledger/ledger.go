// Package ledger folds one sale's events with no code of the product, so that a node is not its own only witness.
package ledger

import (
	"fmt"
	"maps"
	"slices"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
)

// Counts are units by item. A sale without items has the one item "".
type Counts map[string]int64

// Cart is an event that names units.
type Cart interface {
	GetQuantity() int64
	GetLines() []*pb.Line
}

// CountsOf is the units that an event names.
func CountsOf(e Cart) Counts {
	if len(e.GetLines()) == 0 {
		return Counts{"": e.GetQuantity()}
	}
	c := Counts{}
	for _, l := range e.GetLines() {
		c[l.GetItem()] += l.GetQuantity()
	}
	return c
}

// CountsIn is the units that the lines of a request or an answer name.
func CountsIn(lines []client.Line) Counts {
	c := Counts{}
	for _, l := range lines {
		c[l.Item] += l.Quantity
	}
	return c
}

// Order is a reservation's status, with what the buyer has, or last had.
type Order struct {
	Status string
	Has    Counts
}

// OrderOf is a reservation as the API shows it.
func OrderOf(r client.Reservation) Order {
	if len(r.Lines) == 0 {
		return Order{r.Status, Counts{"": r.Quantity}}
	}
	return Order{r.Status, CountsIn(r.Lines)}
}

// Equal compares the status and the units.
func (o Order) Equal(other Order) bool {
	return o.Status == other.Status && maps.Equal(o.Has, other.Has)
}

// Taken is the units that the order keeps from other buyers.
func (o Order) Taken() Counts {
	if o.Status == "held" || o.Status == "confirmed" {
		return o.Has
	}
	return nil
}

// Stock is one item's.
type Stock struct{ Remaining, Held, Sold int64 }

// Ledger is a sale after some of its events.
type Ledger struct {
	// staged has the items of every ItemsChanged so far.
	staged []*pb.Item

	Items  map[string]Stock
	Orders map[string]Order
	// Sold is what each reservation had when it became an order.
	Sold map[string]Goods
	// Charges are by reservation, in the order of their numbers.
	Charges map[string][]Charge
	// Currency is empty in a sale without prices.
	Currency string
}

// New is a sale before its first event.
func New() *Ledger {
	return &Ledger{Items: map[string]Stock{}, Orders: map[string]Order{}, Sold: map[string]Goods{}, Charges: map[string][]Charge{}}
}

// Waiting counts the entries in the line.
func (l *Ledger) Waiting() (entries int64) {
	for _, o := range l.Orders {
		if o.Status == "waiting" {
			entries++
		}
	}
	return entries
}

// Apply takes the next event, and names the reservation whose status or units it changes, if any.
func (l *Ledger) Apply(event events.Recorded) (reservation string, err error) {
	if reservation, err = l.applyUnits(event); err != nil {
		return reservation, err
	}
	return reservation, l.applyMoney(event.Payload)
}

func (l *Ledger) applyUnits(event events.Recorded) (reservation string, err error) {
	switch e := event.Payload.(type) {
	case *pb.SaleCreated:
		l.Currency = e.GetTerms().GetCurrency()
		l.adopt(e.GetTerms())
	case *pb.ItemsListed:
		l.adopt(&pb.Terms{Items: e.GetItems()})
	case *pb.ItemsChanged:
		l.staged = append(l.staged, e.GetItems()...)
	case *pb.SaleTermsChanged:
		if items := slices.Concat(e.GetTerms().GetItems(), l.staged[len(l.staged)-int(e.GetChangedItems()):]); len(items) > 0 {
			l.adopt(&pb.Terms{Items: items})
		}
	case *pb.StockAdjusted:
		if len(e.GetLines()) == 0 {
			l.add(e.GetItem(), Stock{Remaining: e.GetDelta()})
		}
		for _, line := range e.GetLines() {
			l.add(line.GetItem(), Stock{Remaining: line.GetQuantity()})
		}
	case *pb.LineJoined:
		return l.move(e.GetReservationId(), Order{}, Order{"waiting", CountsOf(e)})
	case *pb.LineLeft:
		return l.move(e.GetReservationId(), Order{"waiting", CountsOf(e)}, Order{e.GetReason().String(), CountsOf(e)})
	case *pb.StockReserved:
		from, to := Order{}, Order{"held", CountsOf(e)}
		if e.GetSource() == pb.Source_line {
			from = Order{"waiting", to.Has}
		}
		if e.GetConfirmed() {
			to.Status = "confirmed"
		}
		return l.move(e.GetReservationId(), from, to)
	case *pb.ReservationConfirmed:
		return l.step(e.GetReservationId(), "held", "confirmed")
	case *pb.ReservationRetaken:
		if e.GetWasCancelled() {
			return l.step(e.GetReservationId(), "cancelled", "confirmed")
		}
		return l.step(e.GetReservationId(), "expired", "confirmed")
	case *pb.ReservationReleased:
		if e.GetReason() == pb.ReservationReleased_refunded {
			return l.step(e.GetReservationId(), "confirmed", "refunded")
		}
		return l.step(e.GetReservationId(), "held", e.GetReason().String())
	case *pb.ReservationChanged:
		return l.move(e.GetReservationId(), Order{"held", l.Orders[e.GetReservationId()].Has}, Order{"held", CountsOf(e)})
	case *pb.UnitsRefunded:
		return l.refund(e)
	}
	return "", nil
}

// adopt opens the items that are new.
func (l *Ledger) adopt(terms *pb.Terms) {
	items := terms.GetItems()
	if len(items) == 0 {
		items = []*pb.Item{{Stock: terms.GetStock()}}
	}
	for _, item := range items {
		if _, known := l.Items[item.GetId()]; !known {
			l.Items[item.GetId()] = Stock{Remaining: item.GetStock()}
		}
	}
}

func (l *Ledger) refund(e *pb.UnitsRefunded) (string, error) {
	has, refunded, kept := l.Orders[e.GetReservationId()].Has, CountsOf(e), Counts{}
	for item, n := range has {
		if n != refunded[item] {
			kept[item] = n - refunded[item]
		}
		if !e.GetRestock() {
			l.add(item, Stock{Remaining: -refunded[item], Sold: refunded[item]})
		}
	}
	if len(kept) == 0 {
		return l.step(e.GetReservationId(), "confirmed", "refunded")
	}
	return l.move(e.GetReservationId(), Order{"confirmed", has}, Order{"confirmed", kept})
}

func (l *Ledger) step(id, from, to string) (string, error) {
	has := l.Orders[id].Has
	return l.move(id, Order{from, has}, Order{to, has})
}

func (l *Ledger) move(id string, from, to Order) (string, error) {
	if !l.Orders[id].Equal(from) {
		return id, fmt.Errorf("out of order: %s is %v, and an event takes it from %v to %v", id, l.Orders[id], from, to)
	}
	l.count(from, -1)
	l.count(to, +1)
	l.Orders[id] = to
	return id, nil
}

func (l *Ledger) count(o Order, sign int64) {
	for item, n := range o.Taken() {
		if n *= sign; o.Status == "held" {
			l.add(item, Stock{Remaining: -n, Held: n})
		} else {
			l.add(item, Stock{Remaining: -n, Sold: n})
		}
	}
}

func (l *Ledger) add(item string, more Stock) {
	s := l.Items[item]
	l.Items[item] = Stock{s.Remaining + more.Remaining, s.Held + more.Held, s.Sold + more.Sold}
}
