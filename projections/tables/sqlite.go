package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"flashsale/internal/fileperm"
	"flashsale/internal/sqlitefile"
)

const sqliteReaders = 8

// wipeSQLite empties a file under its open connections. Unlike DROP TABLE, it reads no page of a table.
const wipeSQLite = `PRAGMA writable_schema = ON; DELETE FROM sqlite_schema; PRAGMA writable_schema = RESET; VACUUM`

// sqlite has one process, so it needs no lease, and its readers need no locks.
type sqlite struct {
	writer     *sql.DB
	migrations *migrations
	guard      *sqlitefile.Guard
}

// OpenSQLite opens views.db in a folder. A file that is not a database, or lies beside another file's WAL, is
// replaced, since the log has it all.
func OpenSQLite(ctx context.Context, folder string, logger *slog.Logger) (*DB, error) {
	path, err := filepath.Abs(filepath.Join(folder, "views.db"))
	if err != nil {
		return nil, err
	}
	db, err := openSQLite(ctx, path, logger)
	if sqlitefile.Damaged(err) || errors.Is(err, sqlitefile.ErrForeignWAL) {
		logger.Warn("replacing the views' database, which is damaged", "file", path, "error", err)
		if err = os.Remove(path); err == nil {
			db, err = openSQLite(ctx, path, logger)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the views' database %s: %w", path, sqlitefile.Explain(err))
	}
	return db, nil
}

func openSQLite(ctx context.Context, path string, logger *slog.Logger) (*DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), fileperm.Folder); err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(path + "-wal") // A deleted database's journal must not be replayed into the new one.
	}
	if err := sqlitefile.CheckWAL(ctx, path); err != nil {
		return nil, err
	}
	if err := sqlitefile.MakePrivate(path, logger); err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	// synchronous=NORMAL syncs no commit. A power cut may cost the last ones, which the log has, but not the file.
	// temp_store=MEMORY keeps each statement's journal out of a file.
	writer, err := sql.Open("sqlite", file.String()+"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=temp_store(MEMORY)"+
		"&_pragma=synchronous(NORMAL)&_pragma=cache_size(-32768)&_pragma=journal_size_limit(67108864)&_pragma="+sqlitefile.SecureDelete)
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	readers, err := sql.Open("sqlite", file.String()+"?mode=rw&_pragma=busy_timeout(10000)&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	readers.SetMaxOpenConns(sqliteReaders)
	readers.SetMaxIdleConns(sqliteReaders)
	db := &DB{
		dialect: sqlite{writer: writer, migrations: sqliteMigrations}, migrations: sqliteMigrations,
		names: names{"checkpoints", "orders", "order_sales", "stock"}, writers: writer, readers: readers,
	}
	if _, err := writer.ExecContext(ctx, `PRAGMA page_size = 8192; PRAGMA journal_mode = WAL`); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := db.Migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if db.guard, err = sqlitefile.NewGuard(ctx, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.dialect = sqlite{writer, db.migrations, db.guard}
	return db, nil
}

// beginMigration has nothing to do, since a transaction that writes has the whole file.
func (sqlite) beginMigration(context.Context, *sql.Tx) error { return nil }

// replaceTables leaves users' own tables and views. Our indexes go by name, since one stays with a table that was renamed.
func (s sqlite) replaceTables(ctx context.Context, tx *sql.Tx, create func() error) error {
	var drop string
	for _, name := range s.migrations.tableNames() {
		drop += `DROP TABLE IF EXISTS ` + name + `;`
	}
	for _, name := range sqliteNamedIndexes {
		drop += `DROP INDEX IF EXISTS ` + name + `_1; DROP INDEX IF EXISTS ` + name + `_2;`
	}
	if _, err := tx.ExecContext(ctx, drop); err != nil {
		return err
	}
	return create()
}

func (sqlite) claim(context.Context, time.Duration) (bool, error) { return true, nil }
func (sqlite) release(context.Context) error                      { return nil }

func (s sqlite) beginWrite(_ context.Context, tx *sql.Tx) error { return s.guard.Stamp(tx) }
func (s sqlite) beginRead(context.Context, *sql.Tx, View) error { return s.guard.Check() }

func (s sqlite) clearNext(ctx context.Context, tx *sql.Tx, view View) error {
	for _, table := range s.migrations.tablesOf(view) {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+Next.of(table)); err != nil {
			return err
		}
	}
	return nil
}

func (s sqlite) swap(ctx context.Context, tx *sql.Tx, view View) error {
	var script string
	for _, table := range s.migrations.tablesOf(view) {
		script += swapNames("", table)
	}
	_, err := tx.ExecContext(ctx, script+s.migrations.defineSQLViews[view])
	return err
}
