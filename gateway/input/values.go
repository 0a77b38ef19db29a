package input

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"flashsale/internal/domain"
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

// textOrInteger reads a name that a shop may keep as a number.
func (r *reader) textOrInteger(field string, maxBytes int) string {
	if r.json.Next() != jx.Number {
		return r.text(field, maxBytes)
	}
	// One that is written as a float may have lost digits on its way here.
	digits := r.raw()
	if bytes.ContainsAny(digits, ".eE") || len(digits) > maxBytes {
		r.refuse("%s must be a string, or an integer in at most %d plain digits, not %.40s", field, maxBytes, digits)
	}
	return string(digits)
}

func (r *reader) identifier(field string, maxBytes int) string {
	text := r.textOrInteger(field, maxBytes)
	if r.broken == nil {
		r.broken = checkIdentifier(field, text, maxBytes)
	}
	return text
}

func checkIdentifier(field, text string, maxBytes int) *pb.Refusal {
	switch {
	case text == "" || len(text) > maxBytes:
		return invalid("%s must be 1 to %d bytes long, not %d", field, maxBytes, len(text))
	case printableASCII(text):
		return nil
	case !utf8.ValidString(text):
		return invalid("%s is not UTF-8", field)
	case strings.ContainsFunc(text, unicode.IsControl):
		return invalid("%s has a control character", field)
	default:
		return nil
	}
}

func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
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

// money reads a whole number of a currency's smallest unit.
func (r *reader) money(field string, most int64) int64 {
	const wanted = "a whole number of the currency's smallest unit (17999 for USD 179.99)"
	if !r.expect(jx.Number, field, wanted) {
		return 0
	}
	raw := r.raw()
	value, ok := parseWhole(raw)
	if !ok || value < 0 || value > most || IsFormattedMoney(string(raw)) {
		r.refuse("%s must be %s, from 0 to %d, not %.40s", field, wanted, most, raw)
	}
	return value
}

// IsFormattedMoney reports whether a JSON number has several decimals and no exponent. A program writes a whole float
// as 9000.0 or 9e3. So 90.00 is probably 90 dollars, and must not pass for 90 cents.
func IsFormattedMoney(number string) bool {
	_, fraction, _ := strings.Cut(number, ".")
	return len(fraction) > 1 && !strings.ContainsAny(fraction, "eE")
}

// currency reads an ISO 4217 code in either case, and returns it in capitals.
func (r *reader) currency() string {
	sent := r.text("currency", maxNameBytes)
	code := strings.ToUpper(sent)
	if _, known := domain.Decimals(code); !known {
		r.refuse("currency must be an ISO 4217 code, such as USD, not %.40q", sent)
	}
	return code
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

const (
	maxKeyBytes           = 255
	maxReservationIDBytes = 128
)

// SaleID checks the id of a sale.
func SaleID(id string) *pb.Refusal {
	if domain.ValidSaleID(id) {
		return nil
	}
	return invalid("sale_id must be 1 to 64 of the characters A-Z, a-z, 0-9, _ and -, not %.80q", id)
}

// PlausibleReservationID reports whether id is short and URL-safe, as every id that was issued is.
func PlausibleReservationID(id string) bool {
	const urlSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
	return id != "" && len(id) <= maxReservationIDBytes && strings.Trim(id, urlSafe) == ""
}

// IdempotencyKey reads the values of the Idempotency-Key header: none, or one that is bare or an RFC 9651 string.
func IdempotencyKey(values [][]byte) (string, *pb.Refusal) {
	const field = "Idempotency-Key"
	if len(values) == 0 {
		return "", nil
	}
	if len(values) > 1 {
		return "", invalid("%s is given twice", field)
	}
	key := string(values[0])
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = key[1 : len(key)-1]
		if strings.Contains(key, `\`) {
			key = unescape.Replace(key)
		}
	}
	return key, checkIdentifier(field, key, maxKeyBytes)
}

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
