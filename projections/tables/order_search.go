package tables

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"flashsale/internal/domain"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// OrderSearch selects the live rows past a key that match a query's filters, up to a limit or all if that is 0.
type OrderSearch struct {
	Query *pb.OrderQuery
	After orders.Key
	// AfterSale, if set, is the sale of that key, which a rebuild after a purge may have given another number.
	AfterSale string
	Limit     int
	// Purged, if set, tells of purges that the table has yet to hear of.
	Purged func(saleID string) bool
}

// SearchOrders visits rows in order, and returns the checkpoint at which they are exact. It visits nothing of a disowned
// table or a purged sale, and fails with domain.ErrGone if the query's SaleId is one.
func (db *DB) SearchOrders(ctx context.Context, search OrderSearch, visit func(orders.Key, *pb.Reservation)) (at Checkpoint, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Orders, Live); err != nil || at.Disowned {
			return err
		}
		q := search.Query
		undeleted, err := db.checkPurges(ctx, tx, q.GetSaleId())
		if err != nil {
			return err
		}
		s := selection{userID: q.GetUserId(), reference: q.GetReference(), item: q.GetItem(), status: q.GetStatus(), descending: q.GetNewestFirst(), limit: search.Limit}
		after, err := db.cursorKey(ctx, tx, search)
		if err != nil {
			return err
		}
		var found bool
		if s.keys, found, err = db.keysOf(ctx, tx, q); !found {
			return err
		}
		if after != 0 {
			s.pass(only(after))
		}
		purged := func(key orders.Key, order *pb.Reservation) bool {
			return undeleted[key.SaleNumber()] || search.Purged != nil && search.Purged(order.GetSaleId())
		}
		return db.selectUnpurged(ctx, tx, s, purged, func(key orders.Key, order *pb.Reservation) {
			if q.GetId() == "" || q.GetId() == order.GetId() { // The key lacks the id's nonce.
				visit(key, order)
			}
		})
	})
	return at, err
}

// checkPurges fails if a sale is purged, and otherwise returns the numbers of the purged sales that still have rows.
func (db *DB) checkPurges(ctx context.Context, tx *sql.Tx, saleID string) (map[int64]bool, error) {
	if saleID == "" {
		return db.numbersAt(ctx, tx, Live, stageRows)
	}
	found, err := queryNumber(ctx, tx, `SELECT 1 FROM `+db.table(Live, "order_purges")+` WHERE sale_id = $1`, asText(saleID))
	if found != 0 {
		return nil, domain.ErrGone
	}
	return nil, err
}

// selectUnpurged reads at most a page of each purged sale.
func (db *DB) selectUnpurged(ctx context.Context, tx *sql.Tx, s selection, purged func(orders.Key, *pb.Reservation) bool, visit orderVisitor) error {
	for wanted := s.limit; ; {
		read := 0
		err := db.selectOrders(ctx, tx, s, func(key orders.Key, order *pb.Reservation) {
			read++
			switch {
			case purged(key, order):
				s.pass(orders.RangeOf(key.SaleNumber()))
			case s.keys.Contains(key) && (wanted > 0 || s.limit == 0):
				s.pass(only(key))
				wanted--
				visit(key, order)
			}
		})
		if err != nil || s.limit == 0 || read < s.limit || wanted == 0 {
			return err
		}
	}
}

// selectOrders finds a reference among the orders' own and among their payments'. Each has an index, so it merges two searches.
func (db *DB) selectOrders(ctx context.Context, tx *sql.Tx, s selection, visit orderVisitor) error {
	if s.reference == "" {
		return db.dialect.selectOrders(ctx, tx, s, visit)
	}
	found := map[orders.Key]*pb.Reservation{}
	for _, s.byPayment = range []bool{false, true} {
		if err := db.dialect.selectOrders(ctx, tx, s, func(key orders.Key, order *pb.Reservation) { found[key] = order }); err != nil {
			return err
		}
	}
	for i, key := range s.sort(slices.Collect(maps.Keys(found))) {
		if i < s.limit || s.limit == 0 {
			visit(key, found[key])
		}
	}
	return nil
}

func only(key orders.Key) orders.Range { return orders.Range{After: key - 1, Through: key} }

// cursorKey is the key that a search goes on from, under its sale's present number. It is 0 for the first page.
func (db *DB) cursorKey(ctx context.Context, tx *sql.Tx, search OrderSearch) (orders.Key, error) {
	if search.AfterSale == "" {
		return search.After, nil
	}
	sale, found, err := db.findSale(ctx, tx, `sale_id = $1`, search.AfterSale)
	if !found {
		return 0, cmp.Or[error](err, stock.ErrCursorLost)
	}
	return search.After.In(sale.Number), nil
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
	keys = orders.Everything
	if saleID != "" {
		sale, found, err := db.findSale(ctx, tx, `sale_id = $1`, asText(saleID))
		if !found {
			return keys, false, err
		}
		keys = orders.RangeOf(sale.Number)
		if key, ok := orders.KeyOf(q.GetId(), sale.Number); ok {
			keys = only(key)
		}
	}
	return keys, true, nil
}
