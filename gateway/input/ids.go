package input

import (
	"strings"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxKeyBytes           = 255
	maxReservationIDBytes = 128
)

// SaleID checks the id of a sale.
func SaleID(id string) *pb.Refusal {
	if events.ValidSaleID(id) {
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
