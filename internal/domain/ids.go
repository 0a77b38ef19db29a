// Package domain defines each fact of the product once: the ids, the statuses and their transitions, and what each
// type of event does. It imports only the messages, and every other package imports it.
package domain

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
)

const maxSaleIDLength = 64

// ValidSaleID reports whether id matches [A-Za-z0-9_-]{1,64}.
func ValidSaleID(id string) bool {
	for i := range len(id) {
		switch c := id[i]; {
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '_', c == '-':
		default:
			return false
		}
	}
	return len(id) > 0 && len(id) <= maxSaleIDLength
}

// ReservationID says where a reservation lives, so that finding it needs no index. Its text is the sale's id,
// a dot and 26 hexadecimal digits, and is part of the stored format.
type ReservationID struct {
	Sale    string
	Segment uint8
	// Ordinal counts the segment's reservations from 0.
	Ordinal uint32
	// Nonce is random. It makes the id unguessable, and new even when a restored log repeats an ordinal.
	Nonce uint64
}

const reservationIDBytes = 1 + 4 + 8

func (id ReservationID) String() string {
	var raw [reservationIDBytes]byte
	raw[0] = id.Segment
	binary.BigEndian.PutUint32(raw[1:], id.Ordinal)
	binary.BigEndian.PutUint64(raw[5:], id.Nonce)
	var digits [2 * reservationIDBytes]byte
	hex.Encode(digits[:], raw[:])
	return id.Sale + "." + string(digits[:])
}

// digitValues has notDigit for all but the lower-case hexadecimal digits, since only those are canonical.
var digitValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte("0123456789abcdef", byte(c)))
	}
	return values
}()

const notDigit = 0xff

// ParseReservationID is the inverse of ReservationID.String.
func ParseReservationID(text string) (ReservationID, bool) {
	sale, digits, _ := strings.Cut(text, ".")
	if len(digits) != 2*reservationIDBytes || !ValidSaleID(sale) {
		return ReservationID{}, false
	}
	var raw [reservationIDBytes]byte
	var seen byte
	for i := range raw {
		high, low := digitValues[digits[2*i]], digitValues[digits[2*i+1]]
		raw[i], seen = high<<4|low, seen|high|low
	}
	if seen == notDigit {
		return ReservationID{}, false
	}
	return ReservationID{
		Sale:    sale,
		Segment: raw[0],
		Ordinal: binary.BigEndian.Uint32(raw[1:]),
		Nonce:   binary.BigEndian.Uint64(raw[5:]),
	}, true
}
