package tables

import (
	"strings"

	"flashsale/projections/orders"
)

// The columns of the order table that hold money, and are alike in both databases.
const (
	priceColumns   = "currency, subtotal, unit_prices"
	paymentColumns = "payment_reference, amount, amount_refunded, paid_at_us, charge_updated_at_us"
	moneyColumns   = priceColumns + ", " + paymentColumns
)

func appendPrices(args []any, d *orders.Details) []any {
	return append(args, orNull(d.Currency), nullIfUnset(d.Subtotal), orNull(d.UnitPrices))
}

// appendPayment takes the reference as the database can hold it.
func appendPayment(args []any, reference string, p *orders.Payment) []any {
	return append(args, orNull(reference), nullIfUnset(p.Amount), nullIfUnset(p.AmountRefunded), nullIfZero(p.PaidAt), nullIfZero(p.ChargeUpdatedAt))
}

// appendMoneyTargets adds where to scan moneyColumns.
func appendMoneyTargets(d *orders.Details, targets ...any) []any {
	p := &d.Payment
	return append(targets, zeroIfNull(&d.Currency), &d.Subtotal, zeroIfNull((*string)(&d.UnitPrices)),
		zeroIfNull(&p.Reference), &p.Amount, &p.AmountRefunded, zeroIfNull(&p.PaidAt), zeroIfNull(&p.ChargeUpdatedAt))
}

// columnGroups are the optional columns that some of a batch's new rows need. Sending a value takes time, even a null.
type columnGroups struct{ details, prices, payment, weight bool }

func groupsOf(rows []*orders.Row) (g columnGroups) {
	for _, r := range rows {
		g.weight = g.weight || r.Weight != 0
		if d := r.Details; d != nil {
			g.details = g.details || d.Lines != "" || d.Metadata != ""
			g.prices = g.prices || d.Currency != ""
			g.payment = g.payment || d.Payment != orders.Payment{} || d.ConfirmedAt != 0
		}
	}
	return g
}

// moneyNames lists the columns of prices and of a payment, as far as they are needed.
func (g columnGroups) moneyNames() (names []string) {
	if g.prices {
		names = strings.Split(priceColumns, ", ")
	}
	if g.payment {
		names = append(names, strings.Split(paymentColumns+", confirmed_at_us", ", ")...)
	}
	return names
}

func (g columnGroups) appendMoney(args []any, d *orders.Details, paymentReference string) []any {
	if g.prices {
		args = appendPrices(args, d)
	}
	if g.payment {
		args = append(appendPayment(args, paymentReference, &d.Payment), nullIfZero(d.ConfirmedAt))
	}
	return args
}
