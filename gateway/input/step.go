package input

import (
	"cmp"
	"strings"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	confirmationFields = []string{"reference", "retake", "lines", "item", "quantity", "subtotal"}
	changeFields       = []string{"quantity", "item", "lines"}
	refundFields       = []string{"quantity", "lines", "restock", "if_status", "if_quantity"}
	cancellationFields = []string{"if_status", "if_quantity"}
)

// Step reads the body of a step on a reservation. Only extend and change need one.
func Step(id string, action pb.Step_Action, body []byte) (*pb.Step, *pb.Refusal) {
	step := &pb.Step{ReservationId: id, Action: action, Source: pb.Source_http}
	switch action {
	case pb.Step_extend:
		return step, read(body, func(r *reader) { r.extension(step) })
	case pb.Step_change:
		return step, read(body, func(r *reader) {
			if r.step(step, "a change", changeFields); step.GetItem() == "" && step.GetQuantity() == 0 {
				r.refuse("quantity, item or lines is required")
			}
		})
	case pb.Step_confirm:
		return step, readOptional(body, func(r *reader) { r.step(step, "a confirmation", confirmationFields) })
	case pb.Step_refund:
		return step, readOptional(body, func(r *reader) { r.step(step, "a refund", refundFields) })
	case pb.Step_cancel:
		return step, readOptional(body, func(r *reader) { r.step(step, "a cancellation", cancellationFields) })
	default:
		return step, Nothing(body)
	}
}

func (r *reader) step(step *pb.Step, what string, fields []string) {
	u := units{lineFields: pricedLineFields}
	r.given(what, fields, func(field string) {
		switch field {
		case "reference":
			step.Reference = r.textOrInteger(field, maxReferenceBytes)
		case "retake":
			step.Retake = r.boolean(field)
		case "subtotal":
			step.Subtotal = &pb.Amount{Value: &pb.Amount_Whole{Whole: r.money(field, domain.MaxAmount)}}
		case "restock":
			step.NoRestock = !r.boolean(field)
		case "if_status":
			var refusal *pb.Refusal
			step.IfStatus, refusal = reservationStatus(field, r.text(field, maxCursorBytes))
			r.broken = cmp.Or(r.broken, refusal)
		case "if_quantity":
			step.IfQuantity = r.whole(field, 1, domain.MaxQuantity)
		default:
			r.units(&u, field)
		}
	})
	r.sumLines(&u)
	step.Item, step.Quantity, step.Lines = u.item, u.quantity, u.lines
}

func reservationStatus(field, text string) (pb.Reservation_Status, *pb.Refusal) {
	status := pb.Reservation_Status(pb.Reservation_Status_value[strings.ToLower(text)])
	if status == pb.Reservation_status_unspecified {
		return status, invalid("%s must be held, confirmed, cancelled, expired, refunded, waiting or unserved, not %.40q", field, text)
	}
	return status, nil
}

func (r *reader) extension(step *pb.Step) {
	given := false
	r.object("an extension", []string{"expires_at"}, func(field string) {
		if at := r.time(field); at != nil {
			step.ExpiresAtUs, given = at.AsTime().UnixMicro(), true
		}
	})
	if !given {
		r.refuse("expires_at is required")
	}
}

// Nothing reads the body of a route that takes no fields.
func Nothing(body []byte) *pb.Refusal {
	return readOptional(body, func(r *reader) { r.object("this route", nil, nil) })
}
