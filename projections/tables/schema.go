package tables

import (
	"embed"
	"slices"

	"github.com/pressly/goose/v3/database"
)

// migrations are one database's scripts, and what they make. A test holds the lists against the scripts.
type migrations struct {
	// scripts has the one for version 1 first.
	scripts []string
	tables  []table
	indexes []index
	// sqlViews and functions are what SQL users read, and defineSQLViews creates or replaces them.
	sqlViews       map[View][]string
	functions      []string
	defineSQLViews map[View]string

	dialect database.Dialect
	prefix  string
	// catalog lists each table, SQL view and function that exists, with each of its columns and indexes.
	catalog string
	// useIndexes keeps the rest of a transaction from reading whole tables, whatever the statistics say.
	useIndexes string
	terms      termsSQL
	payments   paymentsSQL
}

// table has a twin if it holds the rows of a view.
type table struct {
	view          View
	name, columns string
}

// index is one that Migrate adds to a table and its twin where it is missing. No script can, because stored views have
// it under a random name.
type index struct {
	// tag begins its name.
	tag, table, definition string
}

const versionTable = "migrations"

var commonTables = []table{
	{Orders, "order_sales", "number, sale_id"},
	{Orders, "order_purges", "sale_id, number, stage, deleted_through"},
	{Orders, "order_charges", chargeColumns},
	{Stock, "stock_pages", pageColumns},
	{Stock, "stock_purges", "sale_id, number"},
	{Stock, "stock_totals", "name, total"},
	{"", "checkpoints", checkpointColumns},
}

var sqliteMigrations = &migrations{
	scripts: readScripts("sqlite"),
	tables: slices.Concat([]table{
		{Orders, "orders", "key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us, lines, metadata, refunded_in_part, " +
			moneyColumns + ", confirmed_at_us, weight"},
		{Orders, "order_buyers", "slot, entries"},
		{Orders, "order_statuses", statusColumns},
		{Stock, "stock", stockColumns},
	}, commonTables),
	indexes:        append(stockIndexes("stock", sqliteTerms), index{"by_reference", "orders", `(reference) WHERE reference <> ''`}),
	sqlViews:       map[View][]string{Orders: {"order_lines", "charges"}},
	defineSQLViews: map[View]string{Orders: readScript("sqlviews/sqlite.sql")},

	dialect: database.DialectSQLite3,
	catalog: `SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'
		UNION ALL SELECT tbl_name, name FROM sqlite_schema WHERE type IN ('index', 'view')`,
	useIndexes: `SELECT 'it keeps no statistics'`,
	terms:      sqliteTerms,
	payments:   sqlitePayments,
}

// sqliteNamedIndexes are those that the scripts make, with _1 for a table and _2 for its twin.
var sqliteNamedIndexes = []string{
	"orders_by_status", "orders_by_payment", "orders_by_paid_at", "orders_by_sale_paid_at",
	"order_charges_by_status", "order_charges_by_sale", "order_charges_by_reference",
	"order_purges_unfinished", "stock_purges_by_number", "stock_with_entries",
}

var postgresMigrations = &migrations{
	scripts: readScripts("postgres"),
	// They are in the order in which readers lock them.
	tables: slices.Concat([]table{
		{Orders, "order_rows", "key, id, sale_id, user_id, quantity, status, reference, reference_bytes, created_at, expires_at, " +
			"lines, metadata, metadata_bytes, refunded_in_part, unrestocked, " + moneyColumns + ", confirmed_at_us, payment_reference_bytes, weight"},
		{Stock, "stock_rows", stockColumns},
	}, commonTables, []table{{"", "lease", "holder, expires_at"}}),
	indexes: append(stockIndexes("stock_rows", postgresTerms),
		index{"by_reference", "order_rows", `(reference COLLATE "C", key) WHERE reference <> ''`}),
	sqlViews:       map[View][]string{Orders: {"orders", "order_lines", "charges"}, Stock: {"stock", "stock_items"}},
	functions:      []string{"order_key"},
	defineSQLViews: map[View]string{Orders: readScript("sqlviews/orders.sql"), Stock: readScript("sqlviews/stock.sql")},

	dialect: database.DialectPostgres,
	prefix:  schema,
	catalog: `SELECT relname::text, attname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
		WHERE relnamespace = to_regnamespace('flashsale_views') AND relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT proname::text, '' FROM pg_proc WHERE pronamespace = to_regnamespace('flashsale_views')
		UNION ALL SELECT tablename::text, indexname::text FROM pg_indexes WHERE schemaname = 'flashsale_views'`,
	useIndexes: `SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off`,
	terms:      postgresTerms,
	payments:   postgresPayments,
}

func stockIndexes(table string, terms termsSQL) []index {
	return []index{
		{"by_number", table, `(number)`},
		{"by_use", table, `(` + terms.inUseUntil() + `)`},
		{"by_end", table, `(` + terms.endSecond + `, sale_id)`},
	}
}

//go:embed migrations sqlviews
var embedded embed.FS

func readScript(path string) string {
	text, err := embedded.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func readScripts(folder string) (scripts []string) {
	files, err := embedded.ReadDir("migrations/" + folder)
	if err != nil {
		panic(err)
	}
	for _, file := range files {
		scripts = append(scripts, readScript("migrations/"+folder+"/"+file.Name()))
	}
	return scripts
}

func (t table) names() []string {
	if t.view == "" {
		return []string{t.name}
	}
	return []string{t.name, Next.of(t.name)}
}

// tableNames lists every table of ours.
func (m *migrations) tableNames() (names []string) {
	for _, t := range m.tables {
		names = append(names, t.names()...)
	}
	return append(names, versionTable)
}

// tablesOf lists a view's live tables.
func (m *migrations) tablesOf(view View) (names []string) {
	for _, t := range m.tables {
		if t.view == view {
			names = append(names, t.name)
		}
	}
	return names
}
