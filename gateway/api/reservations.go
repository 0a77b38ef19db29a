package api

import (
	"maps"
	"slices"
	"time"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

// Line is units of one item. In a request, a Quantity of 0 takes the default, 1.
type Line struct {
	Item     string `json:"item"`
	Quantity int64  `json:"quantity,omitzero"`
	// UnitPrice is set in the lines of a reservation with prices. A step on it ignores the price, and a purchase refuses it.
	UnitPrice *int64 `json:"unit_price,omitzero"`
}

// Purchase asks for units: a Quantity of an Item, or else Lines. A Quantity of 0 takes the default, 1.
type Purchase struct {
	UserID         string            `json:"user_id,omitzero"`
	Quantity       int64             `json:"quantity,omitzero"`
	Confirm        bool              `json:"confirm,omitzero"`
	Reference      string            `json:"reference,omitzero"`
	IdempotencyKey string            `json:"idempotency_key,omitzero"`
	Item           string            `json:"item,omitzero"`
	Lines          []Line            `json:"lines,omitzero"`
	Metadata       map[string]string `json:"metadata,omitzero"`
	Early          bool              `json:"early,omitzero"`
	// Wait joins the waiting list, in a sale that has one, if the units cannot be had now.
	Wait bool `json:"wait,omitzero"`
	// Weight multiplies the entry's odds in a draw, by up to 16. 0 takes the default, 1.
	Weight int32 `json:"weight,omitzero"`
	// PaymentReference names the charge that pays for an outright sale. It needs Confirm.
	PaymentReference string `json:"payment_reference,omitzero"`
	// Recovery makes good what a backup lacks. It is for admins, while the log is being recovered.
	Recovery bool `json:"recovery,omitzero"`
}

// Change is what a hold is to be.
type Change struct {
	Item     string `json:"item,omitzero"`
	Quantity int64  `json:"quantity,omitzero"`
	Lines    []Line `json:"lines,omitzero"`
}

// Refund names the units to take back; with neither Quantity nor Lines, all. A part needs the key.
type Refund struct {
	Quantity int64  `json:"quantity,omitzero"`
	Lines    []Line `json:"lines,omitzero"`
	// Restock is new(false) to keep the units off sale.
	Restock        *bool  `json:"restock,omitzero"`
	IdempotencyKey string `json:"-"`
	// These are as in Cancellation.
	IfStatus   string `json:"if_status,omitzero"`
	IfQuantity int64  `json:"if_quantity,omitzero"`
}

// Cancellation has conditions: the step acts only on a reservation with this status and quantity. Either may be unset.
type Cancellation struct {
	IfStatus   string `json:"if_status,omitzero"`
	IfQuantity int64  `json:"if_quantity,omitzero"`
}

// Reservation is a reservation as it now stands. ExpiresAt is zero for an outright sale and for an entry.
type Reservation struct {
	ID               string            `json:"id"`
	SaleID           string            `json:"sale_id"`
	UserID           string            `json:"user_id"`
	Quantity         int64             `json:"quantity"`
	Status           string            `json:"status"`
	Reference        string            `json:"reference"`
	CreatedAt        time.Time         `json:"created_at"`
	ExpiresAt        time.Time         `json:"expires_at"`
	Lines            []Line            `json:"lines,omitempty"`
	RefundedQuantity int64             `json:"refunded_quantity"`
	Metadata         map[string]string `json:"metadata,omitempty"`
	// Ahead counts the entries before a waiting one. It is nil while that is not known, as before a draw.
	Ahead *int64 `json:"ahead,omitzero"`
	// Weight is set if it entered a draw with a weight above 1.
	Weight int32 `json:"weight,omitzero"`
	// These are set in a sale with prices, and UnitPrice only if it has no items.
	Currency  string `json:"currency"`
	Subtotal  *int64 `json:"subtotal"`
	UnitPrice *int64 `json:"unit_price,omitzero"`
	// These are of the charge that pays for the order.
	PaymentReference string    `json:"payment_reference"`
	Amount           *int64    `json:"amount"`
	AmountRefunded   *int64    `json:"amount_refunded"`
	PaidAt           time.Time `json:"paid_at"`
}

// Result answers one purchase of a batch: status 201 and a reservation, or a refusal.
type Result struct {
	Status      int         `json:"status"`
	Reservation Reservation `json:"reservation"`
	Replayed    bool        `json:"replayed"`
	Code        string      `json:"code"`
	Detail      string      `json:"detail"`
	// Item and Remaining come with sold_out.
	Item      string `json:"item,omitzero"`
	Remaining int64  `json:"remaining,omitzero"`
}

// OrderPage is a page of the order table. NextCursor is empty at the end.
type OrderPage struct {
	Orders     []Reservation `json:"orders"`
	NextCursor string        `json:"next_cursor"`
}

// ReservationPage is a page of one buyer's reservations. NextCursor is empty at the end.
type ReservationPage struct {
	Reservations []Reservation `json:"reservations"`
	NextCursor   string        `json:"next_cursor"`
}

// Batch is independent purchases.
type Batch struct {
	Purchases []Purchase `json:"purchases"`
}

// Results answers a Batch, with a result at the index of each purchase.
type Results struct {
	Results []Result `json:"results"`
}

// Confirmation turns a hold into a sale. Retake takes an expired hold's units again if they are free.
type Confirmation struct {
	Reference string `json:"reference,omitzero"`
	Retake    bool   `json:"retake,omitzero"`
	// These are conditions: the hold is confirmed only if it has such contents and such a subtotal.
	Item     string `json:"item,omitzero"`
	Quantity int64  `json:"quantity,omitzero"`
	Lines    []Line `json:"lines,omitzero"`
	Subtotal *int64 `json:"subtotal,omitzero"`
}

// Extension moves a hold's end later.
type Extension struct {
	ExpiresAt time.Time `json:"expires_at"`
}

// WriteReservation writes a Reservation.
func WriteReservation(w *jx.Writer, r *pb.Reservation) {
	text(w, `{"id":`, r.GetId())
	text(w, `,"sale_id":`, r.GetSaleId())
	text(w, `,"user_id":`, r.GetUserId())
	whole(w, `,"quantity":`, r.GetQuantity())
	text(w, `,"status":`, pb.Reservation_Status_name[int32(r.GetStatus())])
	textOrNull(w, `,"reference":`, r.GetReference())
	instant(w, `,"created_at":`, time.UnixMicro(r.GetCreatedAtUs()))
	microsOrNull(w, `,"expires_at":`, r.GetExpiresAtUs())
	whole(w, `,"refunded_quantity":`, r.GetRefundedQuantity())
	if r.GetStatus() == pb.Reservation_waiting {
		wholeOrNull(w, `,"ahead":`, r.Ahead)
	}
	if r.GetWeight() != 0 {
		whole(w, `,"weight":`, int64(r.GetWeight()))
	}
	money(w, r)
	if len(r.GetLines()) > 0 {
		list(w, `,"lines":`, r.GetLines(), line)
	}
	if len(r.GetMetadata()) > 0 {
		w.RawStr(`,"metadata":{`)
		for i, key := range slices.Sorted(maps.Keys(r.GetMetadata())) {
			if i > 0 {
				w.Comma()
			}
			w.FieldStart(key)
			w.Str(r.GetMetadata()[key])
		}
		w.ObjEnd()
	}
	w.ObjEnd()
}

func money(w *jx.Writer, r *pb.Reservation) {
	textOrNull(w, `,"currency":`, r.GetCurrency())
	wholeOrNull(w, `,"subtotal":`, r.Subtotal)
	if r.UnitPrice != nil {
		whole(w, `,"unit_price":`, r.GetUnitPrice())
	}
	textOrNull(w, `,"payment_reference":`, r.GetPaymentReference())
	wholeOrNull(w, `,"amount":`, r.Amount)
	wholeOrNull(w, `,"amount_refunded":`, r.AmountRefunded)
	microsOrNull(w, `,"paid_at":`, r.GetPaidAtUs())
}

func line(w *jx.Writer, l *pb.Line) {
	text(w, `{"item":`, l.GetItem())
	whole(w, `,"quantity":`, l.GetQuantity())
	if l.UnitPrice != nil {
		whole(w, `,"unit_price":`, l.GetUnitPrice())
	}
	w.ObjEnd()
}

// WriteOrders writes an OrderPage.
func WriteOrders(w *jx.Writer, page *pb.OrderPage) {
	list(w, `{"orders":`, page.GetOrders(), WriteReservation)
	textOrNull(w, `,"next_cursor":`, page.GetNextCursor())
	w.ObjEnd()
}

// WriteReservations writes a ReservationPage.
func WriteReservations(w *jx.Writer, page *pb.ReservationPage) {
	list(w, `{"reservations":`, page.GetReservations(), WriteReservation)
	textOrNull(w, `,"next_cursor":`, page.GetNextCursor())
	w.ObjEnd()
}

// WriteResults writes Results. Each nil among the refusals stands for the next of the outcomes.
func WriteResults(w *jx.Writer, refusals []*pb.Refusal, outcomes []*pb.Outcome) {
	list(w, `{"results":`, refusals, func(w *jx.Writer, refusal *pb.Refusal) {
		var outcome *pb.Outcome
		if refusal == nil {
			outcome, outcomes = outcomes[0], outcomes[1:]
			refusal = outcome.GetRefusal()
		}
		if refusal != nil {
			w.ObjStart()
			reason(w, KindOf(refusal.GetCode()), refusal)
		} else {
			w.RawStr(`{"status":201,"reservation":`)
			WriteReservation(w, outcome.GetReservation())
			boolean(w, `,"replayed":`, outcome.GetReplayed())
		}
		w.ObjEnd()
	})
	w.ObjEnd()
}
