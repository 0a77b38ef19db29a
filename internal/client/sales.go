package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Terms create a sale. What is left out takes the node's default.
type Terms struct {
	Stock    int64             `json:"stock"`
	Name     string            `json:"name,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	Segments int               `json:"segments,omitzero"`
	// PerUserLimit is new(int64(0)) for no limit.
	PerUserLimit *int64    `json:"per_user_limit,omitzero"`
	HoldSeconds  int64     `json:"hold_seconds,omitzero"`
	StartsAt     time.Time `json:"starts_at,omitzero"`
	EndsAt       time.Time `json:"ends_at,omitzero"`
}

// Sale is a sale as it now stands. Stock is the opening amount.
type Sale struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Metadata     map[string]string `json:"metadata"`
	Stock        int64             `json:"stock"`
	Segments     int               `json:"segments"`
	PerUserLimit int64             `json:"per_user_limit"`
	HoldSeconds  int64             `json:"hold_seconds"`
	StartsAt     *time.Time        `json:"starts_at"`
	EndsAt       *time.Time        `json:"ends_at"`
	Paused       bool              `json:"paused"`
	CreatedAt    time.Time         `json:"created_at"`
}

// Patch changes the terms that it has.
type Patch struct {
	Name     *string           `json:"name,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	StartsAt *Moment           `json:"starts_at,omitzero"`
	EndsAt   *Moment           `json:"ends_at,omitzero"`
	Paused   *bool             `json:"paused,omitzero"`
}

// Moment is a time in a Patch. The zero Moment clears the term.
type Moment struct{ At time.Time }

// MarshalJSON writes the time, or null.
func (m Moment) MarshalJSON() ([]byte, error) {
	if m.At.IsZero() {
		return []byte("null"), nil
	}
	return m.At.MarshalJSON()
}

// SalePage is a page of the list of sales. NextCursor is empty at the end.
type SalePage struct {
	Sales      []Sale `json:"sales"`
	NextCursor string `json:"next_cursor"`
}

func salePath(sale string) string {
	return "/v1/sales/" + url.PathEscape(sale)
}

// CreateSale creates a sale; created is false if it already existed with these terms.
func (c *Client) CreateSale(ctx context.Context, id string, terms Terms) (sale Sale, created bool, err error) {
	a, err := send[Sale](ctx, c, Request{Method: http.MethodPut, Path: salePath(id)}, terms)
	return a.body, a.status == http.StatusCreated, err
}

// Sale reads one sale.
func (c *Client) Sale(ctx context.Context, id string) (Sale, error) {
	return get[Sale](ctx, c, salePath(id), nil)
}

// Sales reads a page of sales; the first has an empty cursor.
func (c *Client) Sales(ctx context.Context, cursor string) (SalePage, error) {
	return get[SalePage](ctx, c, "/v1/sales", given(map[string]string{"cursor": cursor}))
}

// AllSales reads every page of sales.
func (c *Client) AllSales(ctx context.Context) ([]Sale, error) {
	sales := []Sale{}
	for cursor := ""; ; {
		page, err := c.Sales(ctx, cursor)
		if err != nil {
			return nil, err
		}
		if sales, cursor = append(sales, page.Sales...), page.NextCursor; cursor == "" {
			return sales, nil
		}
	}
}

// ChangeTerms patches a sale.
func (c *Client) ChangeTerms(ctx context.Context, id string, patch Patch) (Sale, error) {
	a, err := send[Sale](ctx, c, Request{Method: http.MethodPatch, Path: salePath(id)}, patch)
	return a.body, err
}

// Adjust restocks or withdraws, and returns the new total. The key may be empty.
func (c *Client) Adjust(ctx context.Context, id string, delta int64, key string) (total int64, replayed bool, err error) {
	request := Request{Method: http.MethodPost, Path: salePath(id) + "/adjustments", IdempotencyKey: key}
	a, err := send[struct {
		Total int64 `json:"total"`
	}](ctx, c, request, map[string]int64{"delta": delta})
	return a.body.Total, a.replayed, err
}
