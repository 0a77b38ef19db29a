package api

import (
	"encoding/json"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Item is something with stock of its own, such as a size. Stock is the opening amount.
type Item struct {
	ID       string            `json:"id"`
	Stock    int64             `json:"stock"`
	Name     string            `json:"name"`
	Metadata map[string]string `json:"metadata"`
	// Price is nil for an item that sells at the sale's price.
	Price *int64 `json:"price"`
	// These bind beside the sale's own. A PerUserLimit of 0 is none.
	PerUserLimit int64      `json:"per_user_limit"`
	StartsAt     *time.Time `json:"starts_at"`
	EndsAt       *time.Time `json:"ends_at"`
}

func itemOf(item *pb.Item) Item {
	return Item{
		ID: item.GetId(), Stock: item.GetStock(), Name: item.GetName(), Metadata: item.GetMetadata(), Price: item.Price,
		PerUserLimit: item.GetPerUserLimit(), StartsAt: timeOf(item.GetStartsAt()), EndsAt: timeOf(item.GetEndsAt()),
	}
}

// Limit bounds what one buyer may have of some items together.
type Limit struct {
	Items   []string `json:"items"`
	PerUser int64    `json:"per_user"`
}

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
	// Items take the place of Stock.
	Items          []Item    `json:"items,omitzero"`
	Limits         []Limit   `json:"limits,omitzero"`
	MaxHoldSeconds int64     `json:"max_hold_seconds,omitzero"`
	EarlyStartsAt  time.Time `json:"early_starts_at,omitzero"`
	WaitingList    bool      `json:"waiting_list,omitzero"`
	// DrawOpensAt needs StartsAt, and implies WaitingList.
	DrawOpensAt     time.Time `json:"draw_opens_at,omitzero"`
	LineHoldSeconds int64     `json:"line_hold_seconds,omitzero"`
	// DrawBeacon takes the draw's seed from drand. It needs DrawOpensAt.
	DrawBeacon bool `json:"draw_beacon,omitzero"`
	// Currency is an ISO 4217 code. Price is in its smallest unit, for each item that has no price of its own.
	Currency string `json:"currency,omitzero"`
	Price    *int64 `json:"price,omitzero"`
}

// MarshalJSON leaves out a stock of 0 beside items, and only there. It also leaves out the terms that items lack.
func (t Terms) MarshalJSON() ([]byte, error) {
	type fields Terms
	type item struct {
		Item
		Price        *int64     `json:"price,omitzero"`
		PerUserLimit int64      `json:"per_user_limit,omitzero"`
		StartsAt     *time.Time `json:"starts_at,omitzero"`
		EndsAt       *time.Time `json:"ends_at,omitzero"`
	}
	body := struct {
		fields
		Stock *int64 `json:"stock,omitzero"`
		Items []item `json:"items,omitzero"`
	}{fields: fields(t)}
	if t.Items != nil {
		body.Items = each(t.Items, func(i Item) item { return item{i, i.Price, i.PerUserLimit, i.StartsAt, i.EndsAt} })
	}
	if t.Stock != 0 || t.Items == nil {
		body.Stock = &t.Stock
	}
	return json.Marshal(body)
}

// Sale is a sale as it now stands. Stock is the opening amount.
type Sale struct {
	ID              string            `json:"id"`
	Name            string            `json:"name"`
	Metadata        map[string]string `json:"metadata"`
	Stock           int64             `json:"stock"`
	Segments        int               `json:"segments"`
	PerUserLimit    int64             `json:"per_user_limit"`
	HoldSeconds     int64             `json:"hold_seconds"`
	MaxHoldSeconds  int64             `json:"max_hold_seconds"`
	Items           []Item            `json:"items,omitempty"`
	Limits          []Limit           `json:"limits"`
	EarlyStartsAt   *time.Time        `json:"early_starts_at"`
	WaitingList     bool              `json:"waiting_list"`
	DrawOpensAt     *time.Time        `json:"draw_opens_at"`
	LineHoldSeconds int64             `json:"line_hold_seconds"`
	DrawBeacon      bool              `json:"draw_beacon"`
	StartsAt        *time.Time        `json:"starts_at"`
	EndsAt          *time.Time        `json:"ends_at"`
	Paused          bool              `json:"paused"`
	CreatedAt       time.Time         `json:"created_at"`
	Currency        string            `json:"currency"`
	Price           *int64            `json:"price"`
}

// SaleOf converts the engine's sale.
func SaleOf(sale *pb.Sale) Sale {
	whole := BriefSaleOf(sale)
	whole.Items = each(sale.GetTerms().GetItems(), itemOf)
	whole.Limits = each(sale.GetTerms().GetLimits(), func(l *pb.Limit) Limit { return Limit{l.GetItems(), l.GetPerUser()} })
	return whole
}

// BriefSaleOf is SaleOf without the items and the limits over them, which can take megabytes.
func BriefSaleOf(sale *pb.Sale) Sale {
	terms := sale.GetTerms()
	return Sale{
		ID: sale.GetId(), Name: terms.GetName(), Metadata: terms.GetMetadata(), Stock: terms.GetStock(), Segments: int(terms.GetSegments()),
		PerUserLimit: terms.GetPerUserLimit(), HoldSeconds: terms.GetHoldSeconds(), MaxHoldSeconds: domain.LongestHoldSeconds(terms),
		EarlyStartsAt: timeOf(terms.GetEarlyStartsAt()), StartsAt: timeOf(terms.GetStartsAt()), EndsAt: timeOf(terms.GetEndsAt()),
		WaitingList: terms.GetWaitingList(), DrawOpensAt: timeOf(terms.GetDrawOpensAt()), LineHoldSeconds: domain.ServedHoldSeconds(terms),
		DrawBeacon: terms.GetDrawBeacon(),
		Paused:     terms.GetPaused(), CreatedAt: time.UnixMicro(sale.GetCreatedAtUs()), Currency: terms.GetCurrency(), Price: terms.Price,
	}
}

// Patch changes the terms that it has.
type Patch struct {
	Name            *string           `json:"name,omitzero"`
	Metadata        map[string]string `json:"metadata,omitzero"`
	StartsAt        *Moment           `json:"starts_at,omitzero"`
	EndsAt          *Moment           `json:"ends_at,omitzero"`
	Paused          *bool             `json:"paused,omitzero"`
	PerUserLimit    *int64            `json:"per_user_limit,omitzero"`
	HoldSeconds     *int64            `json:"hold_seconds,omitzero"`
	MaxHoldSeconds  *Seconds          `json:"max_hold_seconds,omitzero"`
	EarlyStartsAt   *Moment           `json:"early_starts_at,omitzero"`
	WaitingList     *bool             `json:"waiting_list,omitzero"`
	DrawOpensAt     *Moment           `json:"draw_opens_at,omitzero"`
	DrawBeacon      *bool             `json:"draw_beacon,omitzero"`
	LineHoldSeconds *Seconds          `json:"line_hold_seconds,omitzero"`
	Price           *int64            `json:"price,omitzero"`
	// Currency may only repeat what the terms have.
	Currency *string `json:"currency,omitzero"`
	// Items are merged by id.
	Items []ItemPatch `json:"items,omitzero"`
	// Limits replace the sale's; an empty list that is not nil clears them.
	Limits []Limit `json:"limits,omitzero"`
}

// ItemPatch changes what it has of an item, or adds the item with no stock.
type ItemPatch struct {
	ID       string            `json:"id"`
	Name     *string           `json:"name,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	Price    *int64            `json:"price,omitzero"`
	// Stock may only repeat what the terms have, or be 0 for a new item.
	Stock *int64 `json:"stock,omitzero"`
	// A PerUserLimit of 0 clears it.
	PerUserLimit *int64  `json:"per_user_limit,omitzero"`
	StartsAt     *Moment `json:"starts_at,omitzero"`
	EndsAt       *Moment `json:"ends_at,omitzero"`
}

// Seconds is a length of time in a Patch. 0 clears the term.
type Seconds int64

// MarshalJSON writes the number, or null.
func (s Seconds) MarshalJSON() ([]byte, error) {
	if s == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(int64(s))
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

// SalePageOf converts a page of the views.
func SalePageOf(page *pb.SalePage) SalePage {
	return SalePage{Sales: each(page.GetSales(), SaleOf), NextCursor: page.GetNextCursor()}
}

// BriefSalePageOf is SalePageOf with brief sales.
func BriefSalePageOf(page *pb.SalePage) SalePage {
	return SalePage{Sales: each(page.GetSales(), BriefSaleOf), NextCursor: page.GetNextCursor()}
}

// Adjustment restocks, or withdraws if Delta is negative.
type Adjustment struct {
	Item  string `json:"item,omitzero"`
	Delta int64  `json:"delta,omitzero"`
	// Lines take the place of Item and Delta. Either all of them are applied, or none.
	Lines []AdjustmentLine `json:"lines,omitzero"`
}

// AdjustmentLine is one item's part of an adjustment.
type AdjustmentLine struct {
	Item  string `json:"item"`
	Delta int64  `json:"delta"`
}

// Total answers an adjustment, with the whole sale's total.
type Total struct {
	SaleID string `json:"sale_id"`
	Total  int64  `json:"total"`
}

// Purging answers a purge.
type Purging struct {
	SaleID string `json:"sale_id"`
}
