package tables

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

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
		return eachRow(ctx, tx, `SELECT `+stockColumns+` FROM `+from.of(db.names.stock)+` `+clause, args, func(rows *sql.Rows) error {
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
	var terms, segmentsText []byte
	var segments []segmentJSON
	err := rows.Scan(&s.Sale.Id, &row.Number, &s.Total, &s.Held, &s.Sold, &s.Sale.CreatedAtUs, &terms, &segmentsText)
	if err == nil {
		err = errors.Join(protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(terms, s.Sale.Terms), json.Unmarshal(segmentsText, &segments))
	}
	if err != nil {
		return row, fmt.Errorf("%w: the stock of %s cannot be read: %w", ErrDamaged, s.Sale.Id, err)
	}
	for _, segment := range segments {
		s.Segments = append(s.Segments, &pb.SegmentStock{Free: segment.Free, Held: segment.Held, Sold: segment.Sold})
	}
	return row, nil
}

// CommitStock writes rows and advances the checkpoint, or fails with ErrMoved.
func (db *DB) CommitStock(ctx context.Context, a Advance, rows []stock.Row) error {
	encoded := make([][]any, len(rows))
	for i, row := range rows {
		s := row.Stock
		segments := make([]segmentJSON, len(s.GetSegments()))
		for n, segment := range s.GetSegments() {
			segments[n] = segmentJSON{segment.GetFree(), segment.GetHeld(), segment.GetSold()}
		}
		terms, termsErr := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(s.GetSale().GetTerms())
		segmentsText, segmentsErr := json.Marshal(segments)
		if err := errors.Join(termsErr, segmentsErr); err != nil {
			return fmt.Errorf("encode sale %s: %w", s.GetSale().GetId(), err)
		}
		encoded[i] = []any{
			s.GetSale().GetId(), row.Number, s.GetTotal(), s.GetHeld(), s.GetSold(), s.GetSale().GetCreatedAtUs(),
			string(terms), string(segmentsText),
		}
	}
	return db.commit(ctx, a, func(ctx context.Context, tx writeTx) error {
		return insertAll(ctx, tx.Tx, `INSERT INTO `+a.From.Copy.of(db.names.stock)+` (`+stockColumns+`)`,
			`ON CONFLICT (sale_id) DO UPDATE SET total = excluded.total, held = excluded.held, sold = excluded.sold,
				terms = excluded.terms, segments = excluded.segments`,
			encoded, func(args []any, row *[]any) []any { return append(args, *row...) })
	})
}
