package tables

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

const stockColumns = `sale_id, number, total, held, sold, created_at_us, terms, segments`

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

// LoadStock returns all of a copy of the stock view. With ErrDamaged it still returns the checkpoint.
func (db *DB) LoadStock(ctx context.Context, from Copy) (Checkpoint, []stock.Row, error) {
	at, rows, err := db.selectStock(ctx, from, `ORDER BY number`)
	if n := len(rows); err == nil && n > 0 && rows[n-1].Number != int64(n) {
		return at, nil, fmt.Errorf("%w: the stock view has %d of %d sales", ErrDamaged, n, rows[n-1].Number)
	}
	return at, rows, err
}

// FindStock returns a sale's live row, or nil, and the checkpoint at which that is exact.
func (db *DB) FindStock(ctx context.Context, saleID string) (Checkpoint, *pb.Stock, error) {
	at, rows, err := db.selectStock(ctx, Live, `WHERE sale_id = $1`, saleID)
	if err != nil || len(rows) == 0 {
		return at, nil, err
	}
	return at, rows[0].Stock, nil
}

func (db *DB) selectStock(ctx context.Context, from Copy, clause string, args ...any) (at Checkpoint, found []stock.Row, err error) {
	err = db.read(ctx, Stock, func(tx *sql.Tx) error {
		if at, err = db.checkpoint(ctx, tx, Stock, from); err != nil {
			return err
		}
		later := `NULL, NULL`
		switch version, err := db.migrations.version(ctx, tx); {
		case err != nil:
			return err
		case version >= lineVersion:
			later = `items, line`
		case version >= itemsVersion:
			later = `items, NULL`
		}
		return eachRow(ctx, tx, `SELECT `+stockColumns+`, `+later+` FROM `+from.of(db.names.stock)+` `+clause, args, func(rows *sql.Rows) error {
			row, err := scanStock(rows)
			found = append(found, row)
			return err
		})
	})
	return at, found, err
}

func scanStock(rows *sql.Rows) (stock.Row, error) {
	s := &pb.Stock{Sale: &pb.Sale{Terms: &pb.Terms{}}}
	row := stock.Row{Stock: s}
	var terms, segmentsJSON, items, line []byte
	var segments []segmentJSON
	err := rows.Scan(&s.Sale.Id, &row.Number, &s.Total, &s.Held, &s.Sold, &s.Sale.CreatedAtUs, &terms, &segmentsJSON, &items, &line)
	if err == nil {
		err = errors.Join(protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(terms, s.Sale.Terms), json.Unmarshal(segmentsJSON, &segments))
	}
	if err == nil {
		err = errors.Join(scanItems(items, s), scanLine(line, &row))
	}
	if err != nil {
		return row, fmt.Errorf("%w: the stock of %s cannot be read: %w", ErrDamaged, s.Sale.Id, err)
	}
	for _, segment := range segments {
		s.Segments = append(s.Segments, &pb.SegmentStock{Free: segment.Free, Held: segment.Held, Sold: segment.Sold})
	}
	return row, nil
}

// scanItems fails unless they are the terms' items, in their order.
func scanItems(text []byte, s *pb.Stock) error {
	var items []itemJSON
	if text != nil {
		if err := json.Unmarshal(text, &items); err != nil {
			return err
		}
	}
	if !slices.EqualFunc(items, s.GetSale().GetTerms().GetItems(), func(a itemJSON, b *pb.Item) bool { return a.ID == asText(b.GetId()) }) {
		return errors.New("its items are not those of its terms")
	}
	for _, item := range items {
		s.Items = append(s.Items, &pb.ItemStock{Total: item.Total, Held: item.Held, Sold: item.Sold, Waiting: item.Waiting})
	}
	return nil
}

// CommitStock writes rows and advances the checkpoint, or fails with ErrMoved.
func (db *DB) CommitStock(ctx context.Context, a Advance, rows []stock.Row) error {
	table := a.From.Copy.of(db.names.stock)
	return db.commit(ctx, a, func(ctx context.Context, tx writeTx) error {
		var whole []stock.Row
		for _, row := range rows {
			// Terms with items can be far longer than the counts.
			if row.SameTerms && len(row.Stock.GetItems()) > 0 {
				switch err := updateCounts(ctx, tx.Tx, table, row); {
				case err == nil:
					continue
				case !errors.Is(err, ErrMoved):
					return err
				}
			}
			whole = append(whole, row)
		}
		return upsertStock(ctx, tx.Tx, table, whole)
	})
}

// updateCounts fails with ErrMoved if the row is gone.
func updateCounts(ctx context.Context, tx *sql.Tx, table string, row stock.Row) error {
	s := row.Stock
	return changeOne(tx.ExecContext(ctx, `UPDATE `+table+` SET total = $1, held = $2, sold = $3, segments = $4, items = $5, line = $6
		WHERE sale_id = $7`,
		s.GetTotal(), s.GetHeld(), s.GetSold(), segmentsText(s), itemsText(s), orNull(lineText(row)), s.GetSale().GetId()))
}

func upsertStock(ctx context.Context, tx *sql.Tx, table string, rows []stock.Row) error {
	columns, changes := stockColumns, `total = excluded.total, held = excluded.held, sold = excluded.sold,
		terms = excluded.terms, segments = excluded.segments`
	ofFormat2 := slices.ContainsFunc(rows, func(row stock.Row) bool { return len(row.Stock.GetItems()) > 0 || row.Line != nil })
	if ofFormat2 {
		columns, changes = columns+`, items, line`, changes+`, items = excluded.items, line = excluded.line`
	}
	encoded := make([][]any, len(rows))
	for i, row := range rows {
		s := row.Stock
		terms, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(s.GetSale().GetTerms())
		if err != nil {
			return fmt.Errorf("encode sale %s: %w", s.GetSale().GetId(), err)
		}
		encoded[i] = []any{
			s.GetSale().GetId(), row.Number, s.GetTotal(), s.GetHeld(), s.GetSold(), s.GetSale().GetCreatedAtUs(),
			string(terms), segmentsText(s),
		}
		if ofFormat2 {
			encoded[i] = append(encoded[i], orNull(itemsText(s)), orNull(lineText(row)))
		}
	}
	return insertAll(ctx, tx, `INSERT INTO `+table+` (`+columns+`)`, `ON CONFLICT (sale_id) DO UPDATE SET `+changes,
		encoded, func(args []any, row *[]any) []any { return append(args, *row...) })
}

func segmentsText(s *pb.Stock) string {
	segments := make([]segmentJSON, len(s.GetSegments()))
	for n, segment := range s.GetSegments() {
		segments[n] = segmentJSON{segment.GetFree(), segment.GetHeld(), segment.GetSold()}
	}
	text, _ := json.Marshal(segments) // Integers always encode.
	return string(text)
}

// itemsText is empty for a sale without items.
func itemsText(s *pb.Stock) string {
	if len(s.GetItems()) == 0 {
		return ""
	}
	items := make([]itemJSON, len(s.GetItems()))
	for n, item := range s.GetItems() {
		id := asText(s.GetSale().GetTerms().GetItems()[n].GetId())
		items[n] = itemJSON{id, item.GetTotal(), item.GetHeld(), item.GetSold(), item.GetWaiting()}
	}
	text, _ := json.Marshal(items) // Strings and integers always encode.
	return string(text)
}
