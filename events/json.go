package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// AppendData appends e's payload to dst as a JSON object on one line. Unlike protobuf's own JSON, it has every
// field but an optional one that is unset, and 64-bit quantities are numbers.
func AppendData(dst []byte, e Event) []byte {
	if e.OriginalJSON != nil {
		return append(dst, e.OriginalJSON...)
	}
	w := jx.Writer{Buf: dst}
	writeMessage(&w, e.Payload.ProtoReflect())
	return w.Buf
}

func writeMessage(w *jx.Writer, message protoreflect.Message) {
	w.ObjStart()
	fields, empty := message.Descriptor().Fields(), len(w.Buf)
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.HasOptionalKeyword() && !message.Has(field) {
			continue
		}
		if len(w.Buf) > empty {
			w.Comma()
		}
		w.FieldStart(string(field.Name()))
		writeValue(w, field, message.Get(field))
	}
	w.ObjEnd()
}

func writeValue(w *jx.Writer, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch kind := field.Kind(); {
	case field.IsMap():
		writeStringMap(w, value.Map())
	case kind == protoreflect.StringKind:
		w.Str(value.String())
	case kind == protoreflect.BoolKind:
		w.Bool(value.Bool())
	case kind == protoreflect.EnumKind:
		if named := field.Enum().Values().ByNumber(value.Enum()); named != nil {
			w.Str(string(named.Name()))
		} else {
			w.Int32(int32(value.Enum()))
		}
	case kind != protoreflect.MessageKind:
		w.Int64(value.Int())
	case !value.Message().IsValid():
		w.Null()
	default:
		if stamp, ok := value.Message().Interface().(*timestamppb.Timestamp); ok {
			writeTime(w, stamp.AsTime())
		} else {
			writeMessage(w, value.Message())
		}
	}
}

func writeStringMap(w *jx.Writer, entries protoreflect.Map) {
	var keys []string
	entries.Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
		keys = append(keys, key.String())
		return true
	})
	slices.Sort(keys)
	w.ObjStart()
	for i, key := range keys {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(key)
		w.Str(entries.Get(protoreflect.ValueOfString(key).MapKey()).String())
	}
	w.ObjEnd()
}

func writeTime(w *jx.Writer, t time.Time) {
	if t.Nanosecond()%int(time.Microsecond) != 0 {
		// No node decides so fine a time. But this form is also stored, and a copy of a log must lose nothing.
		w.Str(t.UTC().Format(time.RFC3339Nano))
		return
	}
	w.Buf = append(AppendTime(append(w.Buf, '"'), t), '"')
}

// DecodeData is the inverse of AppendData. It leaves the event's ID and Time to the caller.
func DecodeData(eventType string, data []byte) (Event, error) {
	newPayload, known := payloads[eventType]
	if !known {
		return Event{}, unknownType(eventType)
	}
	e := Event{Payload: newPayload()}
	if protojson.Unmarshal(data, e.Payload) != nil {
		var original bytes.Buffer
		err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, e.Payload)
		if err == nil {
			err = json.Compact(&original, data)
		}
		if err != nil {
			return Event{}, fmt.Errorf("%w: a %s event: %w", ErrUnreadable, eventType, err)
		}
		e.OriginalJSON = original.Bytes()
	}
	return e, checkFormat(e.Payload)
}

// AppendLine appends e to dst as a line of the event feed, with its newline.
func AppendLine(dst []byte, e Recorded) []byte {
	w := jx.Writer{Buf: dst}
	w.RawStr(`{"id":`)
	w.Str(e.ID.String())
	w.RawStr(`,"position":"`)
	w.Buf = e.Position.appendText(w.Buf)
	w.RawStr(`","stream":`)
	w.Str(e.Stream.String())
	w.RawStr(`,"revision":`)
	w.Int64(int64(e.Revision))
	w.RawStr(`,"type":`)
	w.Str(e.Type())
	w.RawStr(`,"time":`)
	writeTime(&w, e.Time)
	w.RawStr(`,"sale_id":`)
	w.Str(e.Stream.Sale)
	w.RawStr(`,"data":`)
	return append(AppendData(w.Buf, e.Event), '}', '\n')
}

// ParseLine is the inverse of AppendLine.
func ParseLine(line []byte) (Recorded, error) {
	var fields struct {
		ID       uuid.UUID       `json:"id"`
		Position string          `json:"position"`
		Stream   string          `json:"stream"`
		Revision Revision        `json:"revision"`
		Type     string          `json:"type"`
		Time     time.Time       `json:"time"`
		Data     json.RawMessage `json:"data"`
	}
	err := json.Unmarshal(line, &fields)
	if err != nil {
		return Recorded{}, fmt.Errorf("parse an event: %w", err)
	}
	e := Recorded{Revision: fields.Revision}
	if e.Event, err = DecodeData(fields.Type, fields.Data); err != nil {
		return Recorded{}, err
	}
	e.ID, e.Time = fields.ID, fields.Time.UTC()
	if e.Stream, err = ParseStream(fields.Stream); err != nil {
		return Recorded{}, err
	}
	e.Position, err = ParsePosition(fields.Position)
	return e, err
}
