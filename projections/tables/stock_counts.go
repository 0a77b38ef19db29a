package tables

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"

	"flashsale/projections/stock"
)

// countColumns are those that change while a sale's terms stay the same. Writing only them saves encoding the terms,
// and reading them again for the index of ends.
const countColumns = `total, held, sold, segments, items, line, revenue, goods, charges_to_return`

// stockCounts is a sale's countColumns. What is empty is NULL.
type stockCounts struct {
	SaleID          string   `json:"sale_id"`
	Total           int64    `json:"total"`
	Held            int64    `json:"held"`
	Sold            int64    `json:"sold"`
	Segments        jsonText `json:"segments"`
	Items           jsonText `json:"items,omitempty"`
	Line            jsonText `json:"line,omitempty"`
	Revenue         string   `json:"revenue,omitempty"`
	Goods           string   `json:"goods,omitempty"`
	ChargesToReturn int64    `json:"charges_to_return,omitempty"`
}

// jsonText is JSON that has been encoded already.
type jsonText string

func (t jsonText) MarshalJSON() ([]byte, error) { return []byte(t), nil }

func countsOf(row stock.Row) stockCounts {
	s := row.Stock
	return stockCounts{
		SaleID: s.GetSale().GetId(), Total: s.GetTotal(), Held: s.GetHeld(), Sold: s.GetSold(),
		Segments: jsonText(segmentsText(s)), Items: jsonText(itemsText(s, 0)), Line: jsonText(waitingListText(row)),
		Revenue: s.GetRevenue(), Goods: s.GetGoods(), ChargesToReturn: s.GetChargesToReturn(),
	}
}

// arguments are the sale's id, and then countColumns.
func (c stockCounts) arguments() []any {
	return []any{
		c.SaleID, c.Total, c.Held, c.Sold, string(c.Segments), orNull(string(c.Items)), orNull(string(c.Line)),
		orNull(c.Revenue), orNull(c.Goods), nullIfZero(c.ChargesToReturn),
	}
}

// setCountsFrom assigns each of countColumns from another row.
func setCountsFrom(source string) string {
	columns := strings.Split(countColumns, ", ")
	for i, column := range columns {
		columns[i] = column + ` = ` + source + `.` + column
	}
	return strings.Join(columns, ", ")
}

// updateStockCounts runs one small statement for each row. SQLite parses a long one more slowly than it runs those.
func (sqlite) updateStockCounts(ctx context.Context, tx *sql.Tx, table string, rows []stock.Row) (updated int64, err error) {
	update, err := tx.PrepareContext(ctx, `UPDATE `+table+` SET (`+countColumns+`) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) WHERE sale_id = ?1`)
	if err != nil {
		return 0, err
	}
	defer update.Close()
	// The driver starts a goroutine for each call that can be cancelled. The transaction still ends with the caller's context.
	ctx = context.WithoutCancel(ctx)
	for _, row := range rows {
		found, err := rowsAffected(update.ExecContext(ctx, countsOf(row).arguments()...))
		if err != nil {
			return 0, err
		}
		updated += found
	}
	return updated, nil
}

// updateStockCounts takes one round trip for all rows.
func (*postgres) updateStockCounts(ctx context.Context, tx *sql.Tx, table string, rows []stock.Row) (int64, error) {
	counts := make([]stockCounts, len(rows))
	for i, row := range rows {
		counts[i] = countsOf(row)
	}
	text, err := json.Marshal(counts)
	if err != nil {
		return 0, err
	}
	return rowsAffected(tx.ExecContext(ctx, `UPDATE `+table+` AS stored SET `+setCountsFrom("changed")+`
		FROM json_populate_recordset(NULL::`+table+`, $1) AS changed WHERE stored.sale_id = changed.sale_id`, string(text)))
}

func rowsAffected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
