package tables

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

func (*postgres) writeOrders(ctx context.Context, tx writeTx, to Copy, batch *orders.Batch, changes orders.Changes) error {
	if len(changes.Rows) > 0 {
		err := tx.conn.Raw(func(conn any) error {
			return copyOrders(ctx, conn.(*stdlib.Conn).Conn(), to, batch.SaleIDs, changes.Rows)
		})
		if err != nil {
			return err
		}
	}
	if err := insertAll(ctx, tx.Tx, insertCharges(to.of(schema+"order_charges")), replaceCharges, batch.Charges(), appendCharge); err != nil {
		return err
	}
	updates := changes.Updates
	if len(updates) == 0 {
		return nil
	}
	// Look each key up, whatever the statistics say: any other plan reads the whole table.
	_, err := tx.ExecContext(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;
		SET LOCAL enable_mergejoin = off; SET LOCAL jit = off`)
	if err != nil {
		return err
	}
	without, with := byPayment(updates)
	for _, alike := range [][]*orders.Update{without, with} {
		if err := updatePostgresOrders(ctx, tx.Tx, to, alike); err != nil {
			return err
		}
	}
	return updatePostgresContents(ctx, tx.Tx, to, ofContents(updates))
}

// updatePostgresOrders takes updates that all have a payment, or all have none.
func updatePostgresOrders(ctx context.Context, tx *sql.Tx, to Copy, updates []*orders.Update) error {
	if len(updates) == 0 {
		return nil
	}
	var keys, confirmations []int64
	var statuses, references []pgtype.Text
	var expiries []pgtype.Timestamptz
	var referenceBytes [][]byte
	for _, u := range updates {
		var reference pgtype.Text
		var raw []byte
		if reference.Valid = u.Reference != nil; reference.Valid {
			reference.String, raw = splitReference(*u.Reference)
		}
		keys, expiries, confirmations = append(keys, int64(u.Key)), append(expiries, timestamp(u.ExpiresAt)), append(confirmations, u.ConfirmedAt)
		statuses = append(statuses, pgtype.Text{String: statusName(u.Status), Valid: u.Status != 0})
		references, referenceBytes = append(references, reference), append(referenceBytes, raw)
	}
	set := `status = coalesce(u.status, o.status), expires_at = coalesce(u.expires_at, o.expires_at),
		reference = coalesce(u.reference, o.reference), confirmed_at_us = coalesce(nullif(u.confirmed_at_us, 0), o.confirmed_at_us),
		reference_bytes = CASE WHEN u.reference IS NULL THEN o.reference_bytes ELSE u.reference_bytes END`
	arrays := `$1::bigint[], $2::text[], $3::timestamptz[], $4::text[], $5::bytea[], $6::bigint[]`
	names := `key, status, expires_at, reference, reference_bytes, confirmed_at_us`
	args := []any{keys, statuses, expiries, references, referenceBytes, confirmations}
	if updates[0].Payment != nil {
		set += `, payment_reference = nullif(u.payment_reference, ''), amount = u.amount, amount_refunded = u.amount_refunded,
			paid_at_us = nullif(u.paid_at_us, 0), charge_updated_at_us = nullif(u.charge_updated_at_us, 0),
			payment_reference_bytes = u.payment_reference_bytes`
		arrays += `, $7::text[], $8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[], $12::bytea[]`
		names += `, ` + paymentColumns + `, payment_reference_bytes`
		args = append(args, paymentArrays(updates)...)
	}
	_, err := tx.ExecContext(ctx, `UPDATE `+to.of(schema+"order_rows")+` AS o SET `+set+`
		FROM unnest(`+arrays+`) AS u (`+names+`) WHERE o.key = u.key`, args...)
	return err
}

// paymentArrays has one for each of paymentColumns, and then the references' exact bytes.
func paymentArrays(updates []*orders.Update) []any {
	var references []string
	var amounts, refunds []*int64
	var paid, updated []int64
	var referenceBytes [][]byte
	for _, u := range updates {
		p := u.Payment
		reference, raw := splitReference(p.Reference)
		references, referenceBytes = append(references, reference), append(referenceBytes, raw)
		amounts, refunds = append(amounts, p.Amount), append(refunds, p.AmountRefunded)
		paid, updated = append(paid, p.PaidAt), append(updated, p.ChargeUpdatedAt)
	}
	return []any{references, amounts, refunds, paid, updated, referenceBytes}
}

func updatePostgresContents(ctx context.Context, tx *sql.Tx, to Copy, updates []*orders.Update) error {
	if len(updates) == 0 {
		return nil
	}
	var keys, quantities, refunded []int64
	var lines, unrestocked, prices []string
	var subtotals []*int64
	for _, u := range updates {
		c := u.Contents
		keys, quantities, refunded = append(keys, int64(u.Key)), append(quantities, c.Quantity), append(refunded, c.RefundedInPart)
		lines, unrestocked = append(lines, string(c.Lines)), append(unrestocked, string(c.Unrestocked))
		subtotals, prices = append(subtotals, c.Subtotal), append(prices, string(c.UnitPrices))
	}
	_, err := tx.ExecContext(ctx, `UPDATE `+to.of(schema+"order_rows")+` AS o SET
			quantity = coalesce(nullif(u.quantity, 0), o.quantity), lines = coalesce(nullif(u.lines, '')::json, o.lines),
			refunded_in_part = coalesce(nullif(u.refunded_in_part, 0), o.refunded_in_part),
			subtotal = coalesce(u.subtotal, o.subtotal), unit_prices = coalesce(nullif(u.unit_prices, '')::json, o.unit_prices),
			unrestocked = CASE u.unrestocked WHEN '' THEN o.unrestocked ELSE (
				SELECT json_object_agg(item, units) FROM (
					SELECT item, sum(units::bigint) AS units
					FROM unnest(ARRAY[o.unrestocked, u.unrestocked::json]) AS part, json_each_text(part) AS line (item, units)
					GROUP BY item) AS sums) END
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::bigint[], $5::text[], $6::bigint[], $7::text[])
			AS u (key, quantity, lines, refunded_in_part, unrestocked, subtotal, unit_prices)
		WHERE o.key = u.key`,
		keys, quantities, lines, refunded, unrestocked, subtotals, prices)
	return err
}

func copyOrders(ctx context.Context, conn *pgx.Conn, to Copy, saleIDs map[int64]string, rows []*orders.Row) error {
	columns := []string{
		"key", "id", "sale_id", "user_id", "quantity", "status", "reference", "reference_bytes", "created_at", "expires_at",
		"lines", "metadata", "metadata_bytes", "weight",
	}
	groups := groupsOf(rows)
	columns = append(columns, groups.moneyNames()...)
	if groups.payment {
		columns = append(columns, "payment_reference_bytes")
	}
	row := make([]any, 0, len(columns))
	_, err := conn.CopyFrom(ctx, pgx.Identifier{"flashsale_views", to.of("order_rows")}, columns,
		pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) {
			r := rows[i]
			saleID := saleIDs[r.Key.SaleNumber()]
			reference, raw := splitReference(r.Reference)
			details := detailsOf(r)
			metadata, rawMetadata := splitMetadata(details.Metadata)
			row = append(row[:0], int64(r.Key), r.ID(saleID), saleID, asText(r.UserID), r.Quantity, statusName(r.Status),
				reference, raw, time.UnixMicro(r.CreatedAt), timestamp(r.ExpiresAt), orNull(details.Lines), orNull(metadata), rawMetadata,
				nullIfZero(int64(r.Weight)))
			payment, rawPayment := splitReference(details.Payment.Reference)
			row = groups.appendMoney(row, details, payment)
			if groups.payment {
				row = append(row, rawPayment)
			}
			return row, nil
		}))
	return err
}

func statusName(status pb.Reservation_Status) string {
	return pb.Reservation_Status_name[int32(status)]
}

func timestamp(micros int64) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.UnixMicro(micros), Valid: micros != 0}
}

// splitReference also returns the exact bytes, if the text differs from them.
func splitReference(reference string) (text string, raw []byte) {
	if text = asText(reference); text != reference {
		raw = []byte(reference)
	}
	return text, raw
}

// joinReference undoes splitReference. Where the two disagree it shows the text, so that the audit sees a change to that.
func joinReference(text string, raw []byte) string {
	if raw != nil && asText(string(raw)) == text {
		return string(raw)
	}
	return text
}

// withoutNUL is asText for JSON, where one escaped NUL would fail every query that looks into the column.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, "\uFFFD")

// splitMetadata is splitReference for a JSON object.
func splitMetadata(metadata string) (text string, raw []byte) {
	if metadata == "" {
		return "", nil
	}
	if text = withoutNUL.Replace(metadata); text != metadata {
		raw = []byte(metadata)
	}
	return text, raw
}

const postgresOrders = `SELECT key, id, sale_id, user_id, quantity, status, reference, reference_bytes, created_at, expires_at,
	coalesce(lines::text, ''), coalesce(metadata::text, ''), metadata_bytes, coalesce(refunded_in_part, 0),
	payment_reference_bytes, coalesce(weight, 0), ` + moneyColumns + ` FROM `

// postgresQuery leaves the planner little choice, since statistics are stale in a rush: believing a status to be
// common, it would walk the primary key in search of rows that are no longer there.
func postgresQuery(s selection) (string, []any) {
	columns, table := postgresOrders, schema+"order_rows"
	args := []any{int64(s.keys.After), int64(s.keys.Through), sql.NullInt64{Int64: int64(s.limit), Valid: s.limit > 0}}
	anyStatus := s.status == pb.Reservation_status_unspecified
	byKey := `key` + s.direction()
	// following reads a page of a column's index from $4 and one bound of the keys on, and then keeps the rows that match.
	following := func(column string) string {
		from, until := `> ($4, $1)`, `key <= $2`
		if s.descending {
			from, until = `<= ($4, $2)`, `key > $1`
		}
		return fmt.Sprintf(`(SELECT * FROM %[1]s WHERE (%[2]s, key) %[3]s ORDER BY %[2]s%[4]s, %[5]s LIMIT $3) AS following
			WHERE %[2]s = $4 AND %[6]s ORDER BY %[5]s`, table, column, from, s.direction(), byKey, until)
	}
	switch {
	case s.reference != "" || s.item != "":
		clause, args := postgresFilters(s, args)
		return columns + table + clause, args
	case s.userID != "" && !anyStatus:
		return columns + table + ` WHERE user_id = $4 AND key > $1 AND key <= $2 AND status || '' = $5 ORDER BY ` + byKey + ` LIMIT $3`,
			append(args, asText(s.userID), statusName(s.status))
	case s.userID != "":
		return columns + following(`user_id`), append(args, asText(s.userID))
	case !anyStatus:
		return columns + following(`status`), append(args, statusName(s.status))
	default:
		return columns + table + ` WHERE key > $1 AND key <= $2 ORDER BY ` + byKey + ` LIMIT $3`, args
	}
}

// postgresFilters walks the index of the first filter that has one. The || keeps the planner from the others'.
func postgresFilters(s selection, args []any) (string, []any) {
	bind := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args))
	}
	where, order := []string{`key > $1 AND key <= $2`}, `key`
	equal := func(column, value string) {
		if order != `key` {
			where = append(where, fmt.Sprintf(`%s || '' = %s`, column, bind(value)))
			return
		}
		where[0], order = fmt.Sprintf(`(%[1]s, key) > (%[2]s, $1) AND (%[1]s, key) <= (%[2]s, $2)`, column, bind(value)), column+s.direction()+`, key`
	}
	if s.userID != "" {
		equal(`user_id`, asText(s.userID))
	}
	switch text, raw := splitReference(s.reference); {
	case s.byPayment:
		equal(`payment_reference`, text)
		where = append(where, postgresPayments.ownReference+` AND payment_reference_bytes IS NOT DISTINCT FROM `+bind(raw))
	case s.reference != "":
		equal(`reference COLLATE "C"`, text)
		where = append(where, `reference <> '' AND reference_bytes IS NOT DISTINCT FROM `+bind(raw))
	}
	if s.status != pb.Reservation_status_unspecified {
		equal(`status`, statusName(s.status))
	}
	if s.item != "" {
		where = append(where, `lines -> `+bind(asText(s.item))+`::text IS NOT NULL`)
	}
	return ` WHERE ` + strings.Join(where, ` AND `) + ` ORDER BY ` + order + s.direction() + ` LIMIT $3`, args
}

func (*postgres) selectOrders(ctx context.Context, tx *sql.Tx, s selection, visit orderVisitor) error {
	query, args := postgresQuery(s)
	return eachRow(ctx, tx, query, args, scanPostgresOrder(s, visit))
}

func scanPostgresOrder(s selection, visit orderVisitor) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var key, refundedInPart int64
		var details orders.Details
		var status string
		var raw, rawMetadata, rawPayment []byte
		var createdAt, expiresAt pgtype.Timestamptz
		r := &pb.Reservation{}
		err := rows.Scan(appendMoneyTargets(&details, &key, &r.Id, &r.SaleId, &r.UserId, &r.Quantity, &status, &r.Reference, &raw, &createdAt, &expiresAt,
			(*string)(&details.Lines), &details.Metadata, &rawMetadata, &refundedInPart, &rawPayment, &r.Weight)...)
		if err != nil {
			return s.failRow(orders.Key(key), err)
		}
		r.Status, r.CreatedAtUs = pb.Reservation_Status(pb.Reservation_Status_value[status]), createdAt.Time.UnixMicro()
		if expiresAt.Valid {
			r.ExpiresAtUs = expiresAt.Time.UnixMicro()
		}
		r.Reference, details.Payment.Reference = joinReference(r.Reference, raw), joinReference(details.Payment.Reference, rawPayment)
		if rawMetadata != nil && withoutNUL.Replace(string(rawMetadata)) == details.Metadata {
			details.Metadata = string(rawMetadata)
		}
		if err := details.Complete(r, refundedInPart); err != nil {
			return s.failRow(orders.Key(key), err)
		}
		visit(orders.Key(key), r)
		return nil
	}
}
