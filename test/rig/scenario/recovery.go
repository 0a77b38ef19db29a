package scenario

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

// Order is a shop's own record of a hold, in a sale with prices. Each has a buyer of its own.
type Order struct {
	Purchase client.Purchase
	Hold     client.Reservation
	// Paid is set if the engine has accepted the order's payment. Any other hold was cancelled or has run out.
	Paid bool
}

// Payment is the notice of the order's charge, sent for some reservation.
func (o Order) Payment(reservation string) client.Payment {
	return client.Payment{ReservationID: reservation, Outcome: "paid", Reference: "charge-" + o.Purchase.UserID, Amount: o.Hold.Subtotal}
}

// Replay repeats a shop's orders on a node that is recovering, by the steps that the node gives. It counts the paid
// orders that the log lacked. It may be run again after an interruption.
func Replay(t testing.TB, api *client.Client, orders []Order) (lacked int) {
	ctx, missing := t.Context(), map[string]bool{}
	for _, o := range orders {
		_, err := Insist(t, func() (client.Reservation, error) {
			if o.Paid {
				return api.ReportPayment(ctx, o.Payment(o.Hold.ID))
			}
			return api.Cancel(ctx, o.Hold.ID)
		})
		if missing[o.Hold.ID] = client.Code(err) == "not_found"; !missing[o.Hold.ID] {
			require.NoError(t, err, "%+v", o)
		}
	}
	for _, o := range orders {
		if !o.Paid {
			continue
		}
		o.Purchase.Recovery = true
		again, err := Insist(t, func() (client.Reservation, error) {
			r, _, err := api.Reserve(ctx, o.Hold.SaleID, o.Purchase)
			return r, err
		})
		require.NoError(t, err, "%+v", o)
		require.Equal(t, missing[o.Hold.ID], again.ID != o.Hold.ID, "an order gets a new id only if the backup lacks it: %+v", o)
		if missing[o.Hold.ID] {
			_, err = Insist(t, func() (client.Reservation, error) { return api.ReportPayment(ctx, o.Payment(again.ID)) })
			require.NoError(t, err, "%+v", o)
			lacked++
		}
	}
	return lacked
}

// Insist sends a request until its answer is definite.
func Insist[T any](t testing.TB, request func() (T, error)) (answer T, err error) {
	t.Helper()
	rig.Await(t, "a definite answer", func() error {
		if answer, err = request(); client.Transient(err) {
			return err
		}
		return nil
	})
	return answer, err
}

// CheckRecovering requires of the events that were decided during a recovery that time has caused none, and that
// the only purchases are the shop's paid orders.
func CheckRecovering(decided []events.Recorded, orders []Order) error {
	for _, e := range decided {
		var forbidden bool
		switch p := e.Payload.(type) {
		case *pb.StockReserved:
			forbidden = !slices.ContainsFunc(orders, func(o Order) bool {
				return o.Paid && o.Hold.SaleID == e.Stream.Sale && o.Purchase.UserID == p.GetUserId()
			})
		case *pb.ReservationReleased:
			forbidden = p.GetReason() == pb.ReservationReleased_expired
		case *pb.SaleDrawn, *pb.LineJoined, *pb.LineLeft:
			forbidden = true
		}
		if forbidden {
			return fmt.Errorf("a backup sells: %s of %s: %v", e.Type(), e.Stream, e.Payload)
		}
	}
	return nil
}

// CheckOrders requires of a recovered sale's events that each paid order is sold once, with its units and its charge,
// and that no other order has any units.
func CheckOrders(log []events.Recorded, orders []Order) error {
	folded, byUser := ledger.New(), map[string][]string{}
	for _, e := range log {
		if _, err := folded.Apply(e); err != nil {
			return err
		}
		if p, ok := e.Payload.(*pb.StockReserved); ok {
			byUser[p.GetUserId()] = append(byUser[p.GetUserId()], p.GetReservationId())
		}
	}
	for item, stock := range folded.Items {
		if stock.Remaining < 0 {
			return fmt.Errorf("oversold: %q is at %+v", item, stock)
		}
	}
	for _, o := range orders {
		ids := byUser[o.Purchase.UserID]
		if len(ids) > 1 {
			return fmt.Errorf("sold twice: %+v is in the log as %q", o, ids)
		}
		id := append(ids, "")[0]
		sold := folded.Orders[id].Equal(ledger.Order{Status: "confirmed", Has: ledger.OrderOf(o.Hold).Has})
		charge := ledger.Charge{Reference: o.Payment(id).Reference, Status: "accepted", Amount: *o.Hold.Subtotal}
		switch {
		case o.Paid && (!sold || !slices.Equal(folded.Charges[id], []ledger.Charge{charge})):
			return fmt.Errorf("paid and lost: %+v is in the log as %v, with the charges %+v", o, folded.Orders[id], folded.Charges[id])
		case !o.Paid && folded.Orders[id].Taken() != nil:
			return fmt.Errorf("unpaid and kept: %+v is in the log as %v", o, folded.Orders[id])
		}
	}
	return nil
}
