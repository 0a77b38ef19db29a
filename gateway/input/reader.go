// Package input turns what clients send into commands that are valid and have their defaults filled in.
// What is not JSON is refused as malformed_request, and JSON that breaks a rule as invalid_request.
package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	whitespace    = " \t\r\n"
	// phpEmptyObject is how PHP, which has one type for lists and maps, writes a map without entries.
	phpEmptyObject = "[]"
	// maxDepth is far above what any body needs, and keeps the stack small.
	maxDepth = 32
)

var errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)

// reader walks one body. It reads on after a broken rule, since bad syntax further on takes precedence, and
// since the other purchases of a batch still count.
type reader struct {
	json   jx.Decoder
	syntax error
	broken *pb.Refusal
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func read(body []byte, walk func(*reader)) *pb.Refusal {
	body = trim(body)
	switch {
	case len(body) == 0:
		return pb.Refuse(pb.Refusal_malformed_request, "the body is empty, and must be a JSON object")
	case !utf8.Valid(body):
		return pb.Refuse(pb.Refusal_malformed_request, "the body is not UTF-8")
	}
	r := readers.Get().(*reader)
	r.json.ResetBytes(body)
	walk(r)
	if r.syntax == nil && !r.atEnd() {
		r.syntax = errors.New("something follows the first value")
	}
	refusal := r.broken
	if r.syntax != nil {
		refusal = pb.Refuse(pb.Refusal_malformed_request, "the body is not JSON: %v", innermost(r.syntax))
	}
	*r = reader{}
	readers.Put(r)
	return refusal
}

// readOptional is read for routes that also take no body at all.
func readOptional(body []byte, walk func(*reader)) *pb.Refusal {
	if saysNothing(body) {
		return nil
	}
	return read(body, walk)
}

func saysNothing(body []byte) bool {
	text := trim(body)
	return len(text) == 0 || string(text) == "null" || string(text) == phpEmptyObject
}

func trim(body []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(body, []byte(byteOrderMark)), whitespace)
}

func (r *reader) atEnd() bool {
	return r.json.Next() == jx.Invalid && errors.Is(r.json.Skip(), io.EOF)
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (r *reader) check(err error) {
	if r.syntax == nil {
		r.syntax = err
	}
}

func (r *reader) refuse(format string, args ...any) {
	if r.broken == nil {
		r.broken = invalid(format, args...)
	}
}

func invalid(format string, args ...any) *pb.Refusal {
	return pb.Refuse(pb.Refusal_invalid_request, format, args...)
}

// object calls member, which must read one value, for each of the given fields that the object has.
func (r *reader) object(what string, fields []string, member func(field string)) {
	if !r.expect(jx.Object, what, "a JSON object") {
		return
	}
	var seen uint
	r.check(r.json.ObjBytes(func(_ *jx.Decoder, name []byte) error {
		switch i := slices.IndexFunc(fields, func(field string) bool { return field == string(name) }); {
		case i < 0:
			r.refuseUnknown(what, name, fields)
			r.skip(1)
		case seen&(1<<i) != 0:
			r.refuse("%s is given twice", fields[i])
			r.skip(1)
		default:
			seen |= 1 << i
			member(fields[i])
		}
		return r.syntax
	}))
}

// given is object for the fields that are not null.
func (r *reader) given(what string, fields []string, member func(field string)) {
	r.object(what, fields, func(field string) {
		if !r.null() {
			member(field)
		}
	})
}

// list calls element, which must read one value, for each entry of a list. A broken rule names its entry.
func (r *reader) list(field string, least, most int, element func()) {
	if !r.expect(jx.Array, field, "a list") {
		return
	}
	count := 0
	r.check(r.json.Arr(func(*jx.Decoder) error {
		if count == most {
			r.refuse("%s[%d]: %s may hold at most %d", field, count, field, most)
		}
		if r.broken != nil {
			r.skip(1)
		} else if element(); r.broken != nil {
			r.broken = invalid("%s[%d]: %s", field, count, r.broken.GetDetail())
		}
		count++
		return r.syntax
	}))
	if count < least {
		r.refuse("%s is empty, and must hold %d to %d", field, least, most)
	}
}

func (r *reader) refuseUnknown(what string, name []byte, fields []string) {
	if r.broken == nil {
		r.refuse("unknown field %.64q: %s takes %s", string(name), what, cmp.Or(strings.Join(fields, ", "), "none"))
	}
}

// expect reports whether the next value is of a kind, and passes over one that is not.
func (r *reader) expect(kind jx.Type, field, wanted string) bool {
	found := r.json.Next()
	if found != kind {
		r.refuse("%s must be %s, not a JSON %s", field, wanted, found)
		r.skip(1)
	}
	return found == kind
}

// null passes over the next value if it is null.
func (r *reader) null() bool {
	if r.json.Next() != jx.Null {
		return false
	}
	r.check(r.json.Null())
	return true
}

func (r *reader) skip(depth int) {
	inner := func() error {
		r.skip(depth + 1)
		return r.syntax
	}
	switch kind := r.json.Next(); {
	case depth > maxDepth:
		r.check(errTooDeep)
	case kind == jx.Array:
		r.check(r.json.Arr(func(*jx.Decoder) error { return inner() }))
	case kind == jx.Object:
		r.check(r.json.ObjBytes(func(*jx.Decoder, []byte) error { return inner() }))
	default:
		r.check(r.json.Skip())
	}
}

// raw is the next string or number as it was written, or nil after a syntax error.
func (r *reader) raw() []byte {
	raw, err := r.json.Raw()
	r.check(err)
	return raw
}
