package replay

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/internal/domain"
	"flashsale/projections/export"
)

// Fold takes one sale's events in log order. It keeps nothing for each reservation or buyer.
type Fold struct {
	until    time.Time
	row      export.Row
	clock    clock
	report   Report
	stock    level
	items    items
	timeline timeline
	demand   demand
	takings  takings
	// waits are the milliseconds from hold to payment.
	waits *hdrhistogram.Histogram

	createdAt time.Time
	// The sale opened as it did for early buyers, if any came.
	opening, earlyOpening opening
	boughtEarly           bool

	// incomplete says that events are missing. Only the end of the feed tells whether a purge explains it.
	incomplete, purged error
}

// opening is when the terms so far let buyers in; paused says that they do not yet.
type opening struct {
	at     time.Time
	paused bool
}

// note keeps the opening where it is if the sale was open before this change of terms and still is.
func (o *opening) note(at, startsAt time.Time, paused bool) {
	if o.at.IsZero() || o.paused || o.at.After(at) || startsAt.After(at) {
		o.at = later(at, startsAt)
	}
	o.paused = paused
}

// New folds the events up to and including until, or all of them if it is zero.
func New(until time.Time) *Fold {
	const digits, longestWait = 3, 10 * 365 * 24 * time.Hour
	return &Fold{
		until: until, items: items{levels: map[string]*level{}}, timeline: newTimeline(), demand: newDemand(),
		takings: takings{seconds: map[int64]Sums{}},
		waits:   hdrhistogram.New(1, longestWait.Milliseconds(), digits),
	}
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
	switch eventType {
	case "SaleCreated":
		f.begin(row)
	case "SalePurged":
		f.purged = cmp.Or(f.purged, fmt.Errorf("%w, at %s, so it cannot be replayed", events.ErrPurged, events.FormatTime(row.Time(export.Time))))
		return nil
	}
	if segment := row.Int(export.Segment); segment < 0 || segment >= int64(len(f.report.Segments)) {
		if f.incomplete == nil {
			f.incomplete = fmt.Errorf("event %s belongs to no sale or segment created before it", row.Text(export.ID))
		}
		return nil
	}
	totals, err := runningTotals(row)
	if err != nil {
		return err
	}
	at := f.clock.timeOf(eventType, row, totals)
	if !f.until.IsZero() && at.After(f.until) {
		return nil // A later event may still have an earlier time, so this does not end the fold.
	}
	f.countStock(row, at)
	f.takings.add(row, at)
	f.countEntries(eventType, row, at)
	switch eventType {
	case "SaleCreated", "SaleTermsChanged":
		f.noteTerms(row, at)
		return f.items.list(line)
	case "ItemsListed", "ItemsChanged":
		return f.items.list(line)
	case "RefusalsCounted":
		return f.demand.add(row)
	}
	f.countEvent(eventType, row, at)
	return nil
}

func (f *Fold) begin(row *export.Row) {
	segments := int(min(max(row.Int(export.Segments), 0), events.MaxSegments))
	f.createdAt = row.Time(export.Time)
	f.clock = newClock(f.createdAt, segments)
	f.report.SaleID, f.takings.currency = row.Text(export.SaleID), row.Text(export.Currency)
	for segment := range segments {
		f.report.Segments = append(f.report.Segments, Segment{Segment: segment})
	}
}

func (f *Fold) countStock(row *export.Row, at time.Time) {
	held, sold := row.Int(export.HeldChange), row.Int(export.SoldChange)
	f.report.Events++
	f.stock.add(at, row.Int(export.TotalChange), held, sold)
	for _, change := range row.ItemChanges() {
		item := f.items.level(change.Item)
		item.add(at, change.Total, change.Held, change.Sold)
		item.goods.Add(&item.goods, big.NewInt(change.Goods))
	}
	segment := &f.report.Segments[row.Int(export.Segment)]
	segment.Held += held
	segment.Sold += sold
}

func (f *Fold) countEvent(eventType string, row *export.Row, at time.Time) {
	r, quantity := &f.report, row.Int(export.Quantity)
	segment := &r.Segments[row.Int(export.Segment)]
	switch eventType {
	case "StockReserved":
		r.Reservations++
		segment.Reservations++
		f.boughtEarly = f.boughtEarly || row.Bool(export.Early)
		f.timeline.add(at, quantity)
		if r.FirstPurchaseAt == nil || at.Before(*r.FirstPurchaseAt) {
			r.FirstPurchaseAt = new(at)
		}
		if !row.Bool(export.Confirmed) {
			r.Holds.Started++
		}
	case "ReservationConfirmed":
		r.Holds.Paid++
		f.countWait(row, at)
	case "ReservationRetaken":
		r.Holds.Retaken++
		f.countWait(row, at)
	case "ReservationChanged":
		r.Holds.Changes++
	case "UnitsRefunded":
		if row.Int(export.KeptQuantity) > 0 {
			r.PartialRefunds++
		} else {
			r.Refunds++
		}
		if r.RefundedUnits += quantity; !row.Bool(export.Restock) {
			r.UnrestockedUnits += quantity
		}
	case "ReservationReleased":
		switch row.Text(export.Reason) {
		case "expired":
			r.Holds.Expired++
			r.Holds.ExpiredUnits += quantity
		case "refunded":
			r.Refunds++
			r.RefundedUnits += quantity
		default:
			r.Holds.Cancelled++
		}
	case "StockReceived", "LineStockReceived":
		segment.Received += quantity
	case "StockReturned":
		segment.Returned += quantity
	}
}

func (f *Fold) countWait(row *export.Row, paidAt time.Time) {
	wait := paidAt.Sub(row.Time(export.ReservedAt)).Milliseconds()
	_ = f.waits.RecordValue(min(max(wait, 0), f.waits.HighestTrackableValue())) // It fails only out of range.
}

func (f *Fold) noteTerms(row *export.Row, at time.Time) {
	f.report.Name = row.Text(export.Name)
	if f.report.Reservations == 0 {
		startsAt, paused := row.Time(export.StartsAt), row.Bool(export.Paused)
		f.opening.note(at, startsAt, paused)
		f.earlyOpening.note(at, cmp.Or(row.Time(export.EarlyStartsAt), startsAt), paused)
	}
}

// Report sums up the events so far. For a purged sale it fails with events.ErrPurged, whatever the instant.
func (f *Fold) Report() (Report, error) {
	r := f.report
	switch {
	case f.purged != nil || f.incomplete != nil:
		return Report{}, cmp.Or(f.purged, f.incomplete)
	case f.createdAt.IsZero():
		return Report{}, errors.New("the log has no such sale")
	case r.Events == 0:
		return Report{}, fmt.Errorf("sale %s was not created until %s", r.SaleID, events.FormatTime(f.createdAt))
	case !f.items.listing.Whole():
		return Report{}, fmt.Errorf("sale %s has not opened: %d of its items are not in the log", r.SaleID, f.items.listing.Terms.GetMoreItems())
	}
	if r.Line != nil {
		r.Line = new(*r.Line) // Later events must not change this report.
	}
	if !f.until.IsZero() {
		r.Until = new(f.until.UTC())
	}
	if r.FirstPurchaseAt != nil {
		opensAt := f.opening.at
		if f.boughtEarly {
			opensAt = f.earlyOpening.at
		}
		if r.OpenedAt = &opensAt; opensAt.After(*r.FirstPurchaseAt) {
			r.OpenedAt = r.FirstPurchaseAt
		}
	}
	r.Total, r.Remaining, r.Held, r.Sold = f.stock.total, f.stock.remaining(), f.stock.held, f.stock.sold
	r.SoldOutAt, r.SecondsToSellOut, r.Items = f.stock.soldOutAt, f.stock.secondsToSellOut(r.OpenedAt), f.items.report(r.OpenedAt, f.takings.currency != "")
	r.Money = f.takings.report()
	paid := r.Holds.Paid + r.Holds.Retaken
	ended := r.Holds.Paid + r.Holds.Expired + r.Holds.Cancelled
	r.Holds.Open = r.Holds.Started - ended
	if ended > 0 {
		r.Holds.PaymentRate = new(float64(paid) / float64(ended))
	}
	if paid > 0 {
		at := func(percentile float64) float64 { return float64(f.waits.ValueAtQuantile(percentile)) / 1000 }
		r.Holds.SecondsToPay = &Spread{P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
	}
	r.PerSecond, r.PerTick = f.timeline.periods()
	r.Demand = f.demand.report(r.Items)
	return r, nil
}

// countEntries takes any event, and begins the report's Line with the terms that bring a waiting list.
func (f *Fold) countEntries(eventType string, row *export.Row, at time.Time) {
	if f.report.Line == nil {
		if !row.Bool(export.HasLine) && eventType != "LineJoined" {
			return
		}
		f.report.Line = new(Line)
	}
	l := f.report.Line
	switch {
	case eventType == "SaleDrawn":
		l.Seed, l.DrawnAt = new(row.Text(export.Seed)), new(at)
	case eventType == "LineJoined":
		if l.Entries++; row.Bool(export.Draw) {
			l.JoinedDraw++
		}
		if row.Int(export.Weight) > 1 {
			l.Weighted++
		}
	case eventType == "LineLeft" && row.Text(export.Reason) == "unserved":
		l.Unserved++
	case eventType == "LineLeft":
		l.Left++
	case eventType == "StockReserved" && row.Text(export.Source) == "line":
		l.Served++
		l.ServedUnits += row.Int(export.Quantity)
	}
	l.Waiting = l.Entries - l.Served - l.Left - l.Unserved
}

// level is the stock of a sale, or of one item.
type level struct {
	total, held, sold int64
	// lastTaken is the latest time at which remaining fell.
	lastTaken time.Time
	soldOutAt *time.Time
	// goods is kept only for items.
	goods big.Int
}

func (l *level) remaining() int64 { return l.total - l.held - l.sold }

func (l *level) add(at time.Time, total, held, sold int64) {
	l.total, l.held, l.sold = l.total+total, l.held+held, l.sold+sold
	if total-held-sold < 0 {
		l.lastTaken = later(l.lastTaken, at)
		if l.remaining() == 0 && l.soldOutAt == nil && l.held+l.sold > 0 {
			l.soldOutAt = new(l.lastTaken)
		}
	}
}

// secondsToSellOut is nil unless it has sold out.
func (l *level) secondsToSellOut(openedAt *time.Time) *float64 {
	if l.soldOutAt == nil || openedAt == nil {
		return nil
	}
	return new(l.soldOutAt.Sub(*openedAt).Seconds())
}

// items is the stock of a sale's items.
type items struct {
	listing domain.Listing
	levels  map[string]*level
}

func (s *items) list(line []byte) error {
	e, err := codec.ParseLine(line)
	if err != nil {
		return err
	}
	if _, err := s.listing.Apply(e.Payload); err != nil {
		return fmt.Errorf("read the items of event %s: %w", e.ID, err)
	}
	return nil
}

func (s *items) level(id string) *level {
	if s.levels[id] == nil {
		s.levels[id] = &level{}
	}
	return s.levels[id]
}

func (s *items) report(openedAt *time.Time, priced bool) (report []Item) {
	for _, item := range s.listing.Terms.GetItems() {
		l := s.level(item.GetId())
		report = append(report, Item{
			ID: item.GetId(), Name: item.GetName(), Total: l.total, Remaining: l.remaining(), Held: l.held, Sold: l.sold,
			SoldOutAt: l.soldOutAt, SecondsToSellOut: l.secondsToSellOut(openedAt),
		})
		if priced {
			report[len(report)-1].Goods = new(big.Int).Set(&l.goods)
		}
	}
	return report
}
