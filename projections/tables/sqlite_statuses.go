package tables

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

// The index of statuses. One with an entry for each row would nearly double the cost of adding it. This one has an
// entry for each status that occurs in a block of keys, and a search reads the blocks that it lists. An entry too many
// costs only time.
//
// blockBits makes a block of 8 orders from each segment. It is a stored format, which the migration repeats.
const blockBits = 11

// inBlock is the condition that an order's key is in the block of an entry.
var inBlock = fmt.Sprintf(`key BETWEEN block << %d AND (block << %[1]d) + %d`, blockBits, 1<<blockBits-1)

const statusColumns = "block, status"

type statusEntry struct {
	status pb.Reservation_Status
	block  int64
}

// statusEntries gathers distinct entries for keys that come in order.
type statusEntries []statusEntry

func (all *statusEntries) add(status pb.Reservation_Status, key orders.Key) {
	entry := statusEntry{status, int64(key >> blockBits)}
	for i := len(*all) - 1; i >= 0 && (*all)[i].block == entry.block; i-- {
		if (*all)[i] == entry {
			return
		}
	}
	*all = append(*all, entry)
}

// indexStatuses follows the changes to the rows.
func indexStatuses(ctx context.Context, tx writeTx, to Copy, changes orders.Changes) error {
	var entered, left statusEntries
	for _, r := range changes.Rows {
		entered.add(r.Status, r.Key)
	}
	for _, u := range changes.Updates {
		if u.Status != 0 {
			entered.add(u.Status, u.Key)
		}
		if u.Was != u.Status {
			left.add(u.Was, u.Key)
		}
	}
	values := func(args []any, e statusEntry) []any { return append(args, e.block, int64(e.status)) }
	add := bulk{head: `INSERT OR IGNORE INTO ` + to.of("order_statuses") + ` (` + statusColumns + `)`, columns: statusColumns}
	if err := execBulk(ctx, tx, add, entered, values); err != nil {
		return err
	}
	return execBulk(ctx, tx, dropVacantEntries(to), left, values)
}

// dropVacantEntries deletes those of some entries whose block no longer has their status.
func dropVacantEntries(in Copy) bulk {
	return bulk{
		head: `DELETE FROM ` + in.of("order_statuses") + ` WHERE (status, block) IN (SELECT status, block FROM (`, columns: statusColumns,
		tail: `) AS entry WHERE NOT EXISTS (SELECT 1 FROM ` + in.of("orders") + ` AS o WHERE ` + inBlock + ` AND o.status = entry.status))`,
	}
}

// unindexOrders takes out whole blocks, since a block is of one sale.
func (sqlite) unindexOrders(ctx context.Context, tx *sql.Tx, in Copy, deleted orders.Range) error {
	var statuses []string
	for status := range pb.Reservation_Status_name {
		statuses = append(statuses, strconv.Itoa(int(status)))
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM `+in.of("order_statuses")+` WHERE status IN (`+strings.Join(statuses, ", ")+`) AND block BETWEEN $1 AND $2`,
		int64(deleted.After+1)>>blockBits, int64(deleted.Through)>>blockBits)
	return err
}

// missingStatuses counts the keys that a search for their status would not find, and returns the first few, in order.
func missingStatuses(ctx context.Context, tx *sql.Tx, keys orders.Range, few int) (first []orders.Key, count int, err error) {
	err = eachRow(ctx, tx, `SELECT key FROM orders AS o WHERE key > $1 AND key <= $2
		AND NOT EXISTS (SELECT 1 FROM order_statuses WHERE status = o.status AND block = key >> $3) ORDER BY key`,
		[]any{int64(keys.After), int64(keys.Through), blockBits}, func(rows *sql.Rows) error {
			if count++; count > few {
				return nil
			}
			first = append(first, 0)
			return rows.Scan((*int64)(&first[count-1]))
		})
	return first, count, err
}
