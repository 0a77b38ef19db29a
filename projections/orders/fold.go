package orders

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// ErrMismatch means that an event is of a sale that the table lacks.
var ErrMismatch = errors.New("the order table does not fit the log")

var errMalformedID = errors.New("the reservation id is malformed")

// Sale gives a sale the number that its keys begin with.
type Sale struct {
	Number int64
	ID     string
}

// Update changes a row. A zero field leaves its column as it is.
type Update struct {
	Key       Key
	Status    pb.Reservation_Status
	ExpiresAt int64
	Reference *string
}

// Batch is what a run of events does to the table: first the sales, then the rows, then the updates.
type Batch struct {
	NewSales []Sale
	// SaleIDs names the sale of every row, by number.
	SaleIDs map[int64]string
	Rows    []Row
	updates map[Key]Update
}

// Updates has one update for each changed row, in the order of their keys.
func (b *Batch) Updates() []Update {
	return slices.SortedFunc(maps.Values(b.updates), func(a, b Update) int { return cmp.Compare(a.Key, b.Key) })
}

// Fold gathers batches.
type Fold struct {
	numbers map[string]int64
	last    int64
	batch   *Batch
}

// NewFold continues a table that has these sales.
func NewFold(sales []Sale) *Fold {
	f := &Fold{numbers: make(map[string]int64, len(sales)), batch: &Batch{}}
	for _, sale := range sales {
		f.numbers[sale.ID], f.last = sale.Number, max(f.last, sale.Number)
	}
	f.Cut()
	return f
}

// Cut returns what has been gathered since the last cut.
func (f *Fold) Cut() *Batch {
	batch := f.batch
	f.batch = &Batch{SaleIDs: map[int64]string{}, Rows: make([]Row, 0, len(batch.Rows)*9/8), updates: map[Key]Update{}}
	return batch
}

// Apply takes the log's next event. After an error the fold is as it was. It passes over a sale's second
// creation and a malformed reservation id, which are for the audit to report.
func (f *Fold) Apply(e *events.Recorded) error {
	if err := f.apply(e); !errors.Is(err, errMalformedID) {
		return err
	}
	return nil
}

func (f *Fold) apply(e *events.Recorded) error {
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		return f.insert(e, p)
	case *pb.ReservationConfirmed:
		return f.update(e, p.GetReservationId(), Update{Status: pb.Reservation_confirmed, Reference: new(p.GetReference())})
	case *pb.ReservationExtended:
		return f.update(e, p.GetReservationId(), Update{ExpiresAt: p.GetExpiresAt().AsTime().UnixMicro()})
	case *pb.ReservationReleased:
		return f.update(e, p.GetReservationId(), Update{Status: statusAfter[p.GetReason()]})
	case *pb.SaleCreated:
		if _, known := f.numbers[e.Stream.Sale]; known {
			return nil
		}
		if f.last == MaxSaleNumber {
			return fmt.Errorf("the order table has room for %d sales", MaxSaleNumber)
		}
		f.last++
		f.numbers[e.Stream.Sale] = f.last
		f.batch.NewSales = append(f.batch.NewSales, Sale{f.last, e.Stream.Sale})
	}
	return nil
}

var statusAfter = map[pb.ReservationReleased_Reason]pb.Reservation_Status{
	pb.ReservationReleased_cancelled: pb.Reservation_cancelled,
	pb.ReservationReleased_expired:   pb.Reservation_expired,
	pb.ReservationReleased_refunded:  pb.Reservation_refunded,
}

func (f *Fold) insert(e *events.Recorded, p *pb.StockReserved) error {
	key, nonce, err := f.locate(e, p.GetReservationId())
	if err != nil {
		return err
	}
	row := Row{
		Key: key, Nonce: nonce, UserID: p.GetUserId(), Reference: p.GetReference(),
		CreatedAt: e.Time.UnixMicro(), Quantity: p.GetQuantity(), Status: pb.Reservation_confirmed,
	}
	if !p.GetConfirmed() {
		row.Status, row.ExpiresAt = pb.Reservation_held, p.GetExpiresAt().AsTime().UnixMicro()
	}
	f.batch.SaleIDs[key.SaleNumber()] = e.Stream.Sale
	f.batch.Rows = append(f.batch.Rows, row)
	return nil
}

func (f *Fold) update(e *events.Recorded, reservationID string, change Update) error {
	key, _, err := f.locate(e, reservationID)
	if err != nil {
		return err
	}
	earlier := f.batch.updates[key]
	f.batch.updates[key] = Update{
		Key:       key,
		Status:    cmp.Or(change.Status, earlier.Status),
		ExpiresAt: cmp.Or(change.ExpiresAt, earlier.ExpiresAt),
		Reference: cmp.Or(change.Reference, earlier.Reference),
	}
	return nil
}

func (f *Fold) locate(e *events.Recorded, reservationID string) (key Key, nonce int64, err error) {
	number, known := f.numbers[e.Stream.Sale]
	if !known {
		return 0, 0, fmt.Errorf("%w: it lacks sale %s, which event %s is of", ErrMismatch, e.Stream.Sale, e.ID)
	}
	key, nonce, ok := parseID(reservationID, number)
	if !ok {
		return 0, 0, errMalformedID
	}
	return key, nonce, nil
}
