package tables

import (
	"slices"
	"strings"
)

const kindTable, kindView, kindFunction = "TABLE", "VIEW", "FUNCTION"

// part is something in the schema that can be dropped.
type part struct {
	kind, name string
	// columns are those that the code needs.
	columns string
	// view and copy say whose rows a table holds, if anyone's. A SQL view has only the first.
	view View
	copy Copy
}

// layout lists, for each migration in turn, the parts that it makes or adds columns to, with all of their columns.
// A part comes after those that it depends on.
type layout [][]part

var checkpointsPart = part{kind: kindTable, name: "checkpoints", columns: checkpointColumns}

var purgeParts = slices.Concat(
	twins(Orders, "order_purges", "sale_id, number, stage, deleted_through"),
	twins(Stock, "stock_purges", "sale_id, number"),
	twins(Stock, "stock_totals", "name, total"),
)

var sqliteLayout = layout{
	slices.Concat( // 001
		[]part{checkpointsPart},
		twins(Orders, "orders", "key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us"),
		twins(Orders, "order_sales", "number, sale_id"),
		twins(Orders, "order_buyers", "slot, entries"),
		twins(Stock, "stock", "sale_id, number, total, held, sold, created_at_us, terms, segments"),
	),
	slices.Concat( // 002
		twins(Orders, "orders", "key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us, "+
			"lines, metadata, refunded_in_part"),
		twins(Stock, "stock", "sale_id, number, total, held, sold, created_at_us, terms, segments, items"),
	),
	twins(Stock, "stock", "sale_id, number, total, held, sold, created_at_us, terms, segments, items, line"), // 003
	purgeParts, // 004
}

var postgresLayout = layout{
	slices.Concat( // 001
		[]part{checkpointsPart, {kind: kindTable, name: "lease", columns: "holder, expires_at"}},
		twins(Orders, "order_rows", "key, id, sale_id, user_id, quantity, status, reference, reference_bytes, created_at, expires_at"),
		twins(Orders, "order_sales", "number, sale_id"),
		twins(Stock, "stock_rows", "sale_id, number, total, held, sold, created_at_us, terms, segments"),
		sqlView(Orders, "orders", "id"),
		sqlView(Stock, "stock", "sale_id"),
		[]part{{kind: kindFunction, name: "order_key"}},
	),
	slices.Concat( // 002
		twins(Orders, "order_rows", "key, id, sale_id, user_id, quantity, status, reference, reference_bytes, created_at, expires_at, "+
			"lines, metadata, metadata_bytes, refunded_in_part, unrestocked"),
		twins(Stock, "stock_rows", "sale_id, number, total, held, sold, created_at_us, terms, segments, items"),
		sqlView(Orders, "orders", "id, refunded_quantity"),
		sqlView(Orders, "order_lines", "id"),
		sqlView(Stock, "stock_items", "sale_id"),
	),
	slices.Concat( // 003
		twins(Stock, "stock_rows", "sale_id, number, total, held, sold, created_at_us, terms, segments, items, line"),
		sqlView(Stock, "stock", "sale_id, waiting"),
		sqlView(Stock, "stock_items", "sale_id, waiting"),
	),
	purgeParts, // 004
}

func twins(view View, name, columns string) []part {
	return []part{{kindTable, name, columns, view, Live}, {kindTable, Next.of(name), columns, view, Next}}
}

func sqlView(view View, name, columns string) []part {
	return []part{{kind: kindView, name: name, columns: columns, view: view}}
}

func (p part) needs() []string { return strings.Split(p.columns, ", ") }

func (p part) fits(present []string) bool {
	return !slices.ContainsFunc(p.needs(), func(c string) bool { return !slices.Contains(present, c) })
}

func (l layout) newest() int64 { return int64(len(l)) }

// at is the parts of a version. Of a later release's, it is those that this one knows.
func (l layout) at(version int64) (parts []part) {
	for _, p := range slices.Concat(l[:min(version, l.newest())]...) {
		parts = append(slices.DeleteFunc(parts, func(earlier part) bool { return earlier.name == p.name }), p)
	}
	// A table that a migration has changed must still come before the SQL views over it.
	isTable := func(p part) bool { return p.kind == kindTable }
	return append(filter(parts, isTable), filter(parts, func(p part) bool { return !isTable(p) })...)
}

// tables are the names of a view's live tables.
func (l layout) tables(version int64, view View) []string {
	return namesOf(filter(l.at(version), func(p part) bool { return p.view == view && p.copy == Live }))
}

func (l layout) sqlViews(version int64, view View) []string {
	return namesOf(filter(l.at(version), func(p part) bool { return p.view == view && p.kind == kindView }))
}

// recognize stands in for a lost record of migrations: it is the last version of which a column is present.
func (l layout) recognize(present map[string][]string) int64 {
	version, earlier := int64(firstVersion), map[string][]string{}
	for i, parts := range l {
		for _, p := range parts {
			added := func(column string) bool { return !slices.Contains(earlier[p.name], column) }
			if slices.ContainsFunc(filter(p.needs(), added), func(column string) bool { return slices.Contains(present[p.name], column) }) {
				version = int64(i + 1)
			}
			earlier[p.name] = p.needs()
		}
	}
	return version
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func namesOf(parts []part) (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}
