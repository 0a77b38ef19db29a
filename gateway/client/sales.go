package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"flashsale/gateway/api"
)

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
	return c.FindSales(ctx, "", false)
}

// FindSales reads every sale whose id or name has the text in it.
func (c *Client) FindSales(ctx context.Context, text string, newestFirst bool) ([]Sale, error) {
	query := map[string]string{"q": text}
	if newestFirst {
		query["order"] = "newest"
	}
	return allPages("", func(cursor string) ([]Sale, string, error) {
		query["cursor"] = cursor
		page, err := get[SalePage](ctx, c, "/v1/sales", given(query))
		return page.Sales, page.NextCursor, err
	})
}

// Purge removes a sale that has ended, for good.
func (c *Client) Purge(ctx context.Context, id string) error {
	_, err := c.text(ctx, http.MethodDelete, salePath(id))
	return err
}

// ChangeTerms patches a sale.
func (c *Client) ChangeTerms(ctx context.Context, id string, patch Patch) (Sale, error) {
	a, err := send[Sale](ctx, c, Request{Method: http.MethodPatch, Path: salePath(id)}, patch)
	return a.body, err
}

// Pause stops new purchases.
func (c *Client) Pause(ctx context.Context, id string) (Sale, error) {
	return c.control(ctx, id, "pause")
}

// Resume takes purchases again.
func (c *Client) Resume(ctx context.Context, id string) (Sale, error) {
	return c.control(ctx, id, "resume")
}

// End ends a sale now.
func (c *Client) End(ctx context.Context, id string) (Sale, error) {
	return c.control(ctx, id, "end")
}

func (c *Client) control(ctx context.Context, id, action string) (Sale, error) {
	a, err := exchange[Sale](ctx, c, Request{Method: http.MethodPost, Path: salePath(id) + "/" + action})
	return a.body, err
}

// DrawFromBeacon makes a draw by beacon from its round's signature, in hex.
func (c *Client) DrawFromBeacon(ctx context.Context, id, signature string) (Draw, error) {
	a, err := send[Draw](ctx, c, Request{Method: http.MethodPost, Path: salePath(id) + "/draw"}, api.BeaconSignature{Signature: signature})
	return a.body, err
}

// Adjust restocks or withdraws, and returns the new total. The key may be empty.
func (c *Client) Adjust(ctx context.Context, id string, delta int64, key string) (total int64, replayed bool, err error) {
	return c.AdjustItem(ctx, id, "", delta, key)
}

// AdjustItem is Adjust for one item. The total is the whole sale's.
func (c *Client) AdjustItem(ctx context.Context, id, item string, delta int64, key string) (total int64, replayed bool, err error) {
	return c.SendAdjustment(ctx, id, Adjustment{Item: item, Delta: delta}, key)
}

// SendAdjustment is Adjust for any adjustment, such as one with lines.
func (c *Client) SendAdjustment(ctx context.Context, id string, adjustment Adjustment, key string) (total int64, replayed bool, err error) {
	request := Request{Method: http.MethodPost, Path: salePath(id) + "/adjustments", IdempotencyKey: key}
	a, err := send[api.Total](ctx, c, request, adjustment)
	return a.body.Total, a.replayed, err
}

// ReadItemFile has the node read a CSV file of items. It changes nothing.
func (c *Client) ReadItemFile(ctx context.Context, file []byte, q ItemFileQuery) (ItemFile, error) {
	query := given(map[string]string{"sale_id": q.SaleID, "currency": q.Currency})
	if query["column"] = q.Columns; q.Price != nil {
		query.Set("price", strconv.FormatInt(*q.Price, 10))
	}
	a, err := exchange[ItemFile](ctx, c, Request{Method: http.MethodPost, Path: "/v1/items/preview", Query: query, Body: file, ContentType: "text/csv"})
	return a.body, err
}

// ItemFileQuery says how to read a file of items.
type ItemFileQuery struct {
	// SaleID is set for a restock. Currency and Price are those of a new sale.
	SaleID, Currency string
	Price            *int64
	// Columns name headers, as in id=Barcode.
	Columns []string
}
