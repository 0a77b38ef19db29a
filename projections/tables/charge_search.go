package tables

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"flashsale/internal/domain"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// PaymentSearch selects up to Limit live charges that match a query's filters, oldest first.
type PaymentSearch struct {
	Query *pb.PaymentQuery
	After PaymentPlace
	Limit int
	// Purged, if set, tells of purges that the table has yet to hear of.
	Purged func(saleID string) bool
}

// PaymentPlace is that of a charge in the list. The zero place is before all.
type PaymentPlace struct {
	CreatedAt     int64
	ReservationID string
	Number        int64
}

// paymentsSQL has the expressions over the order table that differ between the databases.
type paymentsSQL struct {
	// id is the reservation id of the row o.
	id string
	// referenceBytes is a payment's exact reference, where text cannot hold that.
	referenceBytes string
	// orderReference is a row's reference as its index has it.
	orderReference string
	// ownReference holds of the rows that the index of payment references has. The migration repeats it.
	ownReference string
	// asStored is a reference as the order table has it.
	asStored func(string) string
}

var (
	sqlitePayments = paymentsSQL{
		id:             `(SELECT printf('%s.%02x%08x%016x', sale_id, o.key & 255, (o.key >> 8) & 4294967295, o.nonce) FROM order_sales WHERE number = o.key >> 40)`,
		referenceBytes: `NULL`, orderReference: `reference`, ownReference: `payment_reference <> reference`,
		asStored: func(reference string) string { return reference },
	}
	postgresPayments = paymentsSQL{
		id: `o.id`, referenceBytes: `payment_reference_bytes`, orderReference: `reference COLLATE "C"`,
		ownReference: `(payment_reference <> reference COLLATE "C" OR payment_reference_bytes IS NOT NULL
			OR payment_reference IS NOT NULL AND reference_bytes IS NOT NULL)`,
		asStored: asText,
	}
)

// chargeSelection is a PaymentSearch in the table's terms. A zero filter selects all.
type chargeSelection struct {
	saleNumber int64
	order      orders.Key
	reference  string
	status     pb.Charge_Status
	// skipped has the numbers of purged sales that still have rows.
	skipped map[int64]bool
	// These three are the place to go on after.
	afterTime, afterNumber int64
	afterKey               orders.Key
	limit                  int
}

// SearchPayments also returns the checkpoint at which the charges are exact. It finds nothing of a disowned table or a
// purged sale, and fails with domain.ErrGone if the query's SaleId is one.
func (db *DB) SearchPayments(ctx context.Context, search PaymentSearch) (at Checkpoint, payments []*pb.Payment, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Orders, Live); err != nil || at.Disowned {
			return err
		}
		s, found, err := db.chargeSelectionOf(ctx, tx, search)
		if !found {
			return err
		}
		charges, err := db.selectUnpurgedCharges(ctx, tx, s, search.Purged)
		for _, c := range charges {
			if id := search.Query.GetReservationId(); id == "" || id == c.GetReservationId() { // The key lacks the id's nonce.
				payments = append(payments, c.Payment)
			}
		}
		return err
	})
	return at, payments, err
}

func (db *DB) chargeSelectionOf(ctx context.Context, tx *sql.Tx, search PaymentSearch) (s chargeSelection, found bool, err error) {
	q, after := search.Query, search.After
	s = chargeSelection{
		reference: q.GetReference(), status: q.GetStatus(), skipped: map[int64]bool{},
		afterTime: after.CreatedAt, afterNumber: after.Number, limit: search.Limit,
	}
	undeleted, err := db.checkPurges(ctx, tx, q.GetSaleId())
	if err != nil {
		return s, false, err
	}
	maps.Copy(s.skipped, undeleted)
	if id, ok := domain.ParseReservationID(after.ReservationID); ok {
		sale, found, err := db.findSale(ctx, tx, `sale_id = $1`, id.Sale)
		if !found {
			return s, false, cmp.Or[error](err, stock.ErrCursorLost)
		}
		s.afterKey, _ = orders.KeyOf(after.ReservationID, sale.Number)
	}
	keys, found, err := db.keysOf(ctx, tx, &pb.OrderQuery{SaleId: q.GetSaleId(), Id: q.GetReservationId()})
	switch {
	case q.GetReservationId() != "":
		s.order = keys.Through
	case q.GetSaleId() != "":
		s.saleNumber = keys.Through.SaleNumber()
	}
	return s, found, err
}

// selectUnpurgedCharges asks again, without that sale, whenever it meets a purged one.
func (db *DB) selectUnpurgedCharges(ctx context.Context, tx *sql.Tx, s chargeSelection, purged func(string) bool) ([]keyedPayment, error) {
	if _, err := tx.ExecContext(ctx, db.migrations.useIndexes); err != nil {
		return nil, err
	}
	for {
		charges, err := db.selectCharges(ctx, tx, s)
		skipped := len(s.skipped)
		for _, c := range charges {
			if purged != nil && purged(c.GetSaleId()) {
				s.skipped[c.key.SaleNumber()] = true
			}
		}
		if err != nil || len(s.skipped) == skipped {
			return charges, err
		}
	}
}

// selectCharges merges the first charges of each index that the selection may have some in.
func (db *DB) selectCharges(ctx context.Context, tx *sql.Tx, s chargeSelection) (found []keyedPayment, err error) {
	for _, q := range db.chargeQueries(s) {
		err := eachRow(ctx, tx, q.text, q.args, func(rows *sql.Rows) error {
			payment, err := scanPayment(rows)
			found = append(found, payment)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b keyedPayment) int {
		return cmp.Or(cmp.Compare(a.GetCreatedAtUs(), b.GetCreatedAtUs()), cmp.Compare(a.key, b.key),
			cmp.Compare(a.GetCharge().GetNumber(), b.GetCharge().GetNumber()))
	})
	return found[:min(len(found), s.limit)], nil
}

// statement is SQL with its arguments.
type statement struct {
	text string
	args []any
}

func (q *statement) bind(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

func (db *DB) chargeQueries(s chargeSelection) (queries []statement) {
	if s.status == pb.Charge_status_unspecified || s.status == pb.Charge_accepted {
		queries = append(queries, db.plainChargesQuery(s))
	}
	statuses := []pb.Charge_Status{s.status}
	if s.status == pb.Charge_status_unspecified && !s.looksUp() { // Each is a range of its own in the index.
		statuses = []pb.Charge_Status{pb.Charge_accepted, pb.Charge_refunded, pb.Charge_to_return, pb.Charge_returned}
	}
	for _, s.status = range statuses {
		queries = append(queries, db.otherChargesQuery(s))
	}
	return queries
}

// looksUp reports whether a filter leaves so few charges that it is best to find them all and sort them.
func (s chargeSelection) looksUp() bool { return s.order != 0 || s.reference != "" }

// plainChargesQuery reads the order table.
func (db *DB) plainChargesQuery(s chargeSelection) (q statement) {
	p, table := db.migrations.payments, db.names.orders
	with, from, where := ``, table, `charge_updated_at_us IS NOT NULL`
	var reference string
	if s.reference != "" {
		stored := p.asStored(s.reference)
		reference = q.bind(stored)
		where += ` AND payment_reference = ` + reference
		if stored != s.reference {
			where += ` AND ` + p.referenceBytes + ` = ` + q.bind([]byte(s.reference))
		} else {
			where += ` AND ` + p.referenceBytes + ` IS NULL`
		}
	}
	switch {
	case s.order != 0:
		with, from = lookUp(fmt.Sprintf(`SELECT * FROM %s WHERE key = %d`, table, s.order))
	case s.reference != "":
		with, from = lookUp(`SELECT * FROM ` + table + ` WHERE payment_reference = ` + reference + ` AND ` + p.ownReference + `
			UNION ALL SELECT * FROM ` + table + ` WHERE ` + p.orderReference + ` = ` + reference + ` AND reference <> '' AND NOT ` + p.ownReference)
	}
	q.text = with + `SELECT key, 0, paid_at_us, charge_updated_at_us, 'accepted', payment_reference, ` + p.referenceBytes + `, amount,
			nullif(amount_refunded, 0), paid_at_us, NULL, NULL, NULL, NULL, NULL, NULL, ` + p.id + `, user_id, currency
		FROM ` + from + ` AS o WHERE ` + where + s.bounds(`paid_at_us`, `0`) + fmt.Sprint(` ORDER BY paid_at_us, key LIMIT `, s.limit)
	return q
}

// otherChargesQuery reads order_charges.
func (db *DB) otherChargesQuery(s chargeSelection) (q statement) {
	table := db.table(Live, "order_charges")
	with, from, where := ``, table, `true`
	var reference string
	if s.reference != "" {
		text, raw := splitReference(s.reference)
		reference = q.bind(text)
		where = `reference = ` + reference + ` AND reference_bytes IS NOT DISTINCT FROM ` + q.bind(nullIfNil(raw))
	}
	if s.status != pb.Charge_status_unspecified {
		where += ` AND status = ` + q.bind(s.status.String())
	}
	switch {
	case s.order != 0:
		with, from = lookUp(fmt.Sprintf(`SELECT * FROM %s WHERE key = %d`, table, s.order))
	case s.reference != "":
		with, from = lookUp(`SELECT * FROM ` + table + ` WHERE reference = ` + reference)
	}
	// Subqueries look each order up, where a join would let the planner walk the order table.
	ofOrder := func(column string) string {
		return `, (SELECT ` + column + ` FROM ` + db.names.orders + ` AS o WHERE o.key = c.key)`
	}
	q.text = with + `SELECT ` + chargeColumns + ofOrder(db.migrations.payments.id) + ofOrder(`user_id`) + ofOrder(`currency`) + `
		FROM ` + from + ` AS c WHERE ` + where + s.bounds(`created_at_us`, `number`) + ` AND (SELECT true FROM ` + db.names.orders + ` AS o WHERE o.key = c.key)
		ORDER BY created_at_us, key, number LIMIT ` + strconv.Itoa(s.limit)
	return q
}

// lookUp makes a query run first and by itself, so that it uses its own index and not that of the list's order.
func lookUp(query string) (with, from string) {
	return `WITH found AS MATERIALIZED (` + query + `) `, `found`
}

// bounds are the conditions that both tables share, given how one names a charge's first time and its number.
func (s chargeSelection) bounds(createdAt, number string) string {
	where := fmt.Sprintf(` AND %[1]s >= %[3]d AND (%[1]s + 0, key + 0, %[2]s) > (%[3]d, %[4]d, %[5]d)`, createdAt, number, s.afterTime, s.afterKey, s.afterNumber)
	if s.saleNumber != 0 {
		where += fmt.Sprintf(` AND key >> 40 = %d`, s.saleNumber)
	}
	if len(s.skipped) > 0 {
		var numbers []string
		for saleNumber := range s.skipped {
			numbers = append(numbers, strconv.FormatInt(saleNumber, 10))
		}
		where += ` AND key >> 40 NOT IN (` + strings.Join(numbers, ", ") + `)`
	}
	return where
}
