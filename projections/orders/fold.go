package orders

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// ErrMismatch means that an event is of a sale that the table lacks.
var ErrMismatch = errors.New("the order table does not fit the log")

var errNoRow = errors.New("the reservation id is malformed, or its sale is purged")

// Sale gives a sale the number that its keys begin with.
type Sale struct {
	Number int64
	ID     string
}

// Update changes a row. A zero field leaves its column as it is.
type Update struct {
	Key Key
	// Was is the status that the log gives the row before the update. It is 0 if Status is.
	Was, Status pb.Reservation_Status
	ExpiresAt   int64
	Reference   *string
	// ConfirmedAt is when a hold or an entry became an order.
	ConfirmedAt int64
	Contents    Contents
	// Payment replaces all that the row has of one.
	Payment *Payment
}

func (u *Update) add(effect *domain.Effect, money *domain.Money, payment *Payment, at int64) {
	order := &effect.Order
	u.Was, u.Status, u.ExpiresAt = cmp.Or(u.Was, order.From), cmp.Or(order.To, u.Status), cmp.Or(effect.Timer.Is, u.ExpiresAt)
	u.Payment, u.Contents = cmp.Or(payment, u.Payment), u.Contents.after(effect, money)
	if order.Reference != nil {
		u.Reference = new(*order.Reference) // A pointer into the event would keep all of it in memory until the batch is written.
	}
	if order.To == pb.Reservation_confirmed && order.From != pb.Reservation_confirmed {
		u.ConfirmedAt = at
	}
}

// Contents is the part of an Update that changes what the order contains.
type Contents struct {
	Quantity, RefundedInPart int64
	Lines, UnitPrices        Lines
	Subtotal                 *int64
	// Unrestocked is to be added to the units that the row has had refunded without restock.
	Unrestocked Lines
}

func (c Contents) after(effect *domain.Effect, money *domain.Money) Contents {
	order := &effect.Order
	if order.Quantity != 0 {
		c.Quantity, c.Lines = order.Quantity, linesOf(order.Lines)
		c.Subtotal, c.UnitPrices = money.Subtotal, pricesOf(order.Lines)
	}
	c.RefundedInPart = cmp.Or(order.RefundedInPart, c.RefundedInPart)
	if staysSold := order.From == pb.Reservation_confirmed && effect.Each.Limit < effect.Each.Sold; staysSold {
		c.Unrestocked = c.Unrestocked.plus(effect)
	}
	return c
}

// Batch is what a run of events does to the table: first the sales, then the rows, then the updates and charges.
type Batch struct {
	NewSales []Sale
	// SaleIDs names the sale of every row, by number.
	SaleIDs map[int64]string
	Rows    []Row
	// Purged are the sales whose rows are to go. The Number of one that the table lacks is 0.
	Purged  []Sale
	updates []Update
	// updateOf has places in updates.
	updateOf map[Key]int
	charges  map[chargeKey]Charge
}

// spareRows has the memory of batches that were written. Filling fresh memory costs more than all the rest of the fold.
var spareRows sync.Pool

// emptyRows has room for at least so many.
func emptyRows(rows int) []Row {
	if spare, found := spareRows.Get().(*[]Row); found && cap(*spare) >= rows {
		return *spare
	}
	return make([]Row, 0, rows*9/8)
}

// Recycle lets a later batch use the memory of this one, which loses its rows.
func (b *Batch) Recycle() {
	clear(b.Rows)
	spareRows.Put(new(b.Rows[:0]))
	b.Rows = nil
}

// update is valid until the next call.
func (b *Batch) update(key Key) *Update {
	place, found := b.updateOf[key]
	if !found {
		place = len(b.updates)
		b.updateOf[key], b.updates = place, append(b.updates, Update{Key: key})
	}
	return &b.updates[place]
}

// Fold gathers batches.
type Fold struct {
	numbers map[string]int64
	last    int64
	batch   *Batch
}

// purgedSale stands for the number of one.
const purgedSale = -1

// NewFold continues a table that has these sales.
func NewFold(sales []Sale) *Fold {
	f := &Fold{numbers: make(map[string]int64, len(sales)), batch: &Batch{}}
	f.Adopt(sales, nil)
	f.Cut()
	return f
}

// NumberAfter tells a fold that lacks some sales which number was given last.
func (f *Fold) NumberAfter(last int64) { f.last = max(f.last, last) }

// Adopt adds sales that the fold lacks. One that is in both lists is purged.
func (f *Fold) Adopt(sales, purged []Sale) {
	for _, sale := range sales {
		f.numbers[sale.ID], f.last = sale.Number, max(f.last, sale.Number)
	}
	for _, sale := range purged {
		f.numbers[sale.ID] = purgedSale
	}
}

// Drop forgets a sale.
func (f *Fold) Drop(saleID string) { delete(f.numbers, saleID) }

// Cut returns what has been gathered since the last cut.
func (f *Fold) Cut() *Batch {
	batch := f.batch
	f.batch = &Batch{
		SaleIDs: map[int64]string{}, Rows: emptyRows(len(batch.Rows)), charges: map[chargeKey]Charge{},
		updates: make([]Update, 0, len(batch.updates)*9/8), updateOf: make(map[Key]int, len(batch.updates)),
	}
	return batch
}

// Apply takes the log's next event. After an error the fold is as it was. It passes over a sale's second
// creation and a malformed reservation id, which are for the audit to report, and whatever follows a purge.
func (f *Fold) Apply(e *events.Recorded) error {
	if err := f.apply(e); !errors.Is(err, errNoRow) {
		return err
	}
	return nil
}

func (f *Fold) apply(e *events.Recorded) error {
	if _, creates := e.Payload.(*pb.SaleCreated); creates {
		return f.addSale(e.Stream.Sale)
	}
	effect := domain.EffectOf(e.Payload)
	if effect.Purges && f.numbers[e.Stream.Sale] != purgedSale {
		f.batch.Purged = append(f.batch.Purged, Sale{f.numbers[e.Stream.Sale], e.Stream.Sale})
		f.numbers[e.Stream.Sale] = purgedSale
	}
	order := &effect.Order
	recorded, onlyCharges := e.Payload.(*pb.ChargeRecorded)
	if onlyCharges {
		order.ID, order.Reference = recorded.GetReservationId(), recorded.Reference
	}
	if order.ID == "" {
		return nil
	}
	key, nonce, err := f.locate(e, order.ID)
	if err != nil {
		return err
	}
	at, money := e.Time.UnixMicro(), domain.MoneyOf(e.Payload, e.Time)
	payment := f.batch.addCharge(key, &money, at)
	switch {
	case onlyCharges && payment == nil && order.Reference == nil:
	case onlyCharges || order.From != domain.NoStatus:
		f.batch.update(key).add(&effect, &money, payment, at)
	default:
		f.batch.SaleIDs[key.SaleNumber()] = e.Stream.Sale
		f.batch.Rows = append(f.batch.Rows, Row{
			Key: key, Nonce: nonce, UserID: order.UserID, Reference: *order.Reference,
			CreatedAt: at, ExpiresAt: effect.Timer.Is, Quantity: effect.Units, Status: order.To,
			Weight: order.Weight, Details: detailsOf(order, &money, payment),
		})
	}
	return nil
}

func (f *Fold) addSale(id string) error {
	if _, known := f.numbers[id]; known {
		return nil
	}
	if f.last == MaxSaleNumber {
		return fmt.Errorf("the order table has room for %d sales", MaxSaleNumber)
	}
	f.last++
	f.numbers[id] = f.last
	f.batch.NewSales = append(f.batch.NewSales, Sale{f.last, id})
	return nil
}

func (f *Fold) locate(e *events.Recorded, reservationID string) (key Key, nonce int64, err error) {
	number, known := f.numbers[e.Stream.Sale]
	if !known {
		return 0, 0, fmt.Errorf("%w: it lacks sale %s, which event %s is of", ErrMismatch, e.Stream.Sale, e.ID)
	}
	key, nonce, ok := parseID(reservationID, number)
	if !ok || number == purgedSale {
		return 0, 0, errNoRow
	}
	return key, nonce, nil
}
