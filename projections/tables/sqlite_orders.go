package tables

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

func (sqlite) writeOrders(ctx context.Context, tx writeTx, to Copy, batch *orders.Batch, changes orders.Changes) error {
	table := to.of("orders")
	if err := insertOrders(ctx, tx, table, changes.Rows); err != nil {
		return err
	}
	if err := indexBuyers(ctx, tx, to.of("order_buyers"), batch.Rows); err != nil {
		return err
	}
	// Without a WHERE, SQLite would take ON CONFLICT for part of a join.
	charges := bulk{head: insertCharges(to.of("order_charges")), columns: chargeColumns, tail: `WHERE true ` + replaceCharges}
	if err := execBulk(ctx, tx, charges, batch.Charges(), func(args []any, c orders.Charge) []any { return appendCharge(args, &c) }); err != nil {
		return err
	}
	if err := updateOrders(ctx, tx, table, changes.Updates); err != nil {
		return err
	}
	if err := updateContents(ctx, tx, table, ofContents(changes.Updates)); err != nil {
		return err
	}
	return indexStatuses(ctx, tx, to, changes)
}

func insertOrders(ctx context.Context, tx writeTx, table string, rows []*orders.Row) error {
	names := []string{"key", "nonce", "user_id", "quantity", "status", "reference", "created_at_us", "expires_at_us"}
	groups := groupsOf(rows)
	if groups.details {
		names = append(names, "lines", "metadata")
	}
	if groups.weight {
		names = append(names, "weight")
	}
	columns := strings.Join(append(names, groups.moneyNames()...), ", ")
	return execBulk(ctx, tx, bulk{head: `INSERT INTO ` + table + ` (` + columns + `)`, columns: columns}, rows,
		func(args []any, r *orders.Row) []any {
			args = append(args, int64(r.Key), r.Nonce, r.UserID, r.Quantity, int64(r.Status), r.Reference, r.CreatedAt, r.ExpiresAt)
			details := detailsOf(r)
			if groups.details {
				args = append(args, orNull(details.Lines), orNull(details.Metadata))
			}
			if groups.weight {
				args = append(args, nullIfZero(int64(r.Weight)))
			}
			return groups.appendMoney(args, details, details.Payment.Reference)
		})
}

// bulkUpdate takes a row's key, then the columns that a null leaves as they are, and then any that are always set.
func bulkUpdate(table, optional string, always ...string) bulk {
	var set []string
	for column := range strings.SplitSeq(optional, ", ") {
		set = append(set, fmt.Sprintf(`%[1]s = coalesce(u.%[1]s, o.%[1]s)`, column))
	}
	for _, column := range always {
		set = append(set, column+` = u.`+column)
	}
	return bulk{
		head:    `UPDATE ` + table + ` AS o SET ` + strings.Join(set, ", ") + ` FROM (`,
		columns: strings.Join(append([]string{"key", optional}, always...), ", "), tail: `) AS u WHERE o.key = u.key`,
	}
}

func updateOrders(ctx context.Context, tx writeTx, table string, updates []*orders.Update) error {
	const columns = "status, expires_at_us, reference, confirmed_at_us"
	values := func(args []any, u *orders.Update) []any {
		args = append(args, int64(u.Key), nullIfZero(int64(u.Status)), nullIfZero(u.ExpiresAt), nullIfUnset(u.Reference), nullIfZero(u.ConfirmedAt))
		if u.Payment != nil {
			args = appendPayment(args, u.Payment.Reference, u.Payment)
		}
		return args
	}
	without, with := byPayment(updates)
	if err := execBulk(ctx, tx, bulkUpdate(table, columns), without, values); err != nil {
		return err
	}
	return execBulk(ctx, tx, bulkUpdate(table, columns, strings.Split(paymentColumns, ", ")...), with, values)
}

// updateContents leaves out the units refunded without restock, which only the SQL views of Postgres show.
func updateContents(ctx context.Context, tx writeTx, table string, updates []*orders.Update) error {
	return execBulk(ctx, tx, bulkUpdate(table, "quantity, lines, refunded_in_part, subtotal, unit_prices"), updates,
		func(args []any, u *orders.Update) []any {
			c := &u.Contents
			return append(args, int64(u.Key), nullIfZero(c.Quantity), orNull(c.Lines), nullIfZero(c.RefundedInPart), nullIfUnset(c.Subtotal), orNull(c.UnitPrices))
		})
}

const sqliteOrders = `SELECT key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us,
	coalesce((SELECT sale_id FROM order_sales WHERE number = key >> 40), ''),
	coalesce(lines, ''), coalesce(metadata, ''), coalesce(refunded_in_part, 0), coalesce(weight, 0), ` + moneyColumns + ` FROM `

// sqliteQuery takes two bounds of the keys, or a list of them in place of the first if it is for a buyer, and then the
// limit, status, buyer, reference and item. A + keeps the planner from a column's index.
func sqliteQuery(s selection) string {
	from, where, order := `orders`, `key > $1 AND key <= $2`, `key`+s.direction()
	switch {
	case s.userID != "":
		where = `key IN (SELECT value FROM json_each($1)) AND user_id = $5 AND $4 IN (0, status) AND $6 IN ('', +reference, +payment_reference)`
	case s.byPayment:
		where += ` AND payment_reference = $6 AND ` + sqlitePayments.ownReference + ` AND $4 IN (0, status)`
	case s.reference != "":
		where += ` AND reference = $6 AND reference <> '' AND $4 IN (0, status)`
	case s.status != pb.Reservation_status_unspecified:
		from, order = `order_statuses CROSS JOIN orders USING (status)`, `block`+s.direction()+`, `+order
		where = fmt.Sprintf(`status = $4 AND block BETWEEN $1 >> %d AND $2 >> %[1]d AND %s AND +key > $1 AND +key <= $2`, blockBits, inBlock)
	}
	if s.item != "" {
		where += ` AND lines IS NOT NULL AND EXISTS (SELECT 1 FROM json_each(lines) AS line WHERE line.key = $7)`
	}
	return sqliteOrders + from + ` WHERE ` + where + ` ORDER BY ` + order + ` LIMIT $3`
}

func (sqlite) selectOrders(ctx context.Context, tx *sql.Tx, s selection, visit orderVisitor) error {
	limit := cmp.Or(s.limit, -1)
	scan := func(rows *sql.Rows) error {
		var r orders.Row
		var saleID string
		var details orders.Details
		var refundedInPart int64
		err := rows.Scan(appendMoneyTargets(&details,
			(*int64)(&r.Key), &r.Nonce, &r.UserID, &r.Quantity, (*int32)(&r.Status), &r.Reference, &r.CreatedAt, &r.ExpiresAt,
			&saleID, (*string)(&details.Lines), &details.Metadata, &refundedInPart, &r.Weight)...)
		if err != nil {
			return s.failRow(r.Key, err)
		}
		reservation := r.Reservation(saleID)
		if err := details.Complete(reservation, refundedInPart); err != nil {
			return s.failRow(r.Key, err)
		}
		visit(r.Key, reservation)
		limit--
		return nil
	}
	query := func(keys any) error {
		return eachRow(ctx, tx, sqliteQuery(s), []any{keys, s.keys.Through, limit, s.status, s.userID, s.reference, s.item}, scan)
	}
	if s.userID == "" {
		return query(s.keys.After)
	}

	candidates, err := keysOfBuyer(ctx, tx, s.userID, s.keys)
	const keysPerQuery = 1024
	for keys := range slices.Chunk(s.sort(candidates), keysPerQuery) {
		if err != nil || limit == 0 {
			break
		}
		list, _ := json.Marshal(keys) // Integers always encode.
		err = query(string(list))
	}
	return err
}
