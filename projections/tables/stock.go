package tables

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"flashsale/events"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

const stockColumns = `sale_id, number, total, held, sold, created_at_us, terms, segments, items, line, revenue, goods, charges_to_return, last_page`

type segmentJSON struct {
	Free int64 `json:"free"`
	Held int64 `json:"held"`
	Sold int64 `json:"sold"`
}

// itemJSON repeats the id, since SQL cannot look into terms that have a NUL anywhere.
type itemJSON struct {
	ID      string `json:"id"`
	Total   int64  `json:"total"`
	Held    int64  `json:"held"`
	Sold    int64  `json:"sold"`
	Waiting int64  `json:"waiting,omitempty"`
}

// scanStock reads a sale's own row, which has the first page of its items.
func scanStock(rows *sql.Rows) (row stock.Row, lastPage int64, err error) {
	s := &pb.Stock{Sale: &pb.Sale{Terms: &pb.Terms{}}}
	row.Stock = s
	var terms, segmentsJSON, items, list []byte
	var segments []segmentJSON
	err = rows.Scan(&s.Sale.Id, &row.Number, &s.Total, &s.Held, &s.Sold, &s.Sale.CreatedAtUs, &terms, &segmentsJSON, &items, &list,
		zeroIfNull(&s.Revenue), zeroIfNull(&s.Goods), zeroIfNull(&s.ChargesToReturn), zeroIfNull(&lastPage))
	if err == nil {
		err = errors.Join(scanTerms(terms, &row), json.Unmarshal(segmentsJSON, &segments))
	}
	if err == nil {
		err = errors.Join(scanItems(items, s.GetSale().GetTerms().GetItems(), s), scanWaitingList(list, &row), checkSum(s.GetRevenue()), checkSum(s.GetGoods()))
	}
	if err != nil {
		return row, 0, fmt.Errorf("%w: the stock of %s cannot be read: %w", ErrDamaged, s.Sale.Id, err)
	}
	for _, segment := range segments {
		s.Segments = append(s.Segments, &pb.SegmentStock{Free: segment.Free, Held: segment.Held, Sold: segment.Sold})
	}
	return row, lastPage, nil
}

func checkSum(digits string) error {
	if strings.Trim(strings.TrimPrefix(digits, "-"), "0123456789") != "" {
		return fmt.Errorf("the sum %q is not a whole number", digits)
	}
	return nil
}

// scanItems adds counts to a stock. It fails unless they are those of the listed items, in their order.
func scanItems(text []byte, listed []*pb.Item, s *pb.Stock) error {
	var items []itemJSON
	if text != nil {
		if err := json.Unmarshal(text, &items); err != nil {
			return err
		}
	}
	if !slices.EqualFunc(items, listed, func(a itemJSON, b *pb.Item) bool { return a.ID == asText(b.GetId()) }) {
		return errors.New("its items are not those of its terms")
	}
	for _, item := range items {
		s.Items = append(s.Items, &pb.ItemStock{Total: item.Total, Held: item.Held, Sold: item.Sold, Waiting: item.Waiting})
	}
	return nil
}

// CommitStock writes rows and advances the checkpoint, or fails with ErrMoved.
func (db *DB) CommitStock(ctx context.Context, a Advance, rows []stock.Row) error {
	table, pages := a.From.Copy.of(db.names.stock), db.table(a.From.Copy, "stock_pages")
	return db.commit(ctx, a, func(ctx context.Context, tx writeTx) error {
		var whole, recounted []stock.Row
		var served int64
		for _, row := range rows {
			if err := writePages(ctx, tx.Tx, pages, row); err != nil {
				return err
			}
			switch served += row.NewlyServed; {
			case row.Purged:
				if err := db.purgeStock(ctx, tx.Tx, a.From.Copy, row); err != nil {
					return err
				}
			case row.SameTerms:
				recounted = append(recounted, row)
			default:
				whole = append(whole, row)
			}
		}
		if len(recounted) > 0 {
			updated, err := db.dialect.updateStockCounts(ctx, tx.Tx, table, recounted)
			if err != nil {
				return err
			}
			if updated < int64(len(recounted)) { // Someone has deleted a row.
				whole = append(whole, recounted...)
			}
		}
		if err := upsertStock(ctx, tx.Tx, table, whole); err != nil || served == 0 {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO `+db.table(a.From.Copy, "stock_totals")+` AS t VALUES ('served', $1)
			ON CONFLICT (name) DO UPDATE SET total = t.total + excluded.total`, served)
		return err
	})
}

func (db *DB) purgeStock(ctx context.Context, tx *sql.Tx, in Copy, row stock.Row) error {
	id := row.Stock.GetSale().GetId()
	for _, table := range []string{in.of(db.names.stock), db.table(in, "stock_pages")} {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE sale_id = $1`, id); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO `+db.table(in, "stock_purges")+` VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, row.Number)
	return err
}

func upsertStock(ctx context.Context, tx *sql.Tx, table string, rows []stock.Row) error {
	encoded := make([][]any, len(rows))
	for i, row := range rows {
		s := row.Stock
		terms, err := termsText(row)
		if err != nil {
			return fmt.Errorf("encode sale %s: %w", s.GetSale().GetId(), err)
		}
		encoded[i] = append(countsOf(row).arguments(), row.Number, s.GetSale().GetCreatedAtUs(), string(terms), nullIfZero(int64(lastPage(s.GetSale().GetTerms()))))
	}
	return insertAll(ctx, tx, `INSERT INTO `+table+` (sale_id, `+countColumns+`, number, created_at_us, terms, last_page)`,
		`ON CONFLICT (sale_id) DO UPDATE SET terms = excluded.terms, last_page = excluded.last_page, `+setCountsFrom("excluded"),
		encoded, func(args []any, row *[]any) []any { return append(args, *row...) })
}

// segmentsText is a list of segmentJSON. It is written without reflection, since every change pays for it.
func segmentsText(s *pb.Stock) string {
	const usualBytes = 48
	text := append(make([]byte, 0, usualBytes*len(s.GetSegments())), '[')
	for n, segment := range s.GetSegments() {
		if n > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(append(text, `{"free":`...), segment.GetFree(), 10)
		text = strconv.AppendInt(append(text, `,"held":`...), segment.GetHeld(), 10)
		text = append(strconv.AppendInt(append(text, `,"sold":`...), segment.GetSold(), 10), '}')
	}
	return string(append(text, ']'))
}

// itemsText has the counts of one page. It is empty for a sale without items.
func itemsText(s *pb.Stock, page int) string {
	if len(s.GetItems()) == 0 {
		return ""
	}
	listed := onPage(s.GetSale().GetTerms().GetItems(), page)
	items := make([]itemJSON, len(listed))
	for n, item := range onPage(s.GetItems(), page) {
		id := asText(listed[n].GetId())
		items[n] = itemJSON{id, item.GetTotal(), item.GetHeld(), item.GetSold(), item.GetWaiting()}
	}
	text, _ := json.Marshal(items) // Strings and integers always encode.
	return string(text)
}

// waitingListJSON is the column named line. It repeats the seed and its time, since SQL cannot look into terms that have a NUL anywhere.
type waitingListJSON struct {
	Waiting     int64            `json:"waiting"`
	Served      int64            `json:"served"`
	DrawEntries int64            `json:"draw_entries"`
	DrawRuns    map[int][]uint32 `json:"draw_runs,omitempty"`
	Seed        string           `json:"seed,omitempty"`
	DrawnAt     string           `json:"drawn_at,omitempty"`
}

// waitingListText is empty for a sale that has never had a waiting list.
func waitingListText(row stock.Row) string {
	if row.WaitingList == nil {
		return ""
	}
	s, terms := row.Stock, row.Stock.GetSale().GetTerms()
	list := waitingListJSON{
		Waiting: s.GetWaiting(), Served: row.WaitingList.Served, DrawEntries: s.GetDrawEntries(), DrawRuns: row.WaitingList.DrawRuns,
		Seed: hex.EncodeToString(terms.GetSeed()),
	}
	if terms.GetDrawnAt() != nil {
		list.DrawnAt = events.FormatTime(terms.GetDrawnAt().AsTime())
	}
	text, _ := json.Marshal(list) // Strings and integers always encode.
	return string(text)
}

func scanWaitingList(text []byte, row *stock.Row) error {
	if text == nil {
		if row.Stock.GetSale().GetTerms().GetHasLine() {
			return errors.New("it lacks the waiting list that its terms have")
		}
		return nil
	}
	var list waitingListJSON
	err := json.Unmarshal(text, &list)
	row.Stock.Waiting, row.Stock.DrawEntries = list.Waiting, list.DrawEntries
	row.WaitingList = &stock.WaitingList{Served: list.Served, DrawRuns: list.DrawRuns}
	return err
}
