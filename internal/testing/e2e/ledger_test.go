package e2e

import (
	"github.com/stretchr/testify/require"

	"flashsale/internal/client"
	pb "flashsale/proto/flashsale/v1"
)

// counts are units by item. A sale without items has the one item "".
type counts map[string]int64

type withLines interface {
	GetQuantity() int64
	GetLines() []*pb.Line
}

func countsOf(e withLines) counts {
	if len(e.GetLines()) == 0 {
		return counts{"": e.GetQuantity()}
	}
	c := counts{}
	for _, l := range e.GetLines() {
		c[l.GetItem()] += l.GetQuantity()
	}
	return c
}

// order is a reservation's status, with what the buyer has, or last had.
type order struct {
	status string
	has    counts
}

func orderOf(r client.Reservation) *order {
	o := &order{r.Status, counts{}}
	for _, l := range r.Lines {
		o.has[l.Item] = l.Quantity
	}
	if len(r.Lines) == 0 {
		o.has[""] = r.Quantity
	}
	return o
}

// ledger is what the feed says, folded here so that the node is not its own only witness.
type ledger struct {
	items  byItem
	orders map[string]*order
}

func (s *sale) ledger() ledger {
	s.Helper()
	l := ledger{items: byItem{}, orders: map[string]*order{}}
	for _, event := range s.events() {
		switch e := event.Payload.(type) {
		case *pb.SaleCreated:
			l.adopt(e.GetTerms())
		case *pb.SaleTermsChanged:
			l.adopt(e.GetTerms())
		case *pb.StockAdjusted:
			l.items.add(e.GetItem(), units{remaining: e.GetDelta()})
		case *pb.LineJoined:
			require.Nil(s, l.orders[e.GetReservationId()], "an id was issued twice")
			l.orders[e.GetReservationId()] = &order{"waiting", countsOf(e)}
		case *pb.LineLeft:
			require.Equal(s, &order{"waiting", countsOf(e)}, l.orders[e.GetReservationId()])
			l.orders[e.GetReservationId()].status = e.GetReason().String()
		case *pb.StockReserved:
			if e.GetSource() == pb.Source_line {
				require.Equal(s, &order{"waiting", countsOf(e)}, l.orders[e.GetReservationId()])
			} else {
				require.Nil(s, l.orders[e.GetReservationId()], "an id was issued twice")
			}
			l.orders[e.GetReservationId()] = &order{"held", countsOf(e)}
			if e.GetConfirmed() {
				l.orders[e.GetReservationId()].status = "confirmed"
			}
		case *pb.ReservationConfirmed:
			l.orders[e.GetReservationId()].status = "confirmed"
		case *pb.ReservationRetaken:
			l.orders[e.GetReservationId()].status = "confirmed"
		case *pb.ReservationReleased:
			l.orders[e.GetReservationId()].status = e.GetReason().String()
		case *pb.ReservationChanged:
			l.orders[e.GetReservationId()].has = countsOf(e)
		case *pb.UnitsRefunded:
			l.refund(e)
		}
	}
	for _, o := range l.orders {
		for item, n := range o.has {
			l.items.add(item, map[string]units{"held": {-n, n, 0}, "confirmed": {-n, 0, n}}[o.status])
		}
	}
	return l
}

func (l ledger) waiting() (entries int64) {
	for _, o := range l.orders {
		if o.status == "waiting" {
			entries++
		}
	}
	return entries
}

// adopt opens the items that are new.
func (l ledger) adopt(terms *pb.Terms) {
	items := terms.GetItems()
	if len(items) == 0 {
		items = []*pb.Item{{Stock: terms.GetStock()}}
	}
	for _, item := range items {
		if _, known := l.items[item.GetId()]; !known {
			l.items[item.GetId()] = units{remaining: item.GetStock()}
		}
	}
}

func (l ledger) refund(e *pb.UnitsRefunded) {
	o, refunded, kept := l.orders[e.GetReservationId()], countsOf(e), counts{}
	for item, n := range o.has {
		if n != refunded[item] {
			kept[item] = n - refunded[item]
		}
		if !e.GetRestock() {
			l.items.add(item, units{remaining: -refunded[item], sold: refunded[item]})
		}
	}
	if len(kept) == 0 {
		o.status = "refunded"
	} else {
		o.has = kept
	}
}
