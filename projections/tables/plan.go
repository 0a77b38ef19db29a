package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3/database"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	// planVersion is the migration that the plans describe, and take their statements from.
	planVersion  = 1
	versionTable = "migrations"

	kindTable, kindView, kindFunction = "TABLE", "VIEW", "FUNCTION"
)

// part is something in the schema that can be dropped.
type part struct {
	kind, name string
	// columns are those that the code needs.
	columns string
	// view and copy say whose rows a table holds, if anyone's.
	view View
	copy Copy
	// over is the table that a SQL view shows.
	over string
}

func (p part) fits(present []string) bool {
	return !slices.ContainsFunc(strings.Split(p.columns, ", "), func(c string) bool { return !slices.Contains(present, c) })
}

func twins(view View, name, columns string) []part {
	return []part{{kindTable, name, columns, view, Live, ""}, {kindTable, Next.of(name), columns, view, Next, ""}}
}

// plan is how a database's schema should look.
type plan struct {
	dialect        database.Dialect
	prefix, source string
	// parts come after those that they depend on.
	parts []part
	// catalog lists the name of each part that exists with each of its columns.
	catalog string
	// lock keeps other nodes from migrating until the transaction ends.
	lock, dropOption string
}

var checkpointsPart = part{kind: kindTable, name: "checkpoints", columns: checkpointColumns}

var sqlitePlan = &plan{
	dialect: database.DialectSQLite3, source: "migrations/sqlite/001_views.sql",
	parts: slices.Concat([]part{checkpointsPart},
		twins(Orders, "orders", "key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us"),
		twins(Orders, "order_sales", "number, sale_id"), twins(Orders, "order_buyers", "slot, entries"), twins(Stock, "stock", stockColumns)),
	catalog: `SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'`,
	lock:    `SELECT 'the transaction has the whole file'`,
}

var postgresPlan = &plan{
	dialect: database.DialectPostgres, prefix: schema, source: "migrations/postgres/001_views.sql",
	parts: slices.Concat([]part{checkpointsPart, {kind: kindTable, name: "lease", columns: "holder, expires_at"}},
		twins(Orders, "order_rows", "key, id, sale_id, user_id, quantity, status, reference, reference_bytes, created_at, expires_at"),
		twins(Orders, "order_sales", "number, sale_id"), twins(Stock, "stock_rows", stockColumns),
		[]part{
			{kind: kindView, name: "orders", columns: "id", over: "order_rows"},
			{kind: kindView, name: "stock", columns: "sale_id", over: "stock_rows"},
			{kind: kindFunction, name: "order_key"},
		}),
	catalog: `SELECT relname::text, attname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
		WHERE relnamespace = to_regnamespace('flashsale_views') AND relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT proname::text, '' FROM pg_proc WHERE proname = 'order_key' AND pronamespace = to_regnamespace('flashsale_views')`,
	lock: fmt.Sprintf(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s';
		SELECT pg_advisory_xact_lock(%d, %d)`, lockClass, migrationLock),
	dropOption: " CASCADE",
}

func (sqlite) plan() *plan    { return sqlitePlan }
func (*postgres) plan() *plan { return postgresPlan }

func (p *plan) columns(ctx context.Context, q querier) (map[string][]string, error) {
	present := map[string][]string{}
	return present, eachRow(ctx, q, p.catalog, nil, func(rows *sql.Rows) error {
		var name, column string
		err := rows.Scan(&name, &column)
		present[name] = append(present[name], column)
		return err
	})
}

var (
	// statement matches one of a migration, and the name of what it makes or fills.
	statement  = regexp.MustCompile(`(?ms)^(?:CREATE (?:TABLE|VIEW|OR REPLACE FUNCTION|INDEX (?:\w+ )?ON)|INSERT INTO) ([\w.]+).*?;\r?$`)
	namedIndex = regexp.MustCompile(`^CREATE INDEX (\w+) ON`)
)

// script makes a part anew, with the migration's own statements.
func (p *plan) script(of part, drop bool) (script string) {
	if drop {
		script = `DROP ` + of.kind + ` IF EXISTS ` + p.prefix + of.name + p.dropOption + `;`
	}
	source, _ := migrations.ReadFile(p.source) // It is embedded.
	for _, match := range statement.FindAllStringSubmatch(string(source), -1) {
		if match[1] == p.prefix+of.name {
			// After a swap, the index of the table's twin has the name that the migration gives.
			text := namedIndex.ReplaceAllString(match[0], fmt.Sprintf(`CREATE INDEX ${1}_%x ON`, rand.Uint32()))
			script += strings.Replace(text, `CREATE VIEW`, `CREATE OR REPLACE VIEW`, 1)
		}
	}
	return script
}

// wipeSQLite empties a file under its open connections. Unlike DROP TABLE, it reads no page of a table.
const wipeSQLite = `PRAGMA writable_schema = ON; DELETE FROM sqlite_schema; PRAGMA writable_schema = RESET; VACUUM`

func isDuplicateKey(err error) bool {
	const uniqueViolation = "23505"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == uniqueViolation
	}
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && failure.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY
}

// classify tells damage from an outage, by wrapping the first in ErrDamaged.
func (db *DB) classify(err error) error {
	const undefinedSchema, undefinedTable, undefinedColumn, corruptData, corruptIndex = "3F000", "42P01", "42703", "XX001", "XX002"
	damaged := false
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		damaged = slices.Contains([]string{undefinedSchema, undefinedTable, undefinedColumn, corruptData, corruptIndex}, failure.Code)
	} else if failure, ok := errors.AsType[*driver.Error](err); ok {
		if damaged = failure.Code()&0xff == codes.SQLITE_CORRUPT; damaged {
			db.corrupt.Store(true)
		}
		damaged = damaged || strings.Contains(failure.Error(), "no such table") || strings.Contains(failure.Error(), "no such column")
	}
	if damaged && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}
