package client

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
)

// OrderQuery selects rows of the order table. An empty filter selects all.
type OrderQuery struct {
	SaleID, UserID, Status, Cursor string
	ID, Reference, Item            string
	NewestFirst                    bool
	Limit                          int
}

// Stock reads a sale's stock, or only that of some items.
func (c *Client) Stock(ctx context.Context, sale string, items ...string) (Stock, error) {
	return get[Stock](ctx, c, salePath(sale)+"/stock", url.Values{"item": items})
}

// Draw reads a sale's draw.
func (c *Client) Draw(ctx context.Context, sale string) (Draw, error) {
	return get[Draw](ctx, c, salePath(sale)+"/draw", nil)
}

// Segments reads a sale's stock by segment.
func (c *Client) Segments(ctx context.Context, sale string) (Segments, error) {
	return get[Segments](ctx, c, salePath(sale)+"/segments", nil)
}

// Activity reads the node's counts for a sale.
func (c *Client) Activity(ctx context.Context, sale string) (Activity, error) {
	return get[Activity](ctx, c, salePath(sale)+"/activity", nil)
}

// Demand reads a sale's refusals from the log.
func (c *Client) Demand(ctx context.Context, sale string) (Demand, error) {
	return get[Demand](ctx, c, salePath(sale)+"/demand", nil)
}

// Orders reads a page of the order table.
func (c *Client) Orders(ctx context.Context, q OrderQuery) (OrderPage, error) {
	query := given(map[string]string{
		"sale_id": q.SaleID, "user_id": q.UserID, "status": q.Status, "id": q.ID, "reference": q.Reference, "item": q.Item, "cursor": q.Cursor,
	})
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	if q.NewestFirst {
		query.Set("order", "newest")
	}
	return get[OrderPage](ctx, c, "/v1/orders", query)
}

// AllOrders reads every page of a query.
func (c *Client) AllOrders(ctx context.Context, q OrderQuery) ([]Reservation, error) {
	q.Limit = cmp.Or(q.Limit, LargestPage)
	return allPages(q.Cursor, func(cursor string) ([]Reservation, string, error) {
		q.Cursor = cursor
		page, err := c.Orders(ctx, q)
		return page.Orders, page.NextCursor, err
	})
}

// PaymentQuery selects charges. An empty filter selects all.
type PaymentQuery struct {
	SaleID, ReservationID, Reference, Status, Cursor string
	Limit                                            int
}

// Payments reads a page of charges, oldest first.
func (c *Client) Payments(ctx context.Context, q PaymentQuery) (PaymentPage, error) {
	query := given(map[string]string{
		"sale_id": q.SaleID, "reservation_id": q.ReservationID, "reference": q.Reference, "status": q.Status, "cursor": q.Cursor,
	})
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	return get[PaymentPage](ctx, c, "/v1/payments", query)
}

// AllPayments reads every page of a query.
func (c *Client) AllPayments(ctx context.Context, q PaymentQuery) ([]Charge, error) {
	q.Limit = cmp.Or(q.Limit, LargestPage)
	return allPages(q.Cursor, func(cursor string) ([]Charge, string, error) {
		q.Cursor = cursor
		page, err := c.Payments(ctx, q)
		return page.Payments, page.NextCursor, err
	})
}

// Revenue reads a sale's money.
func (c *Client) Revenue(ctx context.Context, sale string) (Revenue, error) {
	return get[Revenue](ctx, c, salePath(sale)+"/revenue", nil)
}
