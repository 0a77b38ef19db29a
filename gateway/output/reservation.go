package output

import (
	"time"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

// Reservation writes a reservation, or an order.
func Reservation(w *jx.Writer, r *pb.Reservation) {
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
		if r.Ahead == nil {
			null(w, `,"ahead":`)
		} else {
			whole(w, `,"ahead":`, r.GetAhead())
		}
	}
	if len(r.GetLines()) > 0 {
		list(w, `,"lines":`, r.GetLines(), line)
	}
	if len(r.GetMetadata()) > 0 {
		dictionary(w, `,"metadata":`, r.GetMetadata(), w.Str)
	}
	w.ObjEnd()
}

func line(w *jx.Writer, l *pb.Line) {
	text(w, `{"item":`, l.GetItem())
	whole(w, `,"quantity":`, l.GetQuantity())
	w.ObjEnd()
}

// Orders writes a page of the order table.
func Orders(w *jx.Writer, page *pb.OrderPage) {
	list(w, `{"orders":`, page.GetOrders(), Reservation)
	textOrNull(w, `,"next_cursor":`, page.GetNextCursor())
	w.ObjEnd()
}

// Reservations writes a page of one buyer's reservations.
func Reservations(w *jx.Writer, page *pb.ReservationPage) {
	list(w, `{"reservations":`, page.GetReservations(), Reservation)
	textOrNull(w, `,"next_cursor":`, page.GetNextCursor())
	w.ObjEnd()
}

// Results writes the answer to a batch. Each nil among the refusals stands for the next of the outcomes.
func Results(w *jx.Writer, refusals []*pb.Refusal, outcomes []*pb.Outcome) {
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
			Reservation(w, outcome.GetReservation())
			boolean(w, `,"replayed":`, outcome.GetReplayed())
		}
		w.ObjEnd()
	})
	w.ObjEnd()
}
