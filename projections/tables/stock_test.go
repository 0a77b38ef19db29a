package tables

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

func TestSalesAreFoundByUseEndAndNumberThroughIndexes(t *testing.T) {
	onBoth(t, func(t *testing.T, db *DB) {
		swapBoth(t, db)
		explain, terms := `EXPLAIN QUERY PLAN `, db.migrations.terms
		if db.migrations == postgresMigrations {
			explain = `EXPLAIN `
		}
		for clause, index := range map[string]string{
			terms.inUseUntil() + ` >= '2030'`:                                        "by_use",
			terms.endSecond + ` <= '2030' ORDER BY ` + terms.endSecond + `, sale_id`: "by_end",
			`number < 7 ORDER BY number DESC`:                                        "by_number",
		} {
			var plan strings.Builder
			require.NoError(t, db.read(t.Context(), Stock, func(tx *sql.Tx) error {
				if _, err := tx.ExecContext(t.Context(), db.migrations.useIndexes); err != nil {
					return err
				}
				return eachRow(t.Context(), tx, explain+`SELECT * FROM `+db.names.stock+` WHERE `+clause, nil, func(rows *sql.Rows) error {
					var step string
					columns, _ := rows.Columns()
					err := rows.Scan(slices.Repeat([]any{&step}, len(columns))...)
					plan.WriteString(step)
					return err
				})
			}))
			require.Contains(t, plan.String(), index)
		}
	})
}

func TestAChangeOfCountsWritesNoTermsUnlessTheRowHasGone(t *testing.T) {
	// Every count is a multiple of step. At 0 the optional columns are NULL.
	rowAt := func(id, name string, step int64) stock.Row {
		terms := &pb.Terms{Name: name, HasLine: true, Items: []*pb.Item{{Id: "small"}}}
		return stock.Row{Number: int64(len(id)), WaitingList: &stock.WaitingList{}, SameTerms: name == "unwritten", Stock: &pb.Stock{
			Sale: &pb.Sale{Id: id, Terms: terms}, Total: 9 * step, Held: 2 * step, Sold: 3 * step, Waiting: 4 * step, ChargesToReturn: 5 * step,
			Segments: []*pb.SegmentStock{{Free: -step, Held: 2 * step}, {Sold: 3 * step}}, Items: []*pb.ItemStock{{Total: 9 * step}},
			Revenue: strings.Repeat("9", int(30*step)), Goods: strings.Repeat("8", int(step)),
		}}
	}
	onBoth(t, func(t *testing.T, db *DB) {
		swapBoth(t, db)
		commit := func(name string, step int64, wantName string) {
			at, _ := checkpointsOf(t, db).Of(Stock, Live)
			advance := Advance{From: at, Through: events.Position{Major: at.Position.Major + 1}}
			require.NoError(t, db.CommitStock(t.Context(), advance, []stock.Row{rowAt("a", name, step), rowAt("bb", name, step)}))
			for _, id := range []string{"a", "bb"} {
				_, got, err := db.FindStock(t.Context(), id)
				require.NoError(t, err)
				require.True(t, proto.Equal(rowAt(id, wantName, step).Stock, got), "step %d: %v", step, got)
			}
		}
		commit("first", 1, "first")
		commit("unwritten", 2, "first")
		commit("unwritten", 0, "first")
		commit("second", 1, "second")
		exec(t, db.writers, `DELETE FROM `+db.names.stock+` WHERE sale_id = 'a'`)
		commit("unwritten", 2, "unwritten")
	})
}
