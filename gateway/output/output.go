// Package output writes the API's answers as JSON, without reflection. Each function appends to its writer.
package output

import (
	"maps"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
)

// The helpers take all that precedes a value, such as `,"id":`, since one append is cheaper than four.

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

func texts(w *jx.Writer, lead string, values []string) {
	list(w, lead, values, func(w *jx.Writer, value string) { w.Str(value) })
}

// dictionary writes a map in the order of its keys.
func dictionary[T any](w *jx.Writer, lead string, entries map[string]T, write func(T) bool) {
	w.RawStr(lead)
	w.ObjStart()
	for i, key := range slices.Sorted(maps.Keys(entries)) {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(key)
		write(entries[key])
	}
	w.ObjEnd()
}
