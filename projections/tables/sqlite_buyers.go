package tables

import (
	"context"
	"database/sql"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"flashsale/projections/orders"
)

// The index of buyers. In a B-tree of user ids every new row dirties a page of its own once the tree is large, so
// the rate would fall as the table grows. This index is a series of small hash tables, called runs, and only the
// last is written. A bucket of a run is one row: entries of a user id's hash and an order's key. A search reads one
// bucket of every run. All of this is a stored format.
const (
	bucketsPerRun = 512
	entriesPerRun = 1 << 17
	entryBytes    = 4 + 8
	// countSlot has the number of entries, in place of a bucket.
	countSlot = -1
)

func buyerHash[T string | []byte](userID T) uint32 { return crc32.ChecksumIEEE([]byte(userID)) }

func countEntries(ctx context.Context, tx *sql.Tx, table string) (count int64, err error) {
	err = tx.QueryRowContext(ctx, `SELECT coalesce((SELECT CAST(entries AS INTEGER) FROM `+table+` WHERE slot = ?), 0)`, countSlot).Scan(&count)
	return count, err
}

func indexBuyers(ctx context.Context, tx writeTx, table string, rows []orders.Row) error {
	if len(rows) == 0 {
		return nil
	}
	count, err := countEntries(ctx, tx.Tx, table)
	if err != nil {
		return err
	}
	add := bulk{
		head: `INSERT INTO ` + table, columns: "slot, entries",
		tail: `WHERE true ON CONFLICT DO UPDATE SET entries = CAST(entries || excluded.entries AS BLOB)`,
	}
	for len(rows) > 0 {
		run, room := count/entriesPerRun, min(len(rows), int(entriesPerRun-count%entriesPerRun))
		err := execBulk(ctx, tx, add, bucketsOf(rows[:room]), func(args []any, b bucket) []any {
			return append(args, run*bucketsPerRun+b.number, b.entries)
		})
		if err != nil {
			return err
		}
		count, rows = count+int64(room), rows[room:]
	}
	_, err = tx.ExecContext(ctx, `REPLACE INTO `+table+` VALUES (?, CAST(? AS BLOB))`, countSlot, count)
	return err
}

type bucket struct {
	number  int64
	entries []byte
}

// bucketsOf leaves out the empty ones.
func bucketsOf(rows []orders.Row) (buckets []bucket) {
	var entries [bucketsPerRun][]byte
	// Few buckets get a quarter more than their share.
	expected := (len(rows)*5/4/bucketsPerRun + 1) * entryBytes
	var userID []byte
	for i := range rows {
		userID = append(userID[:0], rows[i].UserID...)
		hash := buyerHash(userID)
		of := &entries[hash%bucketsPerRun]
		if *of == nil {
			*of = make([]byte, 0, expected)
		}
		*of = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(*of, hash), uint64(rows[i].Key))
	}
	for number, some := range entries {
		if some != nil {
			buckets = append(buckets, bucket{int64(number), some})
		}
	}
	return buckets
}

// unindexBuyers takes the entries of some sales, by number, out of the next few buckets from a slot on.
func unindexBuyers(ctx context.Context, tx *sql.Tx, table string, numbers map[int64]bool, from int64) (next int64, done bool, err error) {
	const bucketsPerStep = 128
	read, left := 0, map[int64][]byte{}
	err = eachRow(ctx, tx, `SELECT slot, entries FROM `+table+` WHERE slot >= $1 ORDER BY slot LIMIT $2`, []any{from, bucketsPerStep},
		func(rows *sql.Rows) error {
			var slot int64
			var entries, kept []byte
			err := rows.Scan(&slot, &entries)
			for entry := range slices.Chunk(entries, entryBytes) {
				if len(entry) < entryBytes || !numbers[orders.Key(binary.BigEndian.Uint64(entry[4:])).SaleNumber()] {
					kept = append(kept, entry...)
				}
			}
			if read, next = read+1, slot+1; len(kept) < len(entries) {
				left[slot] = kept
			}
			return err
		})
	for slot, entries := range left {
		switch {
		case err != nil:
		case len(entries) == 0:
			_, err = tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE slot = $1`, slot)
		default:
			_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET entries = $1 WHERE slot = $2`, entries, slot)
		}
	}
	return next, read < bucketsPerStep, err
}

// keysOfBuyer returns, in order, the keys of a buyer's rows, and of any other buyer's with the same hash.
func keysOfBuyer(ctx context.Context, tx *sql.Tx, userID string, within orders.Range) (keys []orders.Key, err error) {
	hash := buyerHash(userID)
	err = eachEntry(ctx, tx, hash%bucketsPerRun, func(e buyerEntry) {
		if e.hash == hash && within.Contains(e.key) {
			keys = append(keys, e.key)
		}
	})
	slices.Sort(keys)
	return keys, err
}

// eachEntry visits one bucket of every run.
func eachEntry(ctx context.Context, tx *sql.Tx, bucket uint32, visit func(buyerEntry)) error {
	return eachRow(ctx, tx, `WITH RECURSIVE slots (slot) AS (
			SELECT $1 UNION ALL SELECT slot + $2 FROM slots WHERE slot + $2 <= (SELECT max(slot) FROM order_buyers))
		SELECT entries FROM slots CROSS JOIN order_buyers USING (slot)`,
		[]any{bucket, bucketsPerRun}, func(rows *sql.Rows) error {
			var entries sql.RawBytes
			err := rows.Scan(&entries)
			for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
				visit(buyerEntry{orders.Key(binary.BigEndian.Uint64(entries[4:])), binary.BigEndian.Uint32(entries)})
			}
			return err
		})
}

type buyerEntry struct {
	key  orders.Key
	hash uint32
}
