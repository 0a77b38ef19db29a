package input

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

// text reads a string that every store can keep.
func (r *reader) text(field string, maxBytes int) string {
	if !r.expect(jx.String, field, "a string") {
		return ""
	}
	raw := r.raw()
	if raw == nil {
		return ""
	}
	text := raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		// jx would turn half a surrogate pair into U+FFFD, and so two buyers into one.
		var err error
		if text, err = jsontext.AppendUnquote(nil, raw); err != nil {
			r.refuse("%s has half of a surrogate pair", field)
		} else if bytes.IndexByte(text, 0) >= 0 {
			r.refuse("%s has a NUL character", field)
		}
	}
	if len(text) > maxBytes {
		r.refuse("%s is %d bytes long, and the most is %d", field, len(text), maxBytes)
		return ""
	}
	return string(text)
}

func (r *reader) identifier(field string, maxBytes int) string {
	text := r.text(field, maxBytes)
	if r.broken == nil {
		r.broken = checkIdentifier(field, text, maxBytes)
	}
	return text
}

func checkIdentifier(field, text string, maxBytes int) *pb.Refusal {
	switch {
	case text == "" || len(text) > maxBytes:
		return invalid("%s must be 1 to %d bytes long, not %d", field, maxBytes, len(text))
	case !utf8.ValidString(text):
		return invalid("%s is not UTF-8", field)
	case strings.ContainsFunc(text, unicode.IsControl):
		return invalid("%s has a control character", field)
	default:
		return nil
	}
}

func (r *reader) boolean(field string) bool {
	if !r.expect(jx.Bool, field, "true or false") {
		return false
	}
	value, err := r.json.Bool()
	r.check(err)
	return value
}

func (r *reader) whole(field string, least, most int64) int64 {
	if !r.expect(jx.Number, field, "a whole number") {
		return 0
	}
	raw := r.raw()
	value, ok := parseWhole(raw)
	if !ok || value < least || value > most {
		r.refuse("%s must be a whole number from %d to %d, not %.40s", field, least, most, raw)
	}
	return value
}

// parseWhole reads a JSON number, however it is spelt, if it is exactly an int64. It works on the digits, because
// a float would take 1.0000000000000000001 for 1.
func parseWhole(number []byte) (int64, bool) {
	if !bytes.ContainsAny(number, ".eE") {
		value, err := strconv.ParseInt(string(number), 10, 64)
		return value, err == nil
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	integer, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(integer+fraction, "0")
	if digits == "" || digits == "-" {
		return 0, true
	}
	power, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 32)
	zeros := power + int64(len(integer)-len(digits))
	const int64Digits = 19
	if err != nil || zeros < 0 || zeros > int64Digits {
		return 0, false
	}
	value, err := strconv.ParseInt(digits+strings.Repeat("0", int(zeros)), 10, 64)
	return value, err == nil
}

// time reads an instant to the microsecond. It is nil for null.
func (r *reader) time(field string) *timestamppb.Timestamp {
	if r.null() {
		return nil
	}
	const longestTime = 64
	text := r.text(field, longestTime)
	// RFC 3339 allows lower case, and a space between date and time. strftime writes the offset without a colon.
	plain := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	at, err := time.Parse(time.RFC3339, plain)
	if err != nil {
		at, err = time.Parse("2006-01-02T15:04:05Z0700", plain)
	}
	if err != nil {
		r.refuse("%s must be an RFC 3339 time with an offset, such as 2030-01-31T10:00:00+08:00, not %q", field, text)
		return nil
	}
	stamp := timestamppb.New(at.Truncate(time.Microsecond))
	if !stamp.IsValid() {
		r.refuse("%s must be in the years 1 to 9999, in UTC", field)
	}
	return stamp
}
