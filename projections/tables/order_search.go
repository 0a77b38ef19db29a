package tables

import (
	"context"
	"database/sql"

	"flashsale/internal/domain"
	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

// FindOrders visits the live rows after a key that match a query's filters, in order, up to a limit or all if that
// is 0. It returns the checkpoint at which they are exact. It visits nothing of a disowned table.
func (db *DB) FindOrders(ctx context.Context, q *pb.OrderQuery, after orders.Key, limit int,
	visit func(orders.Key, *pb.Reservation),
) (at Checkpoint, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Orders, Live); err != nil || at.Disowned {
			return err
		}
		s := selection{userID: q.GetUserId(), reference: q.GetReference(), item: q.GetItem(), status: q.GetStatus(), limit: limit}
		if s.hasItems, err = db.migrations.hasItems(ctx, tx); err != nil || s.item != "" && !s.hasItems {
			return err
		}
		var found bool
		if s.keys, found, err = db.keysOf(ctx, tx, q); !found {
			return err
		}
		s.keys.After = max(s.keys.After, after)
		return db.dialect.selectOrders(ctx, tx, s, func(key orders.Key, order *pb.Reservation) {
			if q.GetId() == "" || q.GetId() == order.GetId() { // The key lacks the id's nonce.
				visit(key, order)
			}
		})
	})
	return at, err
}

// keysOf is the range that a query's sale and id leave.
func (db *DB) keysOf(ctx context.Context, tx *sql.Tx, q *pb.OrderQuery) (keys orders.Range, found bool, err error) {
	saleID := q.GetSaleId()
	if q.GetId() != "" {
		id, ok := domain.ParseReservationID(q.GetId())
		if !ok || saleID != "" && saleID != id.Sale {
			return keys, false, nil
		}
		saleID = id.Sale
	}
	if saleID == "" {
		return orders.Everything, true, nil
	}
	sale, found, err := db.findSale(ctx, tx, `sale_id = $1`, asText(saleID))
	if key, ok := orders.KeyOf(q.GetId(), sale.Number); ok {
		return orders.Range{After: key - 1, Through: key}, found, err
	}
	return orders.RangeOf(sale.Number), found, err
}
