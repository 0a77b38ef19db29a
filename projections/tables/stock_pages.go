package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	"flashsale/internal/domain"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// A purchase or a pause must not rewrite a whole catalogue. So a sale's row has only its first page of items, and each
// further page is a row of stock_pages, with those items' terms and counts. A sale with further pages keeps its limits,
// which may name every item, in the row of page 0.

// itemsPerPage is also in sqlviews/stock.sql.
const itemsPerPage = 256

const pageColumns = `sale_id, page, items, terms`

func lastPage(terms *pb.Terms) int { return max(0, len(terms.GetItems())-1) / itemsPerPage }

func onPage[T any](all []T, page int) []T {
	return all[min(len(all), page*itemsPerPage):min(len(all), (page+1)*itemsPerPage)]
}

// termsInRow are those that the sale's own row has.
func termsInRow(terms *pb.Terms) *pb.Terms {
	if lastPage(terms) == 0 {
		return terms
	}
	return domain.WithList(terms, onPage(terms.GetItems(), 0), nil)
}

// writePages writes those that have changed since the sale's row before.
func writePages(ctx context.Context, tx *sql.Tx, table string, row stock.Row) error {
	terms, before := row.Stock.GetSale().GetTerms(), row.TermsBefore
	if lastPage(terms) == 0 {
		return nil
	}
	var err error
	if lastPage(before) == 0 || !domain.SameSlice(terms.GetLimits(), before.GetLimits()) {
		err = putPage(ctx, tx, table, row.Stock, 0)
	}
	recounted := make([]bool, lastPage(terms)+1)
	for item := range row.Recounted.All {
		recounted[item/itemsPerPage] = true
	}
	sameItems := domain.SameSlice(terms.GetItems(), before.GetItems())
	for page := 1; page < len(recounted) && err == nil; page++ {
		if !sameItems && !slices.Equal(onPage(terms.GetItems(), page), onPage(before.GetItems(), page)) {
			err = putPage(ctx, tx, table, row.Stock, page)
		} else if recounted[page] {
			err = recountPage(ctx, tx, table, row.Stock, page)
		}
	}
	return err
}

func putPage(ctx context.Context, tx *sql.Tx, table string, s *pb.Stock, page int) error {
	part, counts := &pb.Terms{Limits: s.GetSale().GetTerms().GetLimits()}, ""
	if page > 0 {
		part, counts = &pb.Terms{Items: onPage(s.GetSale().GetTerms().GetItems(), page)}, itemsText(s, page)
	}
	const namesPerItem = 64
	terms, err := protojson.MarshalOptions{}.MarshalAppend(make([]byte, 0, part.SizeVT()+namesPerItem*len(part.GetItems())), part)
	if err != nil {
		return fmt.Errorf("encode sale %s: %w", s.GetSale().GetId(), err)
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO `+table+` (`+pageColumns+`) VALUES ($1, $2, $3, $4)
		ON CONFLICT (sale_id, page) DO UPDATE SET items = excluded.items, terms = excluded.terms`, s.GetSale().GetId(), page, orNull(counts), string(terms))
	return err
}

func recountPage(ctx context.Context, tx *sql.Tx, table string, s *pb.Stock, page int) error {
	updated, err := rowsAffected(tx.ExecContext(ctx, `UPDATE `+table+` SET items = $1 WHERE sale_id = $2 AND page = $3`,
		itemsText(s, page), s.GetSale().GetId(), page))
	if err == nil && updated == 0 { // Someone has deleted it.
		return putPage(ctx, tx, table, s, page)
	}
	return err
}

// readPages completes a stock that has been read from its sale's row.
func (tx stockTx) readPages(ctx context.Context, s *pb.Stock, last int64) error {
	terms, read := s.GetSale().GetTerms(), int64(0)
	err := eachRow(ctx, tx, `SELECT items, terms FROM `+tx.pages+` WHERE sale_id = $1 ORDER BY page`, []any{s.GetSale().GetId()}, func(rows *sql.Rows) error {
		var counts, text []byte
		part := new(pb.Terms)
		err := errors.Join(rows.Scan(&counts, &text), termsReader.Unmarshal(text, part))
		if err == nil {
			err = scanItems(counts, part.GetItems(), s)
		}
		if err != nil {
			return fmt.Errorf("%w: the stock of %s cannot be read: %w", ErrDamaged, s.GetSale().GetId(), err)
		}
		terms.Items, terms.Limits, read = append(terms.Items, part.GetItems()...), append(terms.Limits, part.GetLimits()...), read+1
		return nil
	})
	if err == nil && read != last+1 {
		return fmt.Errorf("%w: the stock of %s has %d of its %d pages", ErrDamaged, s.GetSale().GetId(), read, last+1)
	}
	return err
}
