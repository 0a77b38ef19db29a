package input

import (
	"strings"

	"github.com/google/uuid"

	pb "flashsale/proto/flashsale/v1"
)

// Skip reads which event a webhook is to pass over. It is uuid.Nil if the body names none.
func Skip(body []byte) (event uuid.UUID, refusal *pb.Refusal) {
	const maxBytes = 64
	refusal = readOptional(body, func(r *reader) {
		r.given("a skip", []string{"event_id"}, func(field string) {
			var err error
			if event, err = uuid.Parse(strings.TrimSpace(r.text(field, maxBytes))); err != nil || event == uuid.Nil {
				r.refuse("%s must be an event's id, which is a UUID", field)
			}
		})
	})
	return event, refusal
}
