package tables

import (
	"cmp"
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

func buyerHash(userID string) uint32 { return crc32.ChecksumIEEE([]byte(userID)) }

func countEntries(ctx context.Context, tx *sql.Tx, table string) (count int64, err error) {
	err = tx.QueryRowContext(ctx, `SELECT coalesce((SELECT CAST(entries AS INTEGER) FROM `+table+` WHERE slot = ?), 0)`, countSlot).Scan(&count)
	return count, err
}

func indexBuyers(ctx context.Context, tx *sql.Tx, table string, rows []orders.Row) error {
	if len(rows) == 0 {
		return nil
	}
	count, err := countEntries(ctx, tx, table)
	if err != nil {
		return err
	}
	add, err := tx.PrepareContext(ctx, `INSERT INTO `+table+` VALUES (?, ?)
		ON CONFLICT DO UPDATE SET entries = CAST(entries || excluded.entries AS BLOB)`)
	if err != nil {
		return err
	}
	for len(rows) > 0 {
		run, room := count/entriesPerRun, min(len(rows), int(entriesPerRun-count%entriesPerRun))
		var buckets [bucketsPerRun][]byte
		for i := range room {
			hash := buyerHash(rows[i].UserID)
			bucket := &buckets[hash%bucketsPerRun]
			*bucket = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(*bucket, hash), uint64(rows[i].Key))
		}
		for bucket, entries := range buckets {
			if entries == nil {
				continue
			}
			if _, err := add.ExecContext(ctx, run*bucketsPerRun+int64(bucket), entries); err != nil {
				return err
			}
		}
		count, rows = count+int64(room), rows[room:]
	}
	_, err = tx.ExecContext(ctx, `REPLACE INTO `+table+` VALUES (?, CAST(? AS BLOB))`, countSlot, count)
	return err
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

// wantedEntries are those that some rows need, by bucket.
type wantedEntries [bucketsPerRun][]buyerEntry

// add takes rows in the order of their keys.
func (w *wantedEntries) add(userID string, key orders.Key) {
	hash := buyerHash(userID)
	w[hash%bucketsPerRun] = append(w[hash%bucketsPerRun], buyerEntry{key, hash})
}

// missing returns, in order, the keys that a search for their buyer would not find.
func (w *wantedEntries) missing(ctx context.Context, tx *sql.Tx) (keys []orders.Key, err error) {
	for bucket, wanted := range w {
		if len(wanted) == 0 {
			continue
		}
		found := make([]bool, len(wanted))
		err := eachEntry(ctx, tx, uint32(bucket), func(e buyerEntry) {
			if e.key < wanted[0].key || e.key > wanted[len(wanted)-1].key {
				return
			}
			i, _ := slices.BinarySearchFunc(wanted, e.key, func(w buyerEntry, key orders.Key) int { return cmp.Compare(w.key, key) })
			found[i] = found[i] || wanted[i] == e
		})
		if err != nil {
			return nil, err
		}
		for i, e := range wanted {
			if !found[i] {
				keys = append(keys, e.key)
			}
		}
	}
	slices.Sort(keys)
	return keys, nil
}
