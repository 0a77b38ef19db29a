package tables

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// stockTx reads one copy of the stock view, as it is at a checkpoint.
type stockTx struct {
	*sql.Tx
	at Checkpoint
	// table, pages, purges and totals are names.
	table, pages, purges, totals string
	terms                        termsSQL
}

// readStock returns the checkpoint even if work fails.
func (db *DB) readStock(ctx context.Context, from Copy, work func(stockTx) error) (at Checkpoint, err error) {
	err = db.read(ctx, Stock, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Stock, from); err != nil {
			return err
		}
		return work(stockTx{
			Tx: tx, at: at, terms: db.migrations.terms,
			table: from.of(db.names.stock), pages: db.table(from, "stock_pages"), purges: db.table(from, "stock_purges"), totals: db.table(from, "stock_totals"),
		})
	})
	return at, err
}

func (tx stockTx) rows(ctx context.Context, clause string, args ...any) (found []stock.Row, err error) {
	var lastPages []int64
	err = eachRow(ctx, tx, `SELECT `+stockColumns+` FROM `+tx.table+` `+clause, args, func(rows *sql.Rows) error {
		row, last, err := scanStock(rows)
		found, lastPages = append(found, row), append(lastPages, last)
		return err
	})
	for i, last := range lastPages {
		if last > 0 && err == nil {
			err = tx.readPages(ctx, found[i].Stock, last)
		}
	}
	return found, err
}

func (tx stockTx) rowsOf(ctx context.Context, saleIDs []string) (found []stock.Row, err error) {
	for list, args := range inLists(saleIDs) {
		rows, err := tx.rows(ctx, `WHERE sale_id IN `+list, args...)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// numbered names the tables that have the sales' numbers between them.
func (tx stockTx) numbered() []string {
	return []string{tx.table, tx.purges}
}

func (tx stockTx) lastNumber(ctx context.Context) (last int64, err error) {
	for _, table := range tx.numbered() {
		n, err := queryNumber(ctx, tx, `SELECT coalesce(max(number), 0) FROM `+table)
		if err != nil {
			return 0, err
		}
		last = max(last, n)
	}
	return last, nil
}

// checkNumbers fails with ErrDamaged if one of the newest sales is missing.
func (tx stockTx) checkNumbers(ctx context.Context, newest int64) (last int64, err error) {
	if last, err = tx.lastNumber(ctx); err != nil {
		return 0, err
	}
	var count int64
	newest = min(newest, last)
	for _, table := range tx.numbered() {
		n, err := queryNumber(ctx, tx, `SELECT count(*) FROM `+table+` WHERE number > $1`, last-newest)
		if err != nil {
			return 0, err
		}
		count += n
	}
	if count != newest {
		return 0, fmt.Errorf("%w: the stock view has %d of the last %d sales", ErrDamaged, count, newest)
	}
	return last, nil
}

// CheckStock fails with ErrDamaged if the live stock view has a gap in its numbers. It reads only their index.
func (db *DB) CheckStock(ctx context.Context) error {
	_, err := db.readStock(ctx, Live, func(tx stockTx) (err error) {
		if !tx.at.Disowned {
			_, err = tx.checkNumbers(ctx, math.MaxInt64)
		}
		return err
	})
	return err
}

// checkedAtStart is how many of the newest sales are counted before a view is used.
const checkedAtStart = 1000

// ResumeStock returns a copy's checkpoint, and the last number that it has given.
func (db *DB) ResumeStock(ctx context.Context, from Copy) (at Checkpoint, last int64, err error) {
	at, err = db.readStock(ctx, from, func(tx stockTx) error {
		last, err = tx.checkNumbers(ctx, checkedAtStart)
		return err
	})
	return at, last, err
}

// StockInUse returns a snapshot of the live sales that are in use, without its Source, and the last number given. With
// ErrDamaged it still returns the checkpoint.
func (db *DB) StockInUse(ctx context.Context, now time.Time) (at Checkpoint, s stock.Snapshot, last int64, err error) {
	at, err = db.readStock(ctx, Live, func(tx stockTx) error {
		s.Position, s.Generation = tx.at.Position, tx.at.Generation
		if last, err = tx.checkNumbers(ctx, checkedAtStart); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, db.migrations.useIndexes); err != nil {
			return err
		}
		if s.Rows, err = tx.rows(ctx, `WHERE `+tx.terms.inUseUntil()+` >= $1`, toSecond(now)); err != nil {
			return err
		}
		if err := tx.addWaitingLists(ctx, &s); err != nil {
			return err
		}
		slices.SortFunc(s.Rows, func(a, b stock.Row) int { return cmp.Compare(a.Number, b.Number) })
		s.Rows = slices.CompactFunc(s.Rows, func(a, b stock.Row) bool { return a.Number == b.Number })
		if s.Partial = int64(len(s.Rows)) != last; !s.Partial {
			err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+tx.purges+`)`).Scan(&s.Partial)
		}
		return err
	})
	return at, s, last, err
}

// addWaitingLists adds the sales in which entries wait, and the count of those served.
func (tx stockTx) addWaitingLists(ctx context.Context, s *stock.Snapshot) error {
	rows, err := tx.rows(ctx, `WHERE CAST(line ->> 'waiting' AS bigint) > 0`)
	if err != nil {
		return err
	}
	s.Rows = append(s.Rows, rows...)
	s.Served, err = queryNumber(ctx, tx, `SELECT total FROM `+tx.totals+` WHERE name = 'served'`)
	return err
}

// FindStock returns a sale's live row, or nil, and the checkpoint at which that is exact.
func (db *DB) FindStock(ctx context.Context, saleID string) (Checkpoint, *pb.Stock, error) {
	at, rows, err := db.FindStockRows(ctx, Live, []string{saleID})
	if err != nil || len(rows) == 0 || rows[0].Purged {
		return at, nil, err
	}
	return at, rows[0].Stock, nil
}

// FindStockRows returns the rows that a copy has of some sales, purged or not, and the checkpoint at which they are exact.
func (db *DB) FindStockRows(ctx context.Context, from Copy, saleIDs []string) (at Checkpoint, found []stock.Row, err error) {
	at, err = db.readStock(ctx, from, func(tx stockTx) error {
		if found, err = tx.rowsOf(ctx, saleIDs); err != nil || len(found) == len(saleIDs) {
			return err
		}
		purged, err := selectSales(ctx, tx, tx.purges, saleIDs)
		for _, sale := range purged {
			found = append(found, stock.PurgedRow(sale.ID, sale.Number))
		}
		return err
	})
	return at, found, err
}

// termsSQL has expressions over a row's terms. Indexes repeat them, so a change needs a new tag there.
type termsSQL struct {
	name string
	// endsAt is RFC 3339 text in UTC, or null, and endSecond is that as toSecond gives it.
	endsAt, endSecond string
}

const (
	// hasOpened is false while the sale's list of items is not whole.
	hasOpened = `(CAST(segments AS text) <> '[]')`

	sqliteEndsAt = `CASE WHEN json_valid(terms) THEN terms ->> 'ends_at' END`
	// Postgres cannot look into JSON that has a NUL anywhere, so these have a space for it.
	postgresEndsAt = `replace(terms::text, E'\\u0000', E'\\u0020')::json ->> 'ends_at'`
	postgresName   = `replace(replace(terms::text, E'\\\\', E'\\u005c'), E'\\u0000', E'\\u0020')::json ->> 'name'`
)

var (
	sqliteTerms   = termsSQL{`terms ->> 'name'`, sqliteEndsAt, `substr(` + sqliteEndsAt + `, 1, 19)`}
	postgresTerms = termsSQL{postgresName, postgresEndsAt, `(substr(` + postgresEndsAt + `, 1, 19) COLLATE "C")`}
)

// inUseUntil sorts like endSecond. It is last for a sale that no time will finish, and first for one that is finished
// without an end.
func (t termsSQL) inUseUntil() string {
	return `(CASE WHEN held > 0 THEN 'never' ELSE coalesce(` + t.endSecond + `, CASE WHEN total > sold THEN 'never' ELSE '' END) END)`
}

func toSecond(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }

// SearchStock answers a query from the live stock view. It reads sale after sale until the page is full.
func (db *DB) SearchStock(ctx context.Context, q stock.Query) (at Checkpoint, page stock.Page, err error) {
	at, err = db.readStock(ctx, Live, func(tx stockTx) error {
		page.At = tx.at.Position
		if page.Last, err = tx.lastNumber(ctx); err != nil {
			return err
		}
		if q.AfterSale != "" {
			if page.After, err = tx.numberOf(ctx, q.AfterSale); err != nil {
				return err
			}
			q.After = cmp.Or(page.After, math.MaxInt64)
		}
		ids, err := tx.search(ctx, q)
		if err == nil {
			page.Rows, err = tx.rowsOf(ctx, ids)
		}
		return err
	})
	slices.SortFunc(page.Rows, func(a, b stock.Row) int { return cmp.Compare(a.Number, b.Number) })
	if q.NewestFirst {
		slices.Reverse(page.Rows)
	}
	return at, page, err
}

// numberOf is 0 for a sale that has none.
func (tx stockTx) numberOf(ctx context.Context, saleID string) (number int64, err error) {
	for _, table := range tx.numbered() {
		if number, err = queryNumber(ctx, tx, `SELECT number FROM `+table+` WHERE sale_id = $1`, saleID); err != nil || number != 0 {
			break
		}
	}
	return number, err
}

func (tx stockTx) search(ctx context.Context, q stock.Query) (ids []string, err error) {
	const mostPerQuery = 4096
	name, clause := `''`, `number > $1 ORDER BY number`
	if q.ByName {
		name = `coalesce(` + tx.terms.name + `, '')`
	}
	if q.NewestFirst {
		clause, q.After = `number < $1 ORDER BY number DESC`, cmp.Or(q.After, math.MaxInt64)
	}
	query := `SELECT number, sale_id, ` + name + `, ` + hasOpened + ` FROM ` + tx.table + ` WHERE ` + clause + ` LIMIT $2`
	for size := min(q.Limit, mostPerQuery); len(ids) < q.Limit; size = min(4*size, mostPerQuery) {
		read := 0
		err := eachRow(ctx, tx, query, []any{q.After, size}, func(rows *sql.Rows) error {
			var id, name string
			var opened bool
			err := rows.Scan(&q.After, &id, &name, &opened)
			opened = opened || q.Opened != nil && q.Opened(id)
			if read++; len(ids) < q.Limit && opened && (q.Finds == nil || q.Finds(id, name)) {
				ids = append(ids, id)
			}
			return err
		})
		if err != nil || read < size {
			return ids, err
		}
	}
	return ids, nil
}

// Ending is a sale and its end.
type Ending struct {
	SaleID          string
	At              time.Time
	ChargesToReturn int64
}

// Endings lists the live sales that end within the second of a time or earlier, by that second and then by id. It goes
// on after one of them, unless that is zero.
func (db *DB) Endings(ctx context.Context, through time.Time, after Ending, limit int) (at Checkpoint, found []Ending, err error) {
	at, err = db.readStock(ctx, Live, func(tx stockTx) error {
		second := tx.terms.endSecond
		return eachRow(ctx, tx, `SELECT sale_id, `+tx.terms.endsAt+`, charges_to_return FROM `+tx.table+`
			WHERE `+second+` >= $1 AND `+second+` <= $2 AND (`+second+` > $1 OR sale_id > $3) AND `+hasOpened+`
			ORDER BY `+second+`, sale_id LIMIT $4`,
			[]any{toSecond(after.At), toSecond(through), after.SaleID, limit}, func(rows *sql.Rows) error {
				var e Ending
				var text string
				err := rows.Scan(&e.SaleID, &text, zeroIfNull(&e.ChargesToReturn))
				if err == nil {
					e.At, err = time.Parse(time.RFC3339Nano, text)
				}
				found = append(found, e)
				return err
			})
	})
	return at, found, err
}
