// Package api declares each JSON shape of the HTTP API once, for the server and the Go client. Tests hold the shapes to
// openapi.yaml, and package input reads requests.
//
// Write encodes any shape. Reservations, problems and stock are on the path of a purchase, so they also have encoders
// that use no reflection, which a test holds to their shapes.
package api

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
)

var answerOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true),
	json.WithMarshalers(Marshalers(
		"beacon_signature", "code", "commitment", "currency", "error", "next_cursor", "payment_reference", "reference", "seed")))

// Marshalers give every time one width. They write null for the zero time, and for an empty string in the named fields.
func Marshalers(nullWhenEmpty ...string) *json.Marshalers {
	return json.JoinMarshalers(
		json.MarshalToFunc(func(out *jsontext.Encoder, at time.Time) error {
			if at.IsZero() {
				return out.WriteToken(jsontext.Null)
			}
			return out.WriteToken(jsontext.String(events.FormatTime(at)))
		}),
		json.MarshalToFunc(func(out *jsontext.Encoder, value string) error {
			if value == "" {
				if field := out.StackPointer(); slices.Contains(nullWhenEmpty, field.LastToken()) && field.Parent().LastToken() != "metadata" {
					return out.WriteToken(jsontext.Null)
				}
			}
			return errors.ErrUnsupported // The default applies.
		}),
	)
}

// Write encodes an answer. Every time has the same width, and a nil list or map is an empty one.
func Write[Shape any](w io.Writer, answer Shape) error {
	return json.MarshalWrite(w, answer, answerOptions)
}

func each[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func timeOf(stamp *timestamppb.Timestamp) *time.Time {
	if stamp == nil {
		return nil
	}
	return new(stamp.AsTime())
}

// The encoders' helpers take all that precedes a value, such as `,"id":`, since one append is cheaper than four.

func text(w *jx.Writer, lead, value string) {
	w.RawStr(lead)
	w.Str(value)
}

func textOrNull(w *jx.Writer, lead, value string) {
	if value == "" {
		null(w, lead)
		return
	}
	text(w, lead, value)
}

func null(w *jx.Writer, lead string) {
	w.RawStr(lead)
	w.Null()
}

func whole(w *jx.Writer, lead string, value int64) {
	w.RawStr(lead)
	w.Int64(value)
}

func wholeOrNull(w *jx.Writer, lead string, value *int64) {
	if value == nil {
		null(w, lead)
		return
	}
	whole(w, lead, *value)
}

func boolean(w *jx.Writer, lead string, value bool) {
	w.RawStr(lead)
	w.Bool(value)
}

func instant(w *jx.Writer, lead string, at time.Time) {
	w.RawStr(lead)
	w.Buf = append(events.AppendTime(append(w.Buf, '"'), at), '"')
}

func microsOrNull(w *jx.Writer, lead string, micros int64) {
	if micros == 0 {
		null(w, lead)
		return
	}
	instant(w, lead, time.UnixMicro(micros))
}

func stampOrNull(w *jx.Writer, lead string, stamp *timestamppb.Timestamp) {
	if stamp == nil {
		null(w, lead)
		return
	}
	instant(w, lead, stamp.AsTime())
}

func list[T any](w *jx.Writer, lead string, items []T, write func(*jx.Writer, T)) {
	w.RawStr(lead)
	w.ArrStart()
	for i, item := range items {
		if i > 0 {
			w.Comma()
		}
		write(w, item)
	}
	w.ArrEnd()
}
