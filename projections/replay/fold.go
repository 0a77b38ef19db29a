package replay

import (
	"errors"
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"flashsale/events"
	"flashsale/projections/export"
)

// Fold takes one sale's events in log order. It keeps nothing for each reservation or buyer.
type Fold struct {
	until    time.Time
	row      export.Row
	clock    clock
	report   Report
	timeline timeline
	// waits are the milliseconds from hold to payment.
	waits *hdrhistogram.Histogram

	createdAt time.Time
	// opensAt is when the terms so far let buyers in; paused says that they do not yet.
	opensAt time.Time
	paused  bool
	// lastTaken is the latest time at which remaining fell.
	lastTaken time.Time
}

// New folds the events up to and including until, or all of them if it is zero.
func New(until time.Time) *Fold {
	const digits, longestWait = 3, 10 * 365 * 24 * time.Hour
	return &Fold{until: until, timeline: newTimeline(), waits: hdrhistogram.New(1, longestWait.Milliseconds(), digits)}
}

// Add takes the next line of the sale's feed.
func (f *Fold) Add(line []byte) error {
	row := &f.row
	if err := row.Parse(line); err != nil {
		return err
	}
	eventType := row.Text(export.Type)
	if !row.Has(export.TotalChange) {
		return fmt.Errorf("unknown event type %q; a later release wrote it, so upgrade this one", eventType)
	}
	if eventType == "SaleCreated" {
		f.begin(row)
	}
	if segment := row.Int(export.Segment); segment < 0 || segment >= int64(len(f.report.Segments)) {
		return fmt.Errorf("event %s belongs to no sale or segment created before it", row.Text(export.ID))
	}
	// A later event may still have an earlier time, so the first one past the cut does not end the fold.
	if at := f.clock.place(eventType, row); f.until.IsZero() || !at.After(f.until) {
		f.countStock(row, at)
		f.countEvent(eventType, row, at)
	}
	return nil
}

func (f *Fold) begin(row *export.Row) {
	segments := int(min(max(row.Int(export.Segments), 0), events.MaxSegments))
	f.createdAt = row.Time(export.Time)
	f.clock = newClock(f.createdAt, segments)
	f.report.SaleID = row.Text(export.SaleID)
	for segment := range segments {
		f.report.Segments = append(f.report.Segments, Segment{Segment: segment})
	}
}

func (f *Fold) countStock(row *export.Row, at time.Time) {
	r, held, sold := &f.report, row.Int(export.HeldChange), row.Int(export.SoldChange)
	r.Events++
	r.Total += row.Int(export.TotalChange)
	r.Held += held
	r.Sold += sold
	segment := &r.Segments[row.Int(export.Segment)]
	segment.Held += held
	segment.Sold += sold

	before := r.Remaining
	if r.Remaining = r.Total - r.Held - r.Sold; r.Remaining < before {
		f.lastTaken = later(f.lastTaken, at)
		if r.Remaining == 0 && r.SoldOutAt == nil && r.Held+r.Sold > 0 {
			r.SoldOutAt = new(f.lastTaken)
		}
	}
}

func (f *Fold) countEvent(eventType string, row *export.Row, at time.Time) {
	r, quantity := &f.report, row.Int(export.Quantity)
	segment := &r.Segments[row.Int(export.Segment)]
	switch eventType {
	case "SaleCreated", "SaleTermsChanged":
		r.Name = row.Text(export.Name)
		if r.Reservations == 0 {
			f.noteOpening(row, at)
		}
	case "StockReserved":
		r.Reservations++
		segment.Reservations++
		f.timeline.add(at, quantity)
		if r.FirstPurchaseAt == nil || at.Before(*r.FirstPurchaseAt) {
			r.FirstPurchaseAt = new(at)
		}
		if !row.Bool(export.Confirmed) {
			r.Holds.Started++
		}
	case "ReservationConfirmed":
		r.Holds.Paid++
		wait := at.Sub(row.Time(export.ReservedAt)).Milliseconds()
		_ = f.waits.RecordValue(min(max(wait, 0), f.waits.HighestTrackableValue())) // It fails only out of range.
	case "ReservationReleased":
		switch row.Text(export.Reason) {
		case "expired":
			r.Holds.Expired++
			r.Holds.ExpiredUnits += quantity
		case "refunded":
			r.Refunds++
		default:
			r.Holds.Cancelled++
		}
	case "StockReceived":
		segment.Received += quantity
	case "StockReturned":
		segment.Returned += quantity
	}
}

// noteOpening keeps the opening where it is if the sale was open before this change of terms and still is.
func (f *Fold) noteOpening(row *export.Row, at time.Time) {
	startsAt := row.Time(export.StartsAt)
	if f.opensAt.IsZero() || f.paused || f.opensAt.After(at) || startsAt.After(at) {
		f.opensAt = later(at, startsAt)
	}
	f.paused = row.Bool(export.Paused)
}

// Report sums up the events so far.
func (f *Fold) Report() (Report, error) {
	r := f.report
	switch {
	case f.createdAt.IsZero():
		return Report{}, errors.New("the log has no such sale")
	case r.Events == 0:
		return Report{}, fmt.Errorf("sale %s was not created until %s", r.SaleID, events.FormatTime(f.createdAt))
	}
	if !f.until.IsZero() {
		r.Until = new(f.until.UTC())
	}
	if r.FirstPurchaseAt != nil {
		if r.OpenedAt = new(f.opensAt); f.opensAt.After(*r.FirstPurchaseAt) {
			r.OpenedAt = r.FirstPurchaseAt
		}
		if r.SoldOutAt != nil {
			r.SecondsToSellOut = new(r.SoldOutAt.Sub(*r.OpenedAt).Seconds())
		}
	}
	ended := r.Holds.Paid + r.Holds.Expired + r.Holds.Cancelled
	r.Holds.Open = r.Holds.Started - ended
	if ended > 0 {
		r.Holds.PaymentRate = new(float64(r.Holds.Paid) / float64(ended))
	}
	if r.Holds.Paid > 0 {
		at := func(percentile float64) float64 { return float64(f.waits.ValueAtQuantile(percentile)) / 1000 }
		r.Holds.SecondsToPay = &Spread{P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
	}
	r.PerSecond, r.PerTick = f.timeline.periods()
	return r, nil
}
