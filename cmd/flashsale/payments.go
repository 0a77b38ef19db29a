package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"flashsale/gateway/client"
)

// paymentsCommand shares no variable but the sale's with other commands: theirs would narrow the list unasked.
type paymentsCommand struct {
	Sale        saleID `placeholder:"ID" help:"Only this sale's."`
	Reservation filter `env:"-" placeholder:"ID" help:"Only this reservation's."`
	Reference   filter `env:"-" placeholder:"TEXT" help:"Only those with this payment number."`
	Status      filter `env:"-" placeholder:"STATUS" help:"Only those that are accepted, refunded, to_return or returned."`
	listFlags
	remoteFlags
}

func (c *paymentsCommand) Run(ctx context.Context) error {
	node := c.client()
	return listing[client.Charge]{
		noun: "charge", describe: describeCharges, columns: chargeColumns,
		readPage: func(ctx context.Context, cursor string, limit int) ([]client.Charge, string, error) {
			page, err := node.Payments(ctx, client.PaymentQuery{
				SaleID: string(c.Sale), ReservationID: string(c.Reservation), Reference: string(c.Reference), Status: string(c.Status),
				Cursor: cursor, Limit: limit,
			})
			return page.Payments, page.NextCursor, err
		},
	}.print(ctx, c.listFlags)
}

func describeCharges(p *page, charges []client.Charge) {
	p.row("RESERVATION", "SALE", "USER", "STATUS", "AMOUNT", "REFUNDED", "REFUSED AS", "CREATED", "REFERENCE")
	for _, c := range charges {
		p.row(c.ReservationID, c.SaleID, c.UserID, c.Status, describeMoney(c.Amount, c.Currency), describeMoney(c.AmountRefunded, c.Currency),
			c.Code, instant(c.CreatedAt), c.Reference)
	}
}

var chargeColumns = []column[client.Charge]{
	textColumn("sale_id", func(c client.Charge) string { return c.SaleID }),
	textColumn("reservation_id", func(c client.Charge) string { return c.ReservationID }),
	textColumn("user_id", func(c client.Charge) string { return c.UserID }),
	textColumn("reference", func(c client.Charge) string { return c.Reference }),
	textColumn("status", func(c client.Charge) string { return c.Status }),
	textColumn("code", func(c client.Charge) string { return c.Code }),
	textColumn("currency", func(c client.Charge) string { return c.Currency }),
	moneyColumn("amount", func(c client.Charge) (*int64, string) { return c.Amount, c.Currency }),
	moneyColumn("amount_refunded", func(c client.Charge) (*int64, string) { return c.AmountRefunded, c.Currency }),
	timeColumn("paid_at", func(c client.Charge) time.Time { return c.PaidAt }),
	timeColumn("created_at", func(c client.Charge) time.Time { return c.CreatedAt }),
	timeColumn("updated_at", func(c client.Charge) time.Time { return c.UpdatedAt }),
	numberColumn("amount_in_smallest_unit", func(c client.Charge) *int64 { return c.Amount }),
	numberColumn("amount_refunded_in_smallest_unit", func(c client.Charge) *int64 { return c.AmountRefunded }),
}

type paymentCommand struct {
	Reservation    string     `arg:"" help:"The reservation's id."`
	Outcome        string     `arg:"" enum:"paid,failed,refunded" help:"paid, failed or refunded."`
	Reference      string     `env:"-" placeholder:"TEXT" help:"The payment's number."`
	Retake         bool       `env:"-" help:"If the hold has expired or its payment has failed, take its units again. If that fails, it is final."`
	Amount         typedMoney `env:"-" placeholder:"179.99" help:"What was charged. In a sale with prices, paid needs it."`
	Subtotal       typedMoney `env:"-" placeholder:"179.99" help:"What the goods cost, if shipping, tax or a discount makes --amount differ."`
	AmountRefunded typedMoney `env:"-" placeholder:"179.99" help:"All refunds of this charge so far. In a sale with prices, refunded needs it."`
	Currency       string     `env:"-" placeholder:"CODE" help:"The currency of these amounts. Without it, the sale's."`
	Item           []itemFlag `env:"-" xor:"goods" sep:"none" placeholder:"ID=UNITS" help:"An item that was paid for or refunded. Repeat it for more."`
	Quantity       int64      `env:"-" xor:"goods" placeholder:"UNITS" help:"In place of --item, in a sale without items."`
	remoteFlags
	jsonFlag
}

func (c *paymentCommand) Run(ctx context.Context) error {
	notice := client.Payment{
		ReservationID: strings.TrimSpace(c.Reservation), Outcome: c.Outcome, Reference: c.Reference, Retake: c.Retake,
		Currency: c.Currency, Quantity: c.Quantity,
	}
	for _, item := range c.Item {
		notice.Lines = append(notice.Lines, client.Line{Item: item.ID, Quantity: item.Stock})
	}
	if c.Quantity < 0 || slices.ContainsFunc(notice.Lines, func(line client.Line) bool { return line.Quantity < 1 }) {
		return errors.New("the units must be at least 1")
	}
	if err := c.addAmounts(ctx, &notice); err != nil {
		return err
	}
	reservation, err := persist(ctx, func(ctx context.Context) (client.Reservation, error) { return c.client().ReportPayment(ctx, notice) })
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, reservation, func(p *page, r client.Reservation) {
		p.row(say("Reservation %s is %s.", r.ID, r.Status))
	})
}

// addAmounts reads the reservation if only that can tell how many decimals the amounts have.
func (c *paymentCommand) addAmounts(ctx context.Context, notice *client.Payment) error {
	currency := c.Currency
	if currency == "" && (c.Amount.given || c.Subtotal.given || c.AmountRefunded.given) {
		reservation, err := persist(ctx, func(ctx context.Context) (client.Reservation, error) {
			return c.client().Reservation(ctx, notice.ReservationID)
		})
		if err != nil {
			return err
		}
		currency = reservation.Currency
	}
	var amountErr, subtotalErr, refundedErr error
	notice.Amount, amountErr = c.Amount.in(currency, "--amount")
	notice.Subtotal, subtotalErr = c.Subtotal.in(currency, "--subtotal")
	notice.AmountRefunded, refundedErr = c.AmountRefunded.in(currency, "--amount-refunded")
	return cmp.Or(amountErr, subtotalErr, refundedErr)
}
