package tables

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sort"

	"flashsale/projections/internal/spill"
	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

// OrderAudit takes what the order table holds for one sale.
type OrderAudit struct {
	SaleID string
	// InLog tells whether a sale exists.
	InLog func(saleID string) (bool, error)
	// Row takes a row to be compared with the log.
	Row func(*pb.Reservation)
	// Fault takes what is wrong whatever the log says.
	Fault func(subject, detail string)
	// Unrestocked is called if the table has that column, and returns what takes each row's, by item.
	Unrestocked func() func(id string, units map[string]int64)
	// Charge takes a charge to be compared with the log, and Confirmations returns what takes the time at which a hold
	// or an entry became an order. Neither is called for an outdated table.
	Charge        func(*pb.Payment)
	Confirmations func() func(id string, micros int64)
	// Pages holds what grows with the rows.
	Pages *spill.Pages
}

// AuditOrders reads a sale's live rows, and returns the checkpoint at which they are exact. Keys that are no sale's
// count as those of the sale before them, or of the first, so that the audits of all sales leave no row out.
func (db *DB) AuditOrders(ctx context.Context, a OrderAudit) (at Checkpoint, err error) {
	err = db.read(ctx, Orders, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Orders, Live); err != nil || at.Disowned {
			return err
		}
		sale, found, err := db.findSale(ctx, tx, `sale_id = $1`, a.SaleID)
		if !found {
			return err
		}
		keys, err := db.territory(ctx, tx, sale, a)
		if err != nil {
			return err
		}
		s := selection{keys: keys, unreadable: func(key orders.Key, err error) {
			a.Fault(fmt.Sprint("order with key ", int64(key)), "the row cannot be read: "+err.Error())
		}}
		if err := db.dialect.auditOrders(ctx, tx, sale, s, a); err != nil || at.Outdated {
			return err
		}
		if err := db.auditCharges(ctx, tx, sale, keys, a); err != nil {
			return err
		}
		return db.auditConfirmations(ctx, tx, sale, a)
	})
	return at, err
}

// auditCharges reads a sale's charges as their list does. The list hides those without an order, but the count of charges
// to return does not.
func (db *DB) auditCharges(ctx context.Context, tx *sql.Tx, sale orders.Sale, keys orders.Range, a OrderAudit) error {
	all := chargeSelection{saleNumber: sale.Number, limit: math.MaxInt}
	for _, q := range []statement{db.plainChargesQuery(all), db.otherChargesQuery(all)} {
		err := eachRow(ctx, tx, q.text, q.args, func(rows *sql.Rows) error {
			if p, err := scanPayment(rows); err != nil {
				a.Fault("charges of "+sale.ID, err.Error())
			} else {
				a.Charge(p.Payment)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return eachRow(ctx, tx, `SELECT key, number FROM `+db.table(Live, "order_charges")+` AS c
		WHERE key > $1 AND key <= $2 AND (created_at_us < 0 OR (SELECT true FROM `+db.names.orders+` AS o WHERE o.key = c.key) IS NULL)`,
		[]any{int64(keys.After), int64(keys.Through)}, func(rows *sql.Rows) error {
			var key, number int64
			err := rows.Scan(&key, &number)
			a.Fault(fmt.Sprintf("charge %d of the order with key %d", number, key), "the list of charges cannot show it: it has no order, or no valid time")
			return err
		})
}

// auditConfirmations reads a column that only SQL shows.
func (db *DB) auditConfirmations(ctx context.Context, tx *sql.Tx, sale orders.Sale, a OrderAudit) error {
	take, keys := a.Confirmations(), orders.RangeOf(sale.Number)
	return eachRow(ctx, tx, `SELECT `+db.migrations.payments.id+`, confirmed_at_us FROM `+db.names.orders+` AS o
		WHERE key > $1 AND key <= $2 AND confirmed_at_us IS NOT NULL`,
		[]any{int64(keys.After), int64(keys.Through)}, func(rows *sql.Rows) error {
			var id string
			var micros int64
			if err := rows.Scan(&id, &micros); err != nil {
				a.Fault("orders of "+sale.ID, "a confirmed_at cannot be read: "+err.Error())
			} else {
				take(id, micros)
			}
			return nil
		})
}

// territory is a sale's keys and the unowned ones beside them. It reports the invented sales that it passes.
func (db *DB) territory(ctx context.Context, tx *sql.Tx, sale orders.Sale, a OrderAudit) (orders.Range, error) {
	neighbour := func(clause string) (next orders.Sale, invented []orders.Sale, found bool, err error) {
		for next = sale; ; invented = append(invented, next) {
			if next, found, err = db.findSale(ctx, tx, clause, next.Number); !found {
				return next, invented, false, err
			}
			if found, err = a.InLog(next.ID); found || err != nil {
				return next, invented, found, err
			}
		}
	}
	keys := orders.Range{After: math.MinInt64, Through: math.MaxInt64}
	_, invented, found, err := neighbour(`number < $1 ORDER BY number DESC`)
	if err != nil {
		return keys, err
	} else if found {
		keys.After, invented = orders.RangeOf(sale.Number).After, nil
	}
	next, following, found, err := neighbour(`number > $1 ORDER BY number`)
	if found {
		keys.Through = orders.RangeOf(next.Number).After
	}
	for _, sale := range append(invented, following...) {
		a.Fault("sale "+sale.ID, "the order table has it, and the log has no such sale")
	}
	return keys, err
}

// auditOrders also checks that the indexes of buyers and of statuses lead to each row.
func (d sqlite) auditOrders(ctx context.Context, tx *sql.Tx, sale orders.Sale, s selection, a OrderAudit) error {
	wanted := newWantedEntries(a.Pages)
	err := d.selectOrders(ctx, tx, s, func(key orders.Key, row *pb.Reservation) {
		if key.SaleNumber() != sale.Number {
			a.Fault(fmt.Sprintf("order %s with key %d", row.GetId(), key), "it is of no sale of the log")
			return
		}
		a.Row(row)
		wanted.add(row.GetUserId(), key)
	})
	if err != nil {
		return err
	}
	first, missing, err := wanted.missing(ctx, tx, namedRows)
	if err != nil {
		return err
	}
	if err := d.reportUnindexed(ctx, tx, a, "buyers", "user_id", first, missing); err != nil {
		return err
	}
	if first, missing, err = missingStatuses(ctx, tx, orders.RangeOf(sale.Number), namedRows); err != nil {
		return err
	}
	return d.reportUnindexed(ctx, tx, a, "statuses", "status", first, missing)
}

// namedRows is few, since naming a row takes a query.
const namedRows = 10

// reportUnindexed names the first rows that an index lacks, and counts the rest.
func (d sqlite) reportUnindexed(ctx context.Context, tx *sql.Tx, a OrderAudit, index, filter string, first []orders.Key, missing int) error {
	for _, key := range first {
		// A row that cannot be read has been reported as such.
		one := selection{keys: orders.Range{After: key - 1, Through: key}, unreadable: func(orders.Key, error) {}}
		err := d.selectOrders(ctx, tx, one, func(_ orders.Key, row *pb.Reservation) {
			a.Fault("order "+row.GetId(), fmt.Sprintf("the index of %s lacks it, so a search by %s misses it", index, filter))
		})
		if err != nil {
			return err
		}
	}
	if missing > len(first) {
		a.Fault("orders of "+a.SaleID, fmt.Sprintf("the index of %s lacks %d more", index, missing-len(first)))
	}
	return nil
}

// auditOrders also checks what only these rows have twice: the sale and the id are both in the key and beside it.
func (d *postgres) auditOrders(ctx context.Context, tx *sql.Tx, sale orders.Sale, s selection, a OrderAudit) error {
	visit := func(key orders.Key, row *pb.Reservation) {
		a.Row(row)
		if want, ok := orders.KeyOf(row.GetId(), sale.Number); ok && key != want && row.GetSaleId() == sale.ID {
			a.Fault("order "+row.GetId(), fmt.Sprintf("its key is %d, and its id says %d", key, want))
		}
	}
	if err := d.selectOrders(ctx, tx, s, visit); err != nil {
		return err
	}
	if err := auditUnrestocked(ctx, tx, a); err != nil {
		return err
	}
	// Without MATERIALIZED the planner might go by key, through every other sale.
	return eachRow(ctx, tx, `WITH own AS MATERIALIZED (SELECT key FROM `+schema+`order_rows WHERE sale_id = $1)
		`+postgresOrders+schema+`order_rows WHERE key = ANY (ARRAY(SELECT key FROM own WHERE key <= $2 OR key > $3))`,
		[]any{sale.ID, int64(s.keys.After), int64(s.keys.Through)}, scanPostgresOrder(s, visit))
}

// auditUnrestocked reads the column that only SQL shows.
func auditUnrestocked(ctx context.Context, tx *sql.Tx, a OrderAudit) error {
	take := a.Unrestocked()
	return eachRow(ctx, tx, `SELECT id, unrestocked::text FROM `+schema+`order_rows WHERE sale_id = $1 AND unrestocked IS NOT NULL`,
		[]any{a.SaleID}, func(rows *sql.Rows) error {
			var id string
			var text []byte
			if err := rows.Scan(&id, &text); err != nil {
				return err
			}
			var units map[string]int64
			if err := json.Unmarshal(text, &units); err != nil {
				a.Fault("order "+id, "unrestocked cannot be read: "+err.Error())
			} else {
				take(id, units)
			}
			return nil
		})
}

// wantedEntries are those that some rows need in the index of buyers.
type wantedEntries struct {
	pages   *spill.Pages
	buckets [bucketsPerRun]*spill.Slice[wantedEntry]
}

type wantedEntry struct {
	key   orders.Key
	hash  uint32
	found bool
}

func newWantedEntries(pages *spill.Pages) *wantedEntries { return &wantedEntries{pages: pages} }

// add takes rows in the order of their keys.
func (w *wantedEntries) add(userID string, key orders.Key) {
	hash := buyerHash(userID)
	bucket := &w.buckets[hash%bucketsPerRun]
	if *bucket == nil {
		*bucket = spill.NewSlice[wantedEntry](w.pages)
	}
	(*bucket).Append(wantedEntry{key: key, hash: hash})
}

// missing counts the keys that a search for their buyer would not find, and returns the first few, in order.
func (w *wantedEntries) missing(ctx context.Context, tx *sql.Tx, few int) (first []orders.Key, count int, err error) {
	for bucket, wanted := range w.buckets {
		if wanted == nil {
			continue
		}
		lowest, highest := wanted.Get(0).key, wanted.Get(wanted.Len()-1).key
		err := eachEntry(ctx, tx, uint32(bucket), func(e buyerEntry) {
			if e.key < lowest || e.key > highest {
				return
			}
			i := sort.Search(wanted.Len(), func(i int) bool { return wanted.Get(i).key >= e.key })
			if wanted.Get(i) == (wantedEntry{key: e.key, hash: e.hash}) {
				wanted.Set(i, wantedEntry{e.key, e.hash, true})
			}
		})
		if err != nil {
			return nil, 0, err
		}
		for _, e := range wanted.All() {
			if !e.found {
				index, _ := slices.BinarySearch(first, e.key)
				first, count = slices.Insert(first, index, e.key), count+1
				first = first[:min(len(first), few)]
			}
		}
	}
	return first, count, nil
}
