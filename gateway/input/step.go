package input

import (
	pb "flashsale/proto/flashsale/v1"
)

// Step reads the body of a step on a reservation. Only extend needs one.
func Step(id string, action pb.Step_Action, body []byte) (*pb.Step, *pb.Refusal) {
	step := &pb.Step{ReservationId: id, Action: action, Source: pb.Source_http}
	switch action {
	case pb.Step_extend:
		return step, read(body, func(r *reader) { r.extension(step) })
	case pb.Step_confirm:
		return step, readOptional(body, func(r *reader) {
			r.object("a confirmation", []string{"reference"}, func(field string) {
				if !r.null() {
					step.Reference = r.textOrInteger(field, maxReferenceBytes)
				}
			})
		})
	default:
		return step, Nothing(body)
	}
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
