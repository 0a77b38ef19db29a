// Package orders folds the log into changes to the order table. It does no I/O.
package orders

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"

	pb "flashsale/proto/flashsale/v1"
)

// Key sorts the order table: by sale in order of creation, then by ordinal, then by segment. A sale's segments
// advance side by side, so this is roughly the order of purchase, and new rows land at the end of their sale.
// The log alone decides a key, so cursors outlive a rebuild.
type Key int64

const (
	segmentBits = 8
	saleShift   = 32 + segmentBits
	// MaxSaleNumber is the last number that fits in a Key. Sales are numbered from 1.
	MaxSaleNumber = math.MaxInt64 >> saleShift
)

// Range is the keys above After, up to and including Through.
type Range struct{ After, Through Key }

// Everything is the range of all keys.
var Everything = Range{0, math.MaxInt64}

// RangeOf is the range of one sale's keys.
func RangeOf(saleNumber int64) Range {
	first := Key(saleNumber << saleShift)
	return Range{first - 1, first + (1<<saleShift - 1)}
}

// Contains reports whether k is in the range.
func (r Range) Contains(k Key) bool { return k > r.After && k <= r.Through }

// SaleNumber is the number of the key's sale.
func (k Key) SaleNumber() int64 { return int64(k >> saleShift) }

// Row is a reservation in compact form: its id is the sale's id, the key and the nonce. Times are in microseconds.
type Row struct {
	Key                  Key
	Nonce                int64
	UserID, Reference    string
	CreatedAt, ExpiresAt int64
	Quantity             int64
	Status               pb.Reservation_Status
}

// idBytes are a segment, an ordinal and a nonce.
const idBytes = 1 + 4 + 8

// ID is the row's reservation id.
func (r *Row) ID(saleID string) string {
	raw := append(make([]byte, 0, idBytes), byte(r.Key))
	raw = binary.BigEndian.AppendUint32(raw, uint32(r.Key>>segmentBits))
	raw = binary.BigEndian.AppendUint64(raw, uint64(r.Nonce))
	return saleID + "." + hex.EncodeToString(raw)
}

// Reservation is the row as clients see it.
func (r *Row) Reservation(saleID string) *pb.Reservation {
	return &pb.Reservation{
		Id: r.ID(saleID), SaleId: saleID, UserId: r.UserID, Quantity: r.Quantity, Status: r.Status,
		Reference: r.Reference, CreatedAtUs: r.CreatedAt, ExpiresAtUs: r.ExpiresAt,
	}
}

// KeyOf is the key of a reservation, if its id is well formed.
func KeyOf(id string, saleNumber int64) (Key, bool) {
	key, _, ok := parseID(id, saleNumber)
	return key, ok
}

func parseID(id string, saleNumber int64) (key Key, nonce int64, ok bool) {
	_, digits, _ := strings.Cut(id, ".")
	var raw [idBytes]byte
	if len(digits) != 2*idBytes {
		return 0, 0, false
	}
	if _, err := hex.Decode(raw[:], []byte(digits)); err != nil {
		return 0, 0, false
	}
	key = Key(saleNumber<<saleShift) | Key(binary.BigEndian.Uint32(raw[1:]))<<segmentBits | Key(raw[0])
	return key, int64(binary.BigEndian.Uint64(raw[5:])), true
}
