package payments

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	pb "flashsale/proto/flashsale/v1"
)

const (
	maxMessageBytes = 1 << 20
	maxFieldBytes   = 128
	byteOrderMark   = "\xef\xbb\xbf"
)

type outcome string

const (
	paid     outcome = "paid"
	failed   outcome = "failed"
	refunded outcome = "refunded"
)

// payment is a message of the payments topic.
type payment struct {
	reservationID string
	outcome       outcome
	reference     string
}

// parsePayment is strict about its three fields and looks at no other, whatever that holds.
func parsePayment(data []byte) (payment, *pb.Refusal) {
	if len(data) > maxMessageBytes {
		return payment{}, pb.Refuse(pb.Refusal_too_large, "the message has %d bytes; the limit is %d", len(data), maxMessageBytes)
	}
	var fields *struct {
		ReservationID jsontext.Value `json:"reservation_id"`
		Outcome       jsontext.Value `json:"outcome"`
		Reference     jsontext.Value `json:"reference"`
	}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &fields, jsontext.AllowInvalidUTF8(true))
	if err != nil || fields == nil {
		return payment{}, pb.Refuse(pb.Refusal_malformed_request, "the message is not one JSON object with distinct member names")
	}

	id, ok := text(fields.ReservationID)
	if !ok || id == "" {
		return payment{}, invalidText("reservation_id is required, and")
	}
	word, _ := text(fields.Outcome)
	if o := outcome(word); o != paid && o != failed && o != refunded {
		return payment{}, pb.Refuse(pb.Refusal_invalid_request, `outcome must be "paid", "failed" or "refunded"`)
	}
	reference, ok := text(fields.Reference)
	if !ok {
		return payment{}, invalidText("reference")
	}
	return payment{reservationID: id, outcome: outcome(word), reference: reference}, nil
}

// text reads a short string, or the digits of an integer, since payment numbers are often sent as one.
// A field that is absent or null is empty.
func text(value jsontext.Value) (string, bool) {
	var s string
	switch {
	case len(value) == 0:
	case len(bytes.Trim(value, "0123456789")) == 0:
		s = string(value)
	case json.Unmarshal(value, &s) != nil:
		return "", false
	}
	return s, len(s) <= maxFieldBytes && !strings.ContainsFunc(s, unicode.IsControl)
}

func invalidText(subject string) *pb.Refusal {
	return pb.Refuse(pb.Refusal_invalid_request,
		"%s must be UTF-8 text of at most %d bytes, without control characters", subject, maxFieldBytes)
}
