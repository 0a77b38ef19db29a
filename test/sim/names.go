package sim

import (
	"fmt"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// A command's name says all that it asks for, so an event that does only a part of that matches no name.

func commandsIn(request *pb.Request) (names []string) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		for _, p := range kind.Purchases.GetPurchases() {
			name := purchaseName(p.GetReference(), cartOf(p), p.GetMetadata())
			names = append(names, name)
			if p.GetWait() {
				names = append(names, "waiting "+name)
			}
			if p.GetEarly() {
				names = append(names, "early "+name)
			}
		}
	case *pb.Request_Step:
		return stepNames(kind.Step)
	case *pb.Request_Adjustment:
		a := kind.Adjustment
		return []string{adjustmentName(a.GetIdempotencyKey(), deltasOf(a))}
	case *pb.Request_Patch:
		return []string{"patch " + kind.Patch.GetCommandId()}
	case *pb.Request_Purge:
		return []string{"purge"}
	}
	return names
}

func purchaseName(reference string, cart units, metadata map[string]string) string {
	return fmt.Sprint("purchase ", reference, cart, metadata)
}

func adjustmentName(key string, deltas units) string {
	return fmt.Sprint("adjustment ", key, deltas)
}

func stepNames(step *pb.Step) []string {
	name := step.GetAction().String() + " " + step.GetReservationId()
	switch action := step.GetAction(); {
	case action == pb.Step_confirm || action == pb.Step_paid || action == pb.Step_refunded:
		return paymentNames(step)
	case step.GetByBuyer():
		return []string{"buyer's " + name + namedUnits(step)}
	case step.GetAction() == pb.Step_refund && step.GetNoRestock():
		return []string{refundName(step)}
	case step.GetAction() == pb.Step_refund:
		return []string{refundName(step), name + namedUnits(step)} // A release is known without its key.
	default:
		return []string{name + namedUnits(step)}
	}
}

func paymentNames(step *pb.Step) []string {
	id := step.GetReservationId()
	names := []string{step.GetAction().String() + " " + id + " " + step.GetReference()}
	if step.GetRetake() {
		names = append(names, "retake "+id)
	}
	return names
}

// paymentsOf has the steps that could make an order with a charge, or with none.
func paymentsOf(id string, c *pb.Charge) []string {
	switch named := id + " " + c.GetReference(); {
	case c == nil:
		return []string{"confirm " + named}
	case c.GetReference() == "":
		return []string{"paid " + named}
	default:
		return []string{"paid " + named, "confirm " + named}
	}
}

// newsOf has every step that could be about a charge.
func newsOf(id string, c *pb.Charge) []string {
	return append(paymentsOf(id, c), "refunded "+id+" "+c.GetReference(), anonymousRefund(id))
}

func anonymousRefund(id string) string { return "refunded " + id + " " }

// causesOf is commandsOf for an event that the ledger has just entered. It adds what only an order's charge or the list of items tells.
func (l *ledger) causesOf(payload events.Payload) []string {
	if p, released := payload.(*pb.ReservationReleased); released && p.GetReason() == pb.ReservationReleased_refunded {
		if b := l.bookings[p.GetReservationId()]; b != nil && b.payer().GetStatus() == pb.Charge_refunded {
			return newsOf(b.id, b.payer())
		}
	}
	if p, adjusted := payload.(*pb.StockAdjusted); adjusted && p.GetIdempotencyKey() != "" { // Any other continues an adjustment.
		return []string{adjustmentName(p.GetIdempotencyKey(), deltasOf(p).plus(l.pendingIn(p)))}
	}
	if p, _ := payload.(*pb.SaleTermsChanged); l.w.upgraded && p.GetTerms().GetVersion() == 2 && p.GetCommandId() == "" {
		return nil // The sale commits to a seed unasked.
	}
	return commandsOf(payload)
}

func releasesOf(p *pb.ReservationReleased) []string {
	switch id := p.GetReservationId(); {
	case p.GetReason() == pb.ReservationReleased_refunded:
		return refundsOf("refund "+id, unitsIn(p), true)
	case p.GetReason() != pb.ReservationReleased_cancelled:
		return nil
	case p.GetPaymentFailed():
		return []string{"failed " + id}
	case p.GetSource() == pb.Source_kafka:
		return []string{anonymousRefund(id)}
	default:
		return []string{"cancel " + id}
	}
}

// namedUnits is how a step names its units, if it does.
func namedUnits(step *pb.Step) string {
	switch item, quantity := step.GetItem(), step.GetQuantity(); {
	case len(step.GetLines()) > 0 || item != "" && quantity > 0:
		return fmt.Sprint(" ", unitsOf(item, quantity, step.GetLines()))
	case item != "":
		return " item " + item
	case quantity > 0:
		return fmt.Sprint(" quantity ", quantity)
	default:
		return ""
	}
}

func refundName(step *pb.Step) string {
	return keyedRefund(step.GetReservationId(), step.GetIdempotencyKey(), !step.GetNoRestock()) + namedUnits(step)
}

func keyedRefund(id, key string, restock bool) string {
	return fmt.Sprintf("refund %s key %q restock %t", id, key, restock)
}

// commandsOf has each command that could lead to an event. It is empty for one that no client asks for.
func commandsOf(payload events.Payload) []string {
	switch p := payload.(type) {
	case *pb.StockReserved:
		return purchasesOf(p)
	case *pb.LineJoined:
		return []string{"waiting " + purchaseName(p.GetReference(), unitsIn(p), p.GetMetadata())}
	case *pb.LineLeft:
		if p.GetSource() == pb.Source_kafka {
			return []string{"failed " + p.GetReservationId(), anonymousRefund(p.GetReservationId())}
		}
		if p.GetReason() == pb.LineLeft_cancelled {
			return []string{"cancel " + p.GetReservationId()}
		}
	case *pb.ReservationConfirmed:
		return paymentsOf(p.GetReservationId(), p.GetCharge())
	case *pb.ChargeRecorded:
		return newsOf(p.GetReservationId(), p.GetCharge())
	case *pb.ReservationExtended:
		if p.GetSource() != pb.Source_timer {
			return []string{"extend " + p.GetReservationId()}
		}
	case *pb.ReservationReleased:
		return releasesOf(p)
	case *pb.ReservationChanged:
		return changesOf(p)
	case *pb.UnitsRefunded:
		return refundsOf(keyedRefund(p.GetReservationId(), p.GetIdempotencyKey(), p.GetRestock()), unitsIn(p), p.GetKeptQuantity() == 0)
	case *pb.ReservationRetaken:
		return []string{"retake " + p.GetReservationId()}
	case *pb.RetakeRuledOut:
		if p.GetReason() == pb.RetakeRuledOut_refunded {
			return []string{anonymousRefund(p.GetReservationId())}
		}
		return []string{"retake " + p.GetReservationId()}
	case *pb.SaleTermsChanged:
		return []string{"patch " + p.GetCommandId()}
	case *pb.SalePurged:
		return []string{"purge"}
	}
	return nil
}

func purchasesOf(p *pb.StockReserved) []string {
	switch name := purchaseName(p.GetReference(), unitsIn(p), p.GetMetadata()); {
	case p.GetSource() == pb.Source_line:
		return nil
	case p.GetEarly():
		return []string{"early " + name}
	default:
		return []string{name}
	}
}

func refundsOf(name string, refunded units, all bool) []string {
	names := []string{fmt.Sprint(name, " ", refunded)}
	if _, single := refunded.only(); single || all {
		names = append(names, fmt.Sprint(name, " quantity ", refunded.sum()))
	}
	if all {
		names = append(names, name)
	}
	return names
}

func changesOf(p *pb.ReservationChanged) []string {
	name, had, has := "change "+p.GetReservationId(), unitsOf("", p.GetPreviousQuantity(), p.GetPreviousLines()), unitsIn(p)
	if p.GetByBuyer() {
		name = "buyer's " + name
	}
	names := []string{fmt.Sprint(name, " ", has)}
	from, wasSingle := had.only()
	switch to, single := has.only(); {
	case !single || !wasSingle:
	case from == to:
		names = append(names, fmt.Sprint(name, " quantity ", has.sum()))
	case had.sum() == has.sum():
		names = append(names, name+" item "+itemIDs[to])
	}
	return names
}
