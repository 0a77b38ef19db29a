package tables

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/pgrig"
)

var quiet = slog.New(slog.DiscardHandler)

// fill writes rows of one sale, whose buyers come round every thousand rows.
func fill(t *testing.T, db *DB, count int) {
	_, err := db.Claim(t.Context())
	require.NoError(t, err)
	require.NoError(t, db.AdoptEmpty(t.Context(), Orders))
	at, _, err := db.ResumeOrders(t.Context(), Live)
	require.NoError(t, err)
	batch := &orders.Batch{NewSales: []orders.Sale{{Number: 1, ID: "a"}}, SaleIDs: map[int64]string{1: "a"}}
	for i := range count {
		batch.Rows = append(batch.Rows, orders.Row{
			Key: orders.RangeOf(1).After + 1 + orders.Key(i), UserID: fmt.Sprint("buyer", i%1000), Status: pb.Reservation_held,
			Reference: fmt.Sprint("r", i%500),
		})
	}
	require.NoError(t, db.CommitOrders(t.Context(), Advance{From: at, Through: events.Position{Major: 1}}, batch))
}

func TestTheIndexOfBuyersSpansRunsAndCollisions(t *testing.T) {
	db, err := OpenSQLite(t.Context(), t.TempDir(), quiet)
	require.NoError(t, err)
	defer db.Close()
	fill(t, db, 1000)
	// Skip to just before the end of a later run.
	_, err = db.writers.ExecContext(t.Context(), `UPDATE order_buyers SET entries = CAST(? AS BLOB) WHERE slot = ?`, 3*entriesPerRun-100, countSlot)
	require.NoError(t, err)
	const one, other = "plumless", "buckeroo"
	require.Equal(t, buyerHash(one), buyerHash(other))
	require.Equal(t, uint32(0x4ddb0c25), buyerHash(one), "the hash is a stored format")
	batch := &orders.Batch{}
	for i := range 6000 {
		batch.Rows = append(batch.Rows, orders.Row{Key: orders.RangeOf(1).After + 5000 + orders.Key(i), UserID: []string{one, other, "buyer7"}[i%3]})
	}
	at, _, err := db.ResumeOrders(t.Context(), Live)
	require.NoError(t, err)
	require.NoError(t, db.CommitOrders(t.Context(), Advance{From: at, Through: events.Position{Major: 2}}, batch))

	for _, c := range []struct {
		user        string
		limit, want int
	}{{one, 0, 2000}, {other, 1001, 1001}, {"buyer7", 0, 2001}, {"buyer8", 5, 1}, {"nobody", 5, 0}} {
		var keys []orders.Key
		_, err := db.SearchOrders(t.Context(), OrderSearch{Query: &pb.OrderQuery{UserId: c.user}, Limit: c.limit}, func(key orders.Key, r *pb.Reservation) {
			require.Equal(t, c.user, r.GetUserId())
			keys = append(keys, key)
		})
		require.NoError(t, err)
		require.Len(t, keys, c.want)
		require.IsIncreasing(t, keys)
	}
}

func TestSQLiteSearchesAndNeverScansOrSortsTheOrders(t *testing.T) {
	db, err := OpenSQLite(t.Context(), t.TempDir(), quiet)
	require.NoError(t, err)
	defer db.Close()
	swapBoth(t, db)
	const held = pb.Reservation_held
	for _, descending := range []bool{false, true} {
		sqliteQuery := func(s selection) string {
			s.descending = descending
			return sqliteQuery(s)
		}
		for query, want := range map[string]string{
			sqliteQuery(selection{}):                                              "SEARCH orders USING INTEGER PRIMARY KEY (rowid>? AND rowid<?)",
			sqliteQuery(selection{status: held}):                                  "(status=? AND block>? AND block<?)\nSEARCH orders USING INTEGER PRIMARY KEY (rowid>? AND rowid<?)",
			sqliteQuery(selection{status: held, reference: "r"}):                  "(reference=? AND rowid>? AND rowid<?)",
			sqliteQuery(selection{status: held, reference: "r", byPayment: true}): "(payment_reference=? AND rowid>? AND rowid<?)",
			sqliteQuery(selection{status: held, reference: "r", userID: "u"}):     "SEARCH orders USING INTEGER PRIMARY KEY (rowid=?)",
		} {
			plan := sqlitePlan(t, db, query, []any{1, 2, 3, 4, 5, 6})
			require.Contains(t, plan, want)
			require.NotContains(t, plan, "TEMP B-TREE")
		}
	}
}

func sqlitePlan(t *testing.T, db *DB, query string, args []any) (plan string) {
	require.NoError(t, eachRow(t.Context(), db.readers, `EXPLAIN QUERY PLAN `+query, args, func(rows *sql.Rows) error {
		var id, parent, unused int
		var step string
		err := rows.Scan(&id, &parent, &unused, &step)
		plan += step + "\n"
		return err
	}))
	return plan
}

// requireFewRows runs a query for a page of 101 on Postgres, after some settings.
func requireFewRows(t *testing.T, db *DB, query string, args []any, settings string) {
	var text []byte
	require.NoError(t, db.read(t.Context(), Orders, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(t.Context(), settings); err != nil {
			return err
		}
		return tx.QueryRowContext(t.Context(), `EXPLAIN (ANALYZE, FORMAT JSON) `+query, args...).Scan(&text)
	}))
	var plans []struct{ Plan planNode }
	require.NoError(t, json.Unmarshal(text, &plans))
	require.LessOrEqual(t, plans[0].Plan.mostRows(), 200.0, "%s with %v: %s", query, args, text)
}

type planNode struct {
	Rows     float64    `json:"Actual Rows"`
	Filtered float64    `json:"Rows Removed by Filter"`
	Plans    []planNode `json:"Plans"`
}

func (n planNode) mostRows() float64 {
	most := n.Rows + n.Filtered
	for _, child := range n.Plans {
		most = max(most, child.mostRows())
	}
	return most
}

func TestPostgresReadsLittleMoreThanAPageEvenWithStaleStatistics(t *testing.T) {
	db, err := OpenPostgres(t.Context(), pgrig.Database(t), quiet)
	require.NoError(t, err)
	defer db.Close()
	fill(t, db, 20_000)
	_, err = db.writers.ExecContext(t.Context(), `ALTER TABLE flashsale_views.order_rows SET (autovacuum_enabled = off)`)
	require.NoError(t, err)
	for _, change := range []string{`SELECT 1`, `ANALYZE`, `UPDATE flashsale_views.order_rows SET status = 'confirmed'`} {
		_, err = db.writers.ExecContext(t.Context(), change)
		require.NoError(t, err)
		for _, keys := range []orders.Range{orders.Everything, orders.RangeOf(1), orders.RangeOf(2)} {
			for _, s := range []selection{
				{}, {userID: "buyer7"}, {userID: "nobody"}, {reference: "r7"}, {reference: "none"}, {userID: "buyer7", reference: "r7"},
				{reference: "r7", byPayment: true},
			} {
				for _, status := range []pb.Reservation_Status{0, pb.Reservation_held, pb.Reservation_confirmed} {
					s.keys, s.status, s.limit = keys, status, 101
					for _, s.descending = range []bool{false, true} {
						query, args := postgresQuery(s)
						requireFewRows(t, db, query, args, ``)
					}
				}
			}
		}
	}
}
