package payments

import (
	"bytes"
	"strconv"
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
	// quantity is 0 unless the message has a number of units.
	quantity float64
}

type paymentFields struct {
	ReservationID jsontext.Value `json:"reservation_id"`
	Outcome       jsontext.Value `json:"outcome"`
	Reference     jsontext.Value `json:"reference"`
	Quantity      jsontext.Value `json:"quantity"`
}

func readFields(data []byte, options ...json.Options) (fields *paymentFields, err error) {
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &fields, append(options, jsontext.AllowInvalidUTF8(true))...)
	return fields, err
}

// parsePayment is strict about its three fields, and lets any other hold anything.
func parsePayment(data []byte) (payment, *pb.Refusal) {
	if len(data) > maxMessageBytes {
		return payment{}, pb.Refuse(pb.Refusal_too_large, "the message has %d bytes; the limit is %d", len(data), maxMessageBytes)
	}
	fields, err := readFields(data)
	if err == nil && fields != nil && fields.ReservationID == nil {
		// Java writes reservationId, and .NET ReservationId. Beside the exact names, these are other fields.
		fields, err = readFields(data, json.MatchCaseInsensitiveNames(true))
	}
	if err != nil || fields == nil {
		return payment{}, pb.Refuse(pb.Refusal_malformed_request, "the message is not one JSON object with distinct member names")
	}

	id, ok := text(fields.ReservationID)
	if !ok || id == "" {
		return payment{}, invalidText("reservation_id is required, and")
	}
	word, _ := text(fields.Outcome)
	word = strings.ToLower(word) // An enum of Java is in capitals.
	if o := outcome(word); o != paid && o != failed && o != refunded {
		return payment{}, pb.Refuse(pb.Refusal_invalid_request, `outcome must be "paid", "failed" or "refunded"`)
	}
	reference, ok := text(fields.Reference)
	if !ok {
		return payment{}, invalidText("reference")
	}
	quantity, _ := strconv.ParseFloat(strings.Trim(string(fields.Quantity), `"`), 64) // Anything else is no number of units.
	return payment{reservationID: id, outcome: outcome(word), reference: reference, quantity: quantity}, nil
}

// checkWhole refuses the refund of a part, which would otherwise put all of the order's units back on sale.
func (p payment) checkWhole(engine Engine) error {
	if p.quantity > 0 {
		reservation, err := engine.Step(&pb.Step{ReservationId: p.reservationID, Source: pb.Source_kafka})
		if err != nil || p.quantity >= float64(reservation.GetQuantity()) {
			return err
		}
		refusal := pb.Refuse(pb.Refusal_invalid_request, "quantity is %v, but a refund is of all %d units", p.quantity, reservation.GetQuantity())
		refusal.Reservation = reservation
		return refusal
	}
	return nil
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
