package jsonform

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// reader takes members in the order of their fields, with no space between. Once it has failed, it has nothing left.
type reader struct {
	rest   []byte
	failed bool
	// opened is set at the beginning of an object or a list.
	opened bool
}

func (r *reader) require(sound bool) {
	if !sound {
		r.rest, r.failed = nil, true
	}
}

func (r *reader) take(literal string) bool {
	if len(r.rest) < len(literal) || string(r.rest[:len(literal)]) != literal {
		return false
	}
	r.rest, r.opened = r.rest[len(literal):], false
	return true
}

func (r *reader) open(bracket string) {
	r.require(r.take(bracket))
	r.opened = true
}

// member takes a name with the comma before it and the colon after it, if that comes next.
func (r *reader) member(name string) bool {
	if r.opened {
		name = name[1:]
	}
	return r.take(name)
}

// more takes the comma before the next element, or else the closing bracket.
func (r *reader) more(closing string) bool {
	if r.take(closing) {
		return false
	}
	r.require(r.opened || r.take(","))
	r.opened = false
	return !r.failed
}

// text is valid only until the input changes.
func (r *reader) text() []byte {
	r.require(len(r.rest) > 0 && r.rest[0] == '"')
	plain := true
	for end := 1; end < len(r.rest); end++ {
		switch c := r.rest[end]; {
		case c == '"':
			quoted := r.rest[:end+1]
			if r.rest = r.rest[end+1:]; plain {
				return quoted[1:end]
			}
			text, err := jsontext.AppendUnquote(nil, quoted)
			r.require(err == nil)
			return text
		case c == '\\':
			plain, end = false, end+1
		case c < ' ' || c >= utf8.RuneSelf:
			plain = false
		}
	}
	r.require(false)
	return nil
}

func readString(r *reader) string { return string(r.text()) }

func readBytes(r *reader) []byte {
	value, err := hex.AppendDecode(nil, r.text())
	r.require(err == nil)
	return value
}

func readBool(r *reader) bool {
	value := r.take("true")
	r.require(value || r.take("false"))
	return value
}

func (r *reader) integer(bits int) int64 {
	end := 0
	for end < len(r.rest) && (r.rest[end] == '-' || r.rest[end]-'0' <= 9) {
		end++
	}
	written := r.rest[:end]
	digits := bytes.TrimPrefix(written, []byte("-"))
	value, err := strconv.ParseInt(string(written), 10, bits)
	r.rest = r.rest[end:]
	r.require(err == nil && (len(digits) == 1 || digits[0] != '0'))
	return value
}

func readInt32(r *reader) int32 { return int32(r.integer(32)) }
func readInt64(r *reader) int64 { return r.integer(64) }

func readEnum[E enum](r *reader, values map[string]int32) E {
	value, known := values[string(r.text())]
	r.require(known)
	return E(value)
}

func readTimestamp(r *reader) *timestamppb.Timestamp {
	t, err := time.Parse(time.RFC3339, string(r.text()))
	value := timestamppb.New(t)
	r.require(err == nil && value.IsValid())
	return value
}

func readList[T any](r *reader, read func(*reader) T) (values []T) {
	for r.open("["); r.more("]"); {
		values = append(values, read(r))
	}
	return values
}

func readMap[T any](r *reader, read func(*reader) T) map[string]T {
	entries := map[string]T{}
	for r.open("{"); r.more("}"); {
		key := readString(r)
		_, repeated := entries[key]
		r.require(!repeated && r.take(":"))
		entries[key] = read(r)
	}
	return entries
}
