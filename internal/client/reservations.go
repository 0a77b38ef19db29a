package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Purchase asks for units. A Quantity of 0 takes the default, 1.
type Purchase struct {
	UserID         string `json:"user_id,omitzero"`
	Quantity       int64  `json:"quantity,omitzero"`
	Confirm        bool   `json:"confirm,omitzero"`
	Reference      string `json:"reference,omitzero"`
	IdempotencyKey string `json:"idempotency_key,omitzero"`
}

// Reservation is a reservation as it now stands. ExpiresAt is zero for an outright sale.
type Reservation struct {
	ID        string    `json:"id"`
	SaleID    string    `json:"sale_id"`
	UserID    string    `json:"user_id"`
	Quantity  int64     `json:"quantity"`
	Status    string    `json:"status"`
	Reference string    `json:"reference"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Result answers one purchase of a batch: status 201 and a reservation, or a refusal.
type Result struct {
	Status      int         `json:"status"`
	Reservation Reservation `json:"reservation"`
	Replayed    bool        `json:"replayed"`
	Code        string      `json:"code"`
	Detail      string      `json:"detail"`
}

// Reserve makes one purchase; replayed says that its key had been used for it before.
func (c *Client) Reserve(ctx context.Context, sale string, purchase Purchase) (reservation Reservation, replayed bool, err error) {
	request := Request{Method: http.MethodPost, Path: salePath(sale) + "/reservations", IdempotencyKey: purchase.IdempotencyKey}
	purchase.IdempotencyKey = ""
	a, err := send[Reservation](ctx, c, request, purchase)
	return a.body, a.replayed, err
}

// ReserveBatch makes independent purchases, and returns their results in order.
func (c *Client) ReserveBatch(ctx context.Context, sale string, purchases []Purchase) ([]Result, error) {
	request := Request{Method: http.MethodPost, Path: salePath(sale) + "/reservations/batch"}
	a, err := send[struct {
		Results []Result `json:"results"`
	}](ctx, c, request, map[string][]Purchase{"purchases": purchases})
	return a.body.Results, err
}

func reservationPath(id string) string {
	return "/v1/reservations/" + url.PathEscape(id)
}

// Reservation reads a reservation from its segment.
func (c *Client) Reservation(ctx context.Context, id string) (Reservation, error) {
	return get[Reservation](ctx, c, reservationPath(id), nil)
}

// Confirm turns a hold into a sale. The reference may be empty.
func (c *Client) Confirm(ctx context.Context, id, reference string) (Reservation, error) {
	if reference == "" {
		return c.step(ctx, id, "confirm")
	}
	a, err := send[Reservation](ctx, c, stepRequest(id, "confirm"), map[string]string{"reference": reference})
	return a.body, err
}

// Cancel gives up a hold.
func (c *Client) Cancel(ctx context.Context, id string) (Reservation, error) {
	return c.step(ctx, id, "cancel")
}

// Refund takes back a sale.
func (c *Client) Refund(ctx context.Context, id string) (Reservation, error) {
	return c.step(ctx, id, "refund")
}

// Extend moves a hold's end later.
func (c *Client) Extend(ctx context.Context, id string, expiresAt time.Time) (Reservation, error) {
	a, err := send[Reservation](ctx, c, stepRequest(id, "extend"), map[string]time.Time{"expires_at": expiresAt})
	return a.body, err
}

func (c *Client) step(ctx context.Context, id, action string) (Reservation, error) {
	a, err := exchange[Reservation](ctx, c, stepRequest(id, action))
	return a.body, err
}

func stepRequest(id, action string) Request {
	return Request{Method: http.MethodPost, Path: reservationPath(id) + "/" + action}
}
