package tables

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

// selection is a filter on the order table. A zero text, status or limit selects all.
type selection struct {
	keys                    orders.Range
	userID, reference, item string
	status                  pb.Reservation_Status
	// byPayment compares reference with the payment's. It leaves out most orders whose own reference is the same.
	byPayment bool
	// descending walks the keys from the highest down.
	descending bool
	limit      int
	// unreadable, if set, takes the rows that would otherwise fail the query.
	unreadable func(orders.Key, error)
}

// direction follows each column of an ORDER BY.
func (s selection) direction() string {
	if s.descending {
		return ` DESC`
	}
	return ``
}

// pass leaves out the keys up to the far end of a range, in the direction of the walk.
func (s *selection) pass(keys orders.Range) {
	if s.descending {
		s.keys.Through = min(s.keys.Through, keys.After)
	} else {
		s.keys.After = max(s.keys.After, keys.Through)
	}
}

// sort puts keys in the order of the walk.
func (s selection) sort(keys []orders.Key) []orders.Key {
	if slices.Sort(keys); s.descending {
		slices.Reverse(keys)
	}
	return keys
}

func (s selection) failRow(key orders.Key, err error) error {
	if s.unreadable == nil {
		return fmt.Errorf("the row with key %d cannot be read; rebuild orders: %w", key, err)
	}
	s.unreadable(key, err)
	return nil
}

// ResumeOrders returns a copy's checkpoint, and the last number that it has given.
func (db *DB) ResumeOrders(ctx context.Context, from Copy) (at Checkpoint, last int64, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Orders, from); err == nil {
			last, err = queryNumber(ctx, tx, `SELECT coalesce(max(number), 0) FROM `+from.of(db.names.sales))
		}
		return err
	})
	return at, last, err
}

// FindOrderSales returns those of some sales that a copy has numbered, and those that it has purged.
func (db *DB) FindOrderSales(ctx context.Context, from Copy, saleIDs []string) (numbered, purged []orders.Sale, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if numbered, err = selectSales(ctx, tx, from.of(db.names.sales), saleIDs); err == nil {
			purged, err = selectSales(ctx, tx, db.table(from, "order_purges"), saleIDs)
		}
		return err
	})
	return numbered, purged, err
}

// selectSales returns those of some sales that a table has.
func selectSales(ctx context.Context, q querier, table string, saleIDs []string) (sales []orders.Sale, err error) {
	for list, args := range inLists(saleIDs) {
		err := eachRow(ctx, q, `SELECT number, sale_id FROM `+table+` WHERE sale_id IN `+list, args, func(rows *sql.Rows) error {
			var sale orders.Sale
			err := rows.Scan(&sale.Number, &sale.ID)
			sales = append(sales, sale)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return sales, nil
}

// SaleAfter returns the live order table's first sale with a higher number.
func (db *DB) SaleAfter(ctx context.Context, number int64) (sale orders.Sale, found bool, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		sale, found, err = db.findSale(ctx, tx, `number > $1 ORDER BY number`, number)
		return err
	})
	return sale, found, err
}

func (db *DB) findSale(ctx context.Context, tx *sql.Tx, clause string, arg any) (sale orders.Sale, found bool, err error) {
	err = tx.QueryRowContext(ctx, `SELECT number, sale_id FROM `+db.names.sales+` WHERE `+clause+` LIMIT 1`, arg).Scan(&sale.Number, &sale.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return sale, false, nil
	}
	return sale, err == nil, err
}

// CommitOrders writes a batch and advances the checkpoint, or fails with ErrMoved. Of rows with one key, which only a
// sale that has lost events can have, it keeps one.
func (db *DB) CommitOrders(ctx context.Context, a Advance, batch *orders.Batch) error {
	write := func(ctx context.Context, tx writeTx, changes orders.Changes) error {
		err := insertAll(ctx, tx.Tx, `INSERT INTO `+a.From.Copy.of(db.names.sales)+` (number, sale_id)`, ``, batch.NewSales,
			func(args []any, sale *orders.Sale) []any { return append(args, sale.Number, sale.ID) })
		if err != nil {
			return err
		}
		err = insertAll(ctx, tx.Tx, `INSERT INTO `+db.table(a.From.Copy, "order_purges"), `ON CONFLICT DO NOTHING`, batch.Purged,
			func(args []any, sale *orders.Sale) []any { return append(args, sale.ID, sale.Number, stageRows, 0) })
		if err != nil {
			return err
		}
		return db.dialect.writeOrders(ctx, tx, a.From.Copy, batch, changes)
	}
	merged := batch.Changes()
	merged.Merge()
	err := db.commit(ctx, a, func(ctx context.Context, tx writeTx) error { return write(ctx, tx, merged) })
	if !isDuplicateKey(err) {
		return err
	}
	return db.commit(ctx, a, func(ctx context.Context, tx writeTx) error {
		if err := db.dropTakenKeys(ctx, tx.Tx, a.From.Copy, batch); err != nil {
			return err
		}
		return write(ctx, tx, batch.Changes())
	})
}

// ofContents keeps the updates that change what an order contains.
func ofContents(updates []*orders.Update) []*orders.Update {
	return slices.DeleteFunc(slices.Clone(updates), func(u *orders.Update) bool { return u.Contents == orders.Contents{} })
}

// byPayment parts the updates that leave an order's payment as it is from those that replace it. Each row is still
// written once, and an update without a payment carries nothing of one.
func byPayment(updates []*orders.Update) (without, with []*orders.Update) {
	if !slices.ContainsFunc(updates, func(u *orders.Update) bool { return u.Payment != nil }) {
		return updates, nil
	}
	for _, u := range updates {
		if u.Payment == nil {
			without = append(without, u)
		} else {
			with = append(with, u)
		}
	}
	return without, with
}

// noDetails must not be changed.
var noDetails orders.Details

func detailsOf(r *orders.Row) *orders.Details { return cmp.Or(r.Details, &noDetails) }

func (db *DB) dropTakenKeys(ctx context.Context, tx *sql.Tx, in Copy, batch *orders.Batch) error {
	const keysPerQuery = 1024
	taken := map[orders.Key]bool{}
	for rows := range slices.Chunk(batch.Rows, keysPerQuery) {
		keys := make([]string, len(rows))
		for i := range rows {
			keys[i] = strconv.FormatInt(int64(rows[i].Key), 10)
		}
		query := `SELECT key FROM ` + in.of(db.names.orders) + ` WHERE key IN (` + strings.Join(keys, ", ") + `)`
		err := eachRow(ctx, tx, query, nil, func(found *sql.Rows) error {
			var key orders.Key
			err := found.Scan(&key)
			taken[key] = true
			return err
		})
		if err != nil {
			return err
		}
	}
	batch.Rows = slices.DeleteFunc(batch.Rows, func(row orders.Row) bool {
		repeated := taken[row.Key]
		taken[row.Key] = true
		return repeated
	})
	return nil
}
