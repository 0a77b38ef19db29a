package projections

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"flashsale/internal/wait"
	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

const defaultPageSize, maxPageSize = 100, 1000

var (
	errBadCursor = pb.Refuse(pb.Refusal_cursor_invalid, "cursor is not a next_cursor of this list with these filters")
	errNotBuilt  = pb.Refuse(pb.Refusal_busy, "the views are being built from the event log")
)

// Orders lists rows of the order table in the order of their keys.
func (v *Views) Orders(ctx context.Context, query *pb.OrderQuery) (*pb.OrderPage, error) {
	list := fmt.Sprintf("orders %q %q %d", query.GetSaleId(), query.GetUserId(), query.GetStatus())
	if query.GetId() != "" || query.GetReference() != "" || query.GetItem() != "" {
		list += fmt.Sprintf(" %q %q %q", query.GetId(), query.GetReference(), query.GetItem())
	}
	after, limit, err := parsePaging(list, query.GetCursor(), int(query.GetLimit()))
	if err != nil {
		return nil, err
	}
	// Building a small table takes a moment, which is worth waiting for.
	const timeout, poll = 2 * time.Second, 50 * time.Millisecond
	for began := time.Now(); ; {
		page, err := v.orderPage(ctx, query, list, orders.Key(after), limit)
		if !errors.Is(err, errNotBuilt) || time.Since(began) > timeout || !wait.For(ctx, poll) {
			return page, err
		}
	}
}

func (v *Views) orderPage(ctx context.Context, query *pb.OrderQuery, list string, after orders.Key, limit int) (*pb.OrderPage, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if v.foreignSince.Load() != nil {
		return nil, errNotBuilt
	}
	page := &pb.OrderPage{}
	var last orders.Key
	at, err := v.db.FindOrders(ctx, query, after, limit+1, func(key orders.Key, order *pb.Reservation) {
		if len(page.Orders) == limit {
			page.NextCursor = formatCursor(list, int64(last))
			return
		}
		page.Orders, last = append(page.Orders, order), key
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the order table: %w", err)
	case at.Disowned:
		return nil, errNotBuilt
	default:
		return page, nil
	}
}

func parsePaging(list, cursor string, limit int) (after int64, size int, err error) {
	if limit < 0 || limit > maxPageSize {
		return 0, 0, pb.Refuse(pb.Refusal_invalid_request, "limit must be from 1 to %d", maxPageSize)
	}
	if limit == 0 {
		limit = defaultPageSize
	}
	if cursor == "" {
		return 0, limit, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) < 8 {
		return 0, 0, errBadCursor
	}
	if after = int64(binary.BigEndian.Uint64(raw)); after <= 0 || formatCursor(list, after) != cursor {
		return 0, 0, errBadCursor
	}
	return after, limit, nil
}

// formatCursor adds a checksum that covers the list, to catch a cursor that was mangled or belongs to another.
func formatCursor(list string, after int64) string {
	raw := binary.BigEndian.AppendUint64(nil, uint64(after))
	sum := crc32.Update(crc32.ChecksumIEEE([]byte(list)), crc32.IEEETable, raw)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, sum))
}
