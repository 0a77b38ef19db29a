package projections

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// Sales lists the sales in order of creation.
func (v *Views) Sales(ctx context.Context, cursor string, limit int) (*pb.SalePage, error) {
	return v.SearchSales(ctx, "", false, cursor, limit)
}

// SearchSales lists the sales whose id or name has a text in it, in any case.
func (v *Views) SearchSales(ctx context.Context, text string, newestFirst bool, cursor string, limit int) (*pb.SalePage, error) {
	list, search := "sales", newSearch(text)
	if search.text != "" || newestFirst {
		list = fmt.Sprintf("sales %q %t", search.text, newestFirst)
	}
	after, limit, err := parsePaging(list, cursor, limit)
	if err != nil {
		return nil, err
	}
	rows, err := v.memory.List(ctx, 0, math.MaxInt)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row stock.Row) bool {
		sale := row.Stock.GetSale()
		return after != 0 && (row.Number == after || row.Number < after != newestFirst) || !search.finds(sale.GetId(), sale.GetTerms().GetName())
	})
	if newestFirst {
		slices.Reverse(rows)
	}
	page := &pb.SalePage{}
	if len(rows) > limit {
		rows = rows[:limit]
		page.NextCursor = formatCursor(list, rows[limit-1].Number)
	}
	for _, row := range rows {
		page.Sales = append(page.Sales, row.Stock.GetSale())
	}
	return page, nil
}

// search compares here and not in SQL, where the case of letters beyond ASCII depends on the database.
type search struct {
	text  string
	caser cases.Caser
}

func newSearch(text string) search {
	s := search{caser: cases.Fold()}
	s.text = strings.TrimSpace(s.fold(text))
	return s
}

// fold has a space for a NUL, as the names from Postgres do.
func (s search) fold(text string) string {
	return norm.NFC.String(s.caser.String(strings.ReplaceAll(text, "\x00", " ")))
}

func (s search) finds(id, name string) bool {
	return s.text == "" || strings.Contains(strings.ToLower(id), s.text) || strings.Contains(s.fold(name), s.text)
}
