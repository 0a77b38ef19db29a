package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"flashsale/gateway/client"
)

// ordersCommand shares no variable but the sale's with other commands: theirs would narrow the list unasked.
type ordersCommand struct {
	Sale      saleID `placeholder:"ID" help:"Only this sale's."`
	User      filter `env:"-" placeholder:"ID" help:"Only this buyer's."`
	Status    filter `env:"-" placeholder:"STATUS" help:"Only those that are held, confirmed, cancelled, expired, refunded, waiting or unserved."`
	ID        filter `env:"-" name:"id" placeholder:"ID" help:"Only the reservation with this id."`
	Reference filter `env:"-" placeholder:"TEXT" help:"Only those with this order or payment number."`
	Item      filter `env:"-" placeholder:"ID" help:"Only those with this item."`
	Newest    bool   `env:"-" help:"List the newest first."`
	listFlags
	remoteFlags
}

func (c *ordersCommand) Run(ctx context.Context) error {
	node := c.client()
	return listing[client.Reservation]{
		noun: "order", describe: describeReservations, columns: orderColumns,
		readPage: func(ctx context.Context, cursor string, limit int) ([]client.Reservation, string, error) {
			page, err := node.Orders(ctx, client.OrderQuery{
				SaleID: string(c.Sale), UserID: string(c.User), Status: string(c.Status), ID: string(c.ID), Reference: string(c.Reference),
				Item: string(c.Item), NewestFirst: c.Newest, Cursor: cursor, Limit: limit,
			})
			return page.Orders, page.NextCursor, err
		},
	}.print(ctx, c.listFlags)
}

var orderColumns = []column[client.Reservation]{
	textColumn("id", func(r client.Reservation) string { return r.ID }),
	textColumn("sale_id", func(r client.Reservation) string { return r.SaleID }),
	textColumn("user_id", func(r client.Reservation) string { return r.UserID }),
	textColumn("status", func(r client.Reservation) string { return r.Status }),
	numberColumn("quantity", func(r client.Reservation) *int64 { return &r.Quantity }),
	numberColumn("refunded_quantity", func(r client.Reservation) *int64 { return &r.RefundedQuantity }),
	textColumn("lines", func(r client.Reservation) string { return describeLines(r.Lines) }),
	textColumn("reference", func(r client.Reservation) string { return r.Reference }),
	textColumn("payment_reference", func(r client.Reservation) string { return r.PaymentReference }),
	textColumn("currency", func(r client.Reservation) string { return r.Currency }),
	moneyColumn("subtotal", func(r client.Reservation) (*int64, string) { return r.Subtotal, r.Currency }),
	moneyColumn("amount", func(r client.Reservation) (*int64, string) { return r.Amount, r.Currency }),
	moneyColumn("amount_refunded", func(r client.Reservation) (*int64, string) { return r.AmountRefunded, r.Currency }),
	timeColumn("created_at", func(r client.Reservation) time.Time { return r.CreatedAt }),
	timeColumn("expires_at", func(r client.Reservation) time.Time { return r.ExpiresAt }),
	timeColumn("paid_at", func(r client.Reservation) time.Time { return r.PaidAt }),
	textColumn("metadata", func(r client.Reservation) string { return metadataAsJSON(r.Metadata) }),
	numberColumn("amount_in_smallest_unit", func(r client.Reservation) *int64 { return r.Amount }),
	numberColumn("amount_refunded_in_smallest_unit", func(r client.Reservation) *int64 { return r.AmountRefunded }),
	numberColumn("weight", func(r client.Reservation) *int64 { return new(max(1, int64(r.Weight))) }),
}

func metadataAsJSON(metadata map[string]string) string {
	if len(metadata) == 0 {
		return ""
	}
	text, _ := json.Marshal(metadata, json.Deterministic(true)) // It came as JSON, so it is valid.
	return string(text)
}

type saleReservationsCommand struct {
	oneSale
	User string `arg:"" help:"The buyer's user_id."`
}

func (c *saleReservationsCommand) Run(ctx context.Context) error {
	reservations, err := persist(ctx, func(ctx context.Context) ([]client.Reservation, error) {
		return c.client().Reservations(ctx, string(c.ID), c.User)
	})
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, append([]client.Reservation{}, reservations...), describeReservations)
}

func describeReservations(p *page, reservations []client.Reservation) {
	hasMoney := slices.ContainsFunc(reservations, func(r client.Reservation) bool { return r.Subtotal != nil || r.Amount != nil })
	p.row(slices.Concat([]string{"ID", "SALE", "USER", "STATUS", "UNITS"}, cellIf(hasMoney, "SUBTOTAL", "PAID", "REFUNDED"), []string{"CREATED", "REFERENCE"})...)
	for _, r := range reservations {
		status, reference := r.Status, r.Reference
		if r.Ahead != nil {
			status += say(", %d ahead", *r.Ahead)
		}
		if r.PaymentReference != "" && r.PaymentReference != reference {
			reference += ", paid by " + r.PaymentReference
		}
		p.row(slices.Concat(
			[]string{r.ID, r.SaleID, r.UserID, status, cmp.Or(describeLines(r.Lines), count(r.Quantity))},
			cellIf(hasMoney, describeMoney(r.Subtotal, r.Currency), describeMoney(r.Amount, r.Currency), describeMoney(r.AmountRefunded, r.Currency)),
			[]string{instant(r.CreatedAt), strings.TrimPrefix(reference, ", ")},
		)...)
	}
}

func describeLines(lines []client.Line) string {
	var described []string
	for _, line := range lines {
		described = append(described, say("%d × %s", line.Quantity, line.Item))
	}
	return strings.Join(described, ", ")
}
