package tables

import (
	"context"
	"database/sql"
	"fmt"

	"flashsale/internal/sqlitefile"
	"flashsale/projections/orders"
)

// The stages of a purged sale in the order table. They are a stored format, and a partial index has those below stageDone.
const (
	// stageRows has rows left.
	stageRows = iota
	// stageTraces may still be in SQLite's index of buyers, and in the unused parts of its files.
	stageTraces
	stageDone
)

const rowsPerStep, salesPerStep = 2000, 50

// Eraser deletes what one copy of the order table has of purged sales. Only the node with the lease may use one. A new
// one goes on where the last has stopped, but for the traces, which it looks for from the start.
type Eraser struct {
	db   *DB
	copy Copy
	// traces is set while those of the sales at stageTraces are being removed from the build of this generation.
	traces     traceRemover
	generation int64
}

// traceRemover takes one step, and writes through the function that it is given.
type traceRemover func(ctx context.Context, write func(func(context.Context, writeTx) error) error) (done bool, err error)

// NewEraser makes one.
func (db *DB) NewEraser(in Copy) *Eraser { return &Eraser{db: db, copy: in} }

// Step does a few milliseconds of work, and reports whether there was any.
func (e *Eraser) Step(ctx context.Context) (worked bool, err error) {
	if e.traces != nil {
		return true, e.removeTraces(ctx)
	}
	stage, err := queryNumber(ctx, e.db.readers, fmt.Sprintf(`SELECT coalesce(min(stage), %d) FROM %s WHERE stage < %[1]d`, stageDone, e.purges()))
	if err != nil || stage == stageDone {
		return false, e.db.classify(err)
	}
	var numbers map[int64]bool
	err = e.db.read(ctx, Orders, func(tx *sql.Tx) error {
		at, err := e.db.checkpoint(ctx, tx, Orders, e.copy)
		if e.generation = at.Generation; err == nil && stage == stageTraces {
			numbers, err = e.db.numbersAt(ctx, tx, e.copy, stageTraces)
		}
		return err
	})
	switch {
	case err != nil:
		return false, err
	case stage == stageRows:
		return true, e.write(ctx, e.deleteRows)
	default:
		e.traces = e.db.dialect.traceRemover(e.copy, numbers)
		return true, nil
	}
}

// PendingPurges counts the purged sales of which the live order table still has rows or traces.
func (db *DB) PendingPurges(ctx context.Context) (int64, error) {
	count, err := queryNumber(ctx, db.readers, fmt.Sprintf(`SELECT count(*) FROM %s WHERE stage < %d`, db.table(Live, "order_purges"), stageDone))
	return count, db.classify(err)
}

func (e *Eraser) purges() string { return e.db.table(e.copy, "order_purges") }

func atStage(stage int) string { return fmt.Sprintf(`stage < %d AND stage = %d`, stageDone, stage) }

func (db *DB) numbersAt(ctx context.Context, tx *sql.Tx, in Copy, stage int) (map[int64]bool, error) {
	numbers := map[int64]bool{}
	return numbers, eachRow(ctx, tx, `SELECT number FROM `+db.table(in, "order_purges")+` WHERE number > 0 AND `+atStage(stage), nil,
		func(rows *sql.Rows) error {
			var number int64
			err := rows.Scan(&number)
			numbers[number] = true
			return err
		})
}

// write locks the checkpoint first, as a swap does, and fails with ErrMoved if the copy has become another build.
func (e *Eraser) write(ctx context.Context, work func(context.Context, writeTx) error) error {
	return e.db.write(ctx, func(ctx context.Context, tx writeTx) error {
		err := changeOne(tx.ExecContext(ctx, `UPDATE `+e.db.names.checkpoints+` SET events = events
			WHERE name = $1 AND copy = $2 AND generation = $3`, Orders, e.copy, e.generation))
		if err != nil {
			return err
		}
		return work(ctx, tx)
	})
}

func (e *Eraser) deleteRows(ctx context.Context, tx writeTx) error {
	type remains struct {
		saleID string
		keys   orders.Range
	}
	var sales []remains
	if _, err := tx.ExecContext(ctx, e.db.migrations.useIndexes); err != nil {
		return err
	}
	err := eachRow(ctx, tx, `SELECT sale_id, number, deleted_through FROM `+e.purges()+` WHERE `+atStage(stageRows)+` LIMIT $1`,
		[]any{salesPerStep}, func(rows *sql.Rows) error {
			var r remains
			var number int64
			err := rows.Scan(&r.saleID, &number, (*int64)(&r.keys.After))
			if number > 0 {
				r.keys = orders.Range{After: max(r.keys.After, orders.RangeOf(number).After), Through: orders.RangeOf(number).Through}
			}
			sales = append(sales, r)
			return err
		})
	for left := int64(rowsPerStep); err == nil && left > 0 && len(sales) > 0; sales = sales[1:] {
		var deleted int64
		deleted, err = e.deleteOf(ctx, tx, sales[0].saleID, sales[0].keys, left)
		left -= deleted
	}
	return err
}

// deleteOf notes how far it got, since on Postgres a search from the start would pass every row deleted before.
func (e *Eraser) deleteOf(ctx context.Context, tx writeTx, saleID string, keys orders.Range, most int64) (int64, error) {
	table, stage := e.copy.of(e.db.names.orders), stageRows
	through, err := queryNumber(ctx, tx, `SELECT key FROM `+table+` WHERE key > $1 AND key <= $2 ORDER BY key LIMIT 1 OFFSET $3`,
		int64(keys.After), int64(keys.Through), most-1)
	if err != nil {
		return 0, err
	}
	if through == 0 {
		through, stage = int64(keys.Through), stageTraces
	}
	result, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE key > $1 AND key <= $2`, int64(keys.After), through)
	if err != nil {
		return 0, err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM `+e.db.table(e.copy, "order_charges")+` WHERE key > $1 AND key <= $2`, int64(keys.After), through)
	if err != nil {
		return 0, err
	}
	if err := e.db.dialect.unindexOrders(ctx, tx.Tx, e.copy, orders.Range{After: keys.After, Through: orders.Key(through)}); err != nil {
		return 0, err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE `+e.purges()+` SET stage = $1, deleted_through = $2 WHERE sale_id = $3`, stage, through, saleID); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (e *Eraser) removeTraces(ctx context.Context) error {
	write := func(work func(context.Context, writeTx) error) error { return e.write(ctx, work) }
	done, err := e.traces(ctx, write)
	if done && err == nil {
		err = write(func(ctx context.Context, tx writeTx) error {
			_, err := tx.ExecContext(ctx, `UPDATE `+e.purges()+` SET stage = $1 WHERE `+atStage(stageTraces), stageDone)
			return err
		})
	}
	if done || err != nil {
		e.traces = nil
	}
	return err
}

// reopenPurge has traces removed once more, since the rows that a swap discards may be of purged sales.
func (db *DB) reopenPurge(ctx context.Context, tx writeTx) error {
	purges := db.table(Live, "order_purges")
	_, err := tx.ExecContext(ctx, `UPDATE `+purges+` SET stage = $1 WHERE stage = $2 AND sale_id = (SELECT min(sale_id) FROM `+purges+`)`,
		stageTraces, stageDone)
	return err
}

// unindexOrders has nothing to do, since Postgres keeps all the indexes itself.
func (*postgres) unindexOrders(context.Context, *sql.Tx, Copy, orders.Range) error { return nil }

// traceRemover leaves it all to Postgres's vacuum.
func (*postgres) traceRemover(Copy, map[int64]bool) traceRemover {
	return func(context.Context, func(func(context.Context, writeTx) error) error) (bool, error) {
		return true, nil
	}
}

// traceRemover goes through the index of buyers, then through every page of the file, and then empties the WAL.
func (s sqlite) traceRemover(in Copy, numbers map[int64]bool) traceRemover {
	var slot int64
	var scrubber sqlitefile.Scrubber
	scrubber.NoteFile()
	unindexed, scrubbed := len(numbers) == 0, false
	return func(_ context.Context, write func(func(context.Context, writeTx) error) error) (bool, error) {
		if scrubbed {
			return s.emptyWAL()
		}
		return false, write(func(ctx context.Context, tx writeTx) (err error) {
			if unindexed {
				scrubbed, err = scrubber.Step(tx, func() error { return nil }) // Every write is stamped as it begins.
			} else {
				slot, unindexed, err = unindexBuyers(ctx, tx.Tx, in.of("order_buyers"), numbers, slot)
			}
			return err
		})
	}
}

func (s sqlite) emptyWAL() (bool, error) {
	if err := s.guard.Check(); err != nil {
		return false, err
	}
	return sqlitefile.EmptyWAL(s.writer)
}
