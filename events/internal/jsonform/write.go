package jsonform

import (
	"encoding/hex"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// enum is a generated enum type.
type enum interface {
	~int32
	protoreflect.Enum
}

// member begins one, given its name in quotes and a colon.
func member(w *jx.Writer, name string) {
	if w.Buf[len(w.Buf)-1] != '{' {
		w.Comma()
	}
	w.RawStr(name)
}

func writeString(w *jx.Writer, value string) { w.Str(value) }
func writeBool(w *jx.Writer, value bool)     { w.Bool(value) }
func writeInt32(w *jx.Writer, value int32)   { w.Int32(value) }
func writeInt64(w *jx.Writer, value int64)   { w.Int64(value) }
func writeBytes(w *jx.Writer, value []byte)  { w.Str(hex.EncodeToString(value)) }

func writeEnum[E enum](w *jx.Writer, value E, names map[int32]string) {
	if name, known := names[int32(value)]; known {
		w.Str(name)
	} else {
		w.Int32(int32(value))
	}
}

func writeTimestamp(w *jx.Writer, value *timestamppb.Timestamp) {
	if value == nil {
		w.Null()
	} else {
		WriteTime(w, value.AsTime())
	}
}

// WriteTime writes a time in quotes.
func WriteTime(w *jx.Writer, t time.Time) {
	if t.Nanosecond()%int(time.Microsecond) != 0 {
		// No node decides so fine a time. But this form is also stored, and a copy of a log must lose nothing.
		w.Str(t.UTC().Format(time.RFC3339Nano))
		return
	}
	w.Buf = append(AppendTime(append(w.Buf, '"'), t), '"')
}

// second is a time's text up to its decimals.
type second struct {
	unix int64
	text string
}

// seconds has some that were written lately. A crowd's purchases fall into few, and so do the ends of their holds.
var seconds [61]atomic.Pointer[second]

// AppendTime writes t in UTC, with six decimals.
func AppendTime(dst []byte, t time.Time) []byte {
	slot := &seconds[uint64(t.Unix())%uint64(len(seconds))]
	if known := slot.Load(); known != nil && known.unix == t.Unix() {
		dst = append(dst, known.text...)
	} else {
		start := len(dst)
		dst = t.UTC().AppendFormat(dst, time.RFC3339)
		dst[len(dst)-1] = '.'
		slot.Store(&second{t.Unix(), string(dst[start:])})
	}
	m := uint32(t.Nanosecond() / 1e3)
	return append(dst, byte('0'+m/1e5), byte('0'+m/1e4%10), byte('0'+m/1e3%10), byte('0'+m/100%10), byte('0'+m/10%10), byte('0'+m%10), 'Z')
}

func writeList[T any](w *jx.Writer, values []T, write func(*jx.Writer, T)) {
	w.ArrStart()
	for i, value := range values {
		if i > 0 {
			w.Comma()
		}
		write(w, value)
	}
	w.ArrEnd()
}

func writeMap[T any](w *jx.Writer, entries map[string]T, write func(*jx.Writer, T)) {
	w.ObjStart()
	for i, key := range slices.Sorted(maps.Keys(entries)) {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(key)
		write(w, entries[key])
	}
	w.ObjEnd()
}

func unknownInTimestamp(m *timestamppb.Timestamp) bool {
	return m != nil && len(m.ProtoReflect().GetUnknown()) > 0
}
