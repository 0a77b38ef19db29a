package events

import (
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// lastFormat1Field has the messages of format 1, each with the highest field number that it had then. It never changes.
var lastFormat1Field = map[protoreflect.FullName]protoreflect.FieldNumber{
	"flashsale.v1.Terms":                10,
	"flashsale.v1.SaleCreated":          1,
	"flashsale.v1.SaleTermsChanged":     1,
	"flashsale.v1.StockAdjusted":        3,
	"flashsale.v1.StockGranted":         3,
	"flashsale.v1.StockReclaimed":       3,
	"flashsale.v1.TermsAdopted":         1,
	"flashsale.v1.StockReceived":        2,
	"flashsale.v1.StockReturned":        2,
	"flashsale.v1.StockReserved":        8,
	"flashsale.v1.ReservationConfirmed": 7,
	"flashsale.v1.ReservationExtended":  6,
	"flashsale.v1.ReservationReleased":  6,
	"flashsale.v1.LogFormatRaised":      1,
}

var (
	timestamp        = new(timestamppb.Timestamp).ProtoReflect().Descriptor()
	timestampSeconds = timestamp.Fields().ByName("seconds")
	timestampNanos   = timestamp.Fields().ByName("nanos")
)

// AppendData appends e's payload to dst as a JSON object on one line. Unlike protobuf's own JSON, it has zeros and
// nulls, 64-bit quantities are numbers, and bytes are hex. A field that was added to a message of format 1 is written
// only if it is set, so an event that uses nothing new looks as it always did.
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
	descriptor, empty := message.Descriptor(), len(w.Buf)
	fields, last := descriptor.Fields(), lastFormat1Field[descriptor.FullName()]
	for i := range fields.Len() {
		field := fields.Get(i)
		if !alwaysWritten(field, last) && !message.Has(field) {
			continue
		}
		if len(w.Buf) > empty {
			w.Comma()
		}
		w.FieldStart(string(field.Name()))
		switch value := message.Get(field); {
		case field.IsMap():
			writeMap(w, field.MapValue(), value.Map())
		case field.IsList():
			writeList(w, field, value.List())
		default:
			writeValue(w, field, value)
		}
	}
	w.ObjEnd()
}

// alwaysWritten takes the lastFormat1Field of the field's message, which is 0 for a later message.
func alwaysWritten(field protoreflect.FieldDescriptor, last protoreflect.FieldNumber) bool {
	if last > 0 {
		return field.Number() <= last
	}
	// An optional field is a oneof of its own, and a map is repeated.
	return field.ContainingOneof() == nil && field.Cardinality() != protoreflect.Repeated
}

func writeValue(w *jx.Writer, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch field.Kind() {
	case protoreflect.StringKind:
		w.Str(value.String())
	case protoreflect.BytesKind:
		w.Str(hex.EncodeToString(value.Bytes()))
	case protoreflect.BoolKind:
		w.Bool(value.Bool())
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		w.UInt64(value.Uint())
	case protoreflect.EnumKind:
		if named := field.Enum().Values().ByNumber(value.Enum()); named != nil {
			w.Str(string(named.Name()))
		} else {
			w.Int32(int32(value.Enum()))
		}
	case protoreflect.MessageKind:
		switch message := value.Message(); {
		case !message.IsValid():
			w.Null()
		case field.Message() == timestamp:
			writeTime(w, time.Unix(message.Get(timestampSeconds).Int(), message.Get(timestampNanos).Int()))
		default:
			writeMessage(w, message)
		}
	default: // Events have no floating-point fields.
		w.Int64(value.Int())
	}
}

func writeList(w *jx.Writer, field protoreflect.FieldDescriptor, list protoreflect.List) {
	w.ArrStart()
	for i := range list.Len() {
		if i > 0 {
			w.Comma()
		}
		writeValue(w, field, list.Get(i))
	}
	w.ArrEnd()
}

func writeMap(w *jx.Writer, valueField protoreflect.FieldDescriptor, entries protoreflect.Map) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	w.ObjStart()
	for i, key := range keys {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(key.String())
		writeValue(w, valueField, entries.Get(key))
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
