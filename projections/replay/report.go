// Package replay folds a sale's events into a report on how it went, up to any instant.
package replay

import (
	"maps"
	"math/big"
	"slices"
	"time"
)

// Report is a sale as of an instant. Its JSON is a published format. Counts are of reservations unless they say units.
type Report struct {
	SaleID string `json:"sale_id"`
	Name   string `json:"name"`
	// Until is nil for the whole log.
	Until  *time.Time `json:"until"`
	Events int64      `json:"events"`

	// These four are in units, as on the stock route.
	Total     int64 `json:"total"`
	Remaining int64 `json:"remaining"`
	Held      int64 `json:"held"`
	Sold      int64 `json:"sold"`

	Reservations int64 `json:"reservations"`
	// Refunds counts the reservations of which nothing is left, and PartialRefunds the refunds that left something.
	Refunds        int64 `json:"refunds"`
	PartialRefunds int64 `json:"partial_refunds"`
	RefundedUnits  int64 `json:"refunded_units"`
	// UnrestockedUnits are those of RefundedUnits that still count as sold.
	UnrestockedUnits int64 `json:"unrestocked_units"`

	// OpenedAt is when the sale could first be bought from. It is nil until somebody has bought.
	OpenedAt        *time.Time `json:"opened_at"`
	FirstPurchaseAt *time.Time `json:"first_purchase_at"`
	// SoldOutAt is when remaining first fell to 0.
	SoldOutAt        *time.Time `json:"sold_out_at"`
	SecondsToSellOut *float64   `json:"seconds_to_sell_out"`

	Holds Holds `json:"holds"`
	// PerSecond leaves out the seconds without a purchase.
	PerSecond []Period  `json:"per_second"`
	Segments  []Segment `json:"segments"`
	// Items is in the sale's order, and nil in a sale without any.
	Items []Item `json:"items,omitempty"`
	// Line is nil in a sale that has had neither a waiting list nor a draw.
	Line *Line `json:"line,omitempty"`
	// Money is nil in a sale without prices, until a charge has an amount or is to be returned.
	Money *Money `json:"money,omitempty"`
	// Demand is nil until the log has a refusal.
	Demand *Demand `json:"demand,omitempty"`

	// PerTick is PerSecond in periods of Tick, for drawing a sale that was over in moments. It is nil for a long one.
	PerTick []Period `json:"-"`
}

// Tick is the length of the periods of PerTick.
const Tick = 10 * time.Millisecond

// Holds says what became of the purchases that were not bought outright.
type Holds struct {
	Started      int64 `json:"started"`
	Paid         int64 `json:"paid"`
	Expired      int64 `json:"expired"`
	Cancelled    int64 `json:"cancelled"`
	Open         int64 `json:"open"`
	ExpiredUnits int64 `json:"expired_units"`
	// Retaken are those of Expired, and of the Cancelled by a failed payment, that were paid after all.
	Retaken int64 `json:"retaken"`
	// Changes counts each time that a hold was given other contents.
	Changes int64 `json:"changes"`
	// PaymentRate is the share of the ended holds that were paid or retaken, from 0 to 1.
	PaymentRate  *float64 `json:"payment_rate"`
	SecondsToPay *Spread  `json:"seconds_to_pay"`
}

// Line says what became of the entries. One counts among the report's reservations once it is served.
type Line struct {
	Entries     int64 `json:"entries"`
	Served      int64 `json:"served"`
	ServedUnits int64 `json:"served_units"`
	// Left are those that were cancelled, and Unserved those that the sale's end found waiting.
	Left     int64 `json:"left"`
	Unserved int64 `json:"unserved"`
	Waiting  int64 `json:"waiting"`
	// JoinedDraw are those of Entries that were made for the draw, even if they left before it.
	JoinedDraw int64 `json:"joined_draw"`
	// Weighted are those of JoinedDraw with a weight above 1.
	Weighted int64 `json:"weighted"`
	// Seed, in hex, and DrawnAt are nil until the sale is drawn.
	Seed    *string    `json:"seed"`
	DrawnAt *time.Time `json:"drawn_at"`
}

// Spread sums up durations, in seconds, to three digits.
type Spread struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

// Period counts the units that were reserved, as holds or outright, in the period that begins at Time.
type Period struct {
	Time  time.Time `json:"time"`
	Units int64     `json:"units"`
}

// Segment is one segment's part of the sale. Held, Sold, Received and Returned are in units.
type Segment struct {
	Segment      int   `json:"segment"`
	Reservations int64 `json:"reservations"`
	Held         int64 `json:"held"`
	Sold         int64 `json:"sold"`
	Received     int64 `json:"received"`
	Returned     int64 `json:"returned"`
}

// Item is one item's part of the sale, in units. Its fields mean what the Report's do.
type Item struct {
	ID               string     `json:"id"`
	Name             string     `json:"name"`
	Total            int64      `json:"total"`
	Remaining        int64      `json:"remaining"`
	Held             int64      `json:"held"`
	Sold             int64      `json:"sold"`
	SoldOutAt        *time.Time `json:"sold_out_at"`
	SecondsToSellOut *float64   `json:"seconds_to_sell_out"`
	// Goods is the item's part of Money's, and nil in a sale without prices.
	Goods *big.Int `json:"goods,omitempty"`
}

// briefSeconds is the most seconds with purchases for which ticks are kept.
const briefSeconds = 60

// timeline counts units by the microsecond at which their period begins.
type timeline struct {
	seconds, ticks map[int64]int64
}

func newTimeline() timeline {
	return timeline{seconds: map[int64]int64{}, ticks: map[int64]int64{}}
}

func (t timeline) add(at time.Time, units int64) {
	t.seconds[at.Truncate(time.Second).UnixMicro()] += units
	if len(t.seconds) <= briefSeconds {
		t.ticks[at.Truncate(Tick).UnixMicro()] += units
	}
}

func (t timeline) periods() (perSecond, perTick []Period) {
	if len(t.seconds) > briefSeconds {
		return inOrder(t.seconds), nil
	}
	return inOrder(t.seconds), inOrder(t.ticks)
}

func inOrder(units map[int64]int64) []Period {
	periods := make([]Period, 0, len(units))
	for _, start := range slices.Sorted(maps.Keys(units)) {
		periods = append(periods, Period{Time: time.UnixMicro(start).UTC(), Units: units[start]})
	}
	return periods
}

// Rates cuts the time from the first purchase to the last into at most count equal steps,
// and gives the units a second in each.
func (r Report) Rates(count int) (rates []float64, start time.Time, step time.Duration) {
	if r.PerTick == nil {
		return ratesOf(r.PerSecond, time.Second, count)
	}
	return ratesOf(r.PerTick, Tick, count)
}

func ratesOf(periods []Period, length time.Duration, count int) (rates []float64, start time.Time, step time.Duration) {
	if len(periods) == 0 {
		return nil, time.Time{}, 0
	}
	start = periods[0].Time
	span := periods[len(periods)-1].Time.Sub(start)
	step = (span/length/time.Duration(count) + 1) * length
	rates = make([]float64, span/step+1)
	for _, period := range periods {
		rates[period.Time.Sub(start)/step] += float64(period.Units) / step.Seconds()
	}
	return rates, start, step
}
