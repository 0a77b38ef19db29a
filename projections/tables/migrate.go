package tables

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

const (
	// firstVersion is all that the release which reads only logs of format 1 can write, swap and repair.
	firstVersion = 1
	// itemsVersion adds the columns for items, metadata and refunds in part.
	itemsVersion = 2
	// lineVersion adds the stock's column for the line.
	lineVersion = 3
	// purgeVersion adds the tables of purged sales, and the stock's totals.
	purgeVersion = 4
	versionTable = "migrations"

	// upgradeTimeout allows for indexing a large order table.
	upgradeTimeout = 30 * time.Minute
)

//go:embed migrations
var embedded embed.FS

// migrations are one database's numbered files, and what they make.
type migrations struct {
	files  fs.FS
	folder string
	layout layout

	dialect goose.Dialect
	prefix  string
	// catalog lists the name of each part that exists with each of its columns.
	catalog string
	// lock keeps other nodes from migrating until the transaction ends.
	lock string

	indexes []index
	// indexCatalog lists the table and the name of each index.
	indexCatalog string
	// useIndexes keeps the rest of a transaction from reading whole tables, whatever the statistics say.
	useIndexes string
	terms      termsSQL
}

var sqliteMigrations = &migrations{
	files: embedded, folder: "migrations/sqlite", layout: sqliteLayout, dialect: goose.DialectSQLite3,
	catalog: `SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'`,
	lock:    `SELECT 'the transaction has the whole file'`,
	indexes: sqliteIndexes, indexCatalog: `SELECT tbl_name, name FROM sqlite_schema WHERE type = 'index'`,
	useIndexes: `SELECT 'it keeps no statistics'`, terms: sqliteTerms,
}

var postgresMigrations = &migrations{
	files: embedded, folder: "migrations/postgres", layout: postgresLayout, dialect: goose.DialectPostgres, prefix: schema,
	catalog: `SELECT relname::text, attname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
		WHERE relnamespace = to_regnamespace('flashsale_views') AND relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT proname::text, '' FROM pg_proc WHERE pronamespace = to_regnamespace('flashsale_views')`,
	lock: fmt.Sprintf(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s';
		SELECT pg_advisory_xact_lock(%d, %d)`, lockClass, migrationLock),
	indexes: postgresIndexes, indexCatalog: `SELECT tablename::text, indexname::text FROM pg_indexes WHERE schemaname = 'flashsale_views'`,
	useIndexes: `SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off`, terms: postgresTerms,
}

// Upgrade applies the migrations that a log of this format allows: all of them, unless the format is 1. Only the node
// with the lease may call it, and must before it writes an event of that format. It never fails with ErrDamaged,
// since no rebuild would help.
func (db *DB) Upgrade(ctx context.Context, logFormat int) error {
	if logFormat <= 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	newest := db.migrations.layout.newest()
	if version, err := db.migrations.recorded(ctx, db.writers); err != nil || version >= newest {
		return err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.dialect.migrate(ctx, newest); err != nil {
		return err
	}
	db.version.Store(newest)
	return nil
}

// version is that of the last migration applied. It holds throughout a transaction of DB.read or DB.write.
func (m *migrations) version(ctx context.Context, tx querier) (int64, error) {
	version, err := m.recorded(ctx, tx)
	if err == nil && version == 0 {
		err = fmt.Errorf("%w: the record of migrations is empty", ErrDamaged)
	}
	return version, err
}

// hasItems reports whether the tables have the columns of itemsVersion.
func (m *migrations) hasItems(ctx context.Context, tx querier) (bool, error) {
	version, err := m.version(ctx, tx)
	return version >= itemsVersion, err
}

func (m *migrations) recorded(ctx context.Context, q querier) (int64, error) {
	return queryNumber(ctx, q, `SELECT coalesce(max(version_id), 0) FROM `+m.prefix+versionTable)
}

func (m *migrations) apply(ctx context.Context, db *sql.DB, through int64) error {
	files, err := fs.Sub(m.files, m.folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(m.dialect, db, files, goose.WithTableName(m.prefix+versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	if _, err := provider.UpTo(ctx, through); err != nil {
		return fmt.Errorf("migrate the views: %w", err)
	}
	return nil
}

// script makes a version from nothing. To a database, goose's annotations are comments.
func (m *migrations) script(version int64) (string, error) {
	files, err := fs.ReadDir(m.files, m.folder)
	if err != nil {
		return "", err
	}
	var script []byte
	for _, file := range files[:version] {
		text, err := fs.ReadFile(m.files, m.folder+"/"+file.Name())
		if err != nil {
			return "", err
		}
		script = append(append(script, text...), '\n')
	}
	return string(script), nil
}

func (m *migrations) columns(ctx context.Context, q querier) (map[string][]string, error) {
	present := map[string][]string{}
	return present, eachRow(ctx, q, m.catalog, nil, func(rows *sql.Rows) error {
		var name, column string
		err := rows.Scan(&name, &column)
		present[name] = append(present[name], column)
		return err
	})
}

// record writes the record of migrations anew.
func (m *migrations) record(ctx context.Context, tx *sql.Tx, through int64) error {
	store, err := database.NewStore(m.dialect, m.prefix+versionTable)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS `+m.prefix+versionTable); err != nil {
		return err
	}
	err = store.CreateVersionTable(ctx, tx)
	for version := int64(0); err == nil && version <= through; version++ {
		err = store.Insert(ctx, tx, database.InsertRequest{Version: version})
	}
	return err
}
