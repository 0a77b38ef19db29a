package tables

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"flashsale/internal/pgconfig"
)

const (
	schema = "flashsale_views."

	postgresReaders = 8
	// Two views, their rebuilds, the lease, and a migration with its lock.
	postgresWriters = 7
	connectTimeout  = 8 * time.Second

	undefinedDatabase = "3D000"

	// Advisory locks are a class and a number.
	lockClass     = 0x66737677
	migrationLock = 1
	writerLock    = 2
)

type postgres struct {
	writers    *sql.DB
	migrations *migrations
	// holder is this node's name in the lease.
	holder string
}

// OpenPostgres opens the schema flashsale_views of a database, and creates either if it is missing.
func OpenPostgres(ctx context.Context, url string, logger *slog.Logger) (*DB, error) {
	parsed, err := pgconfig.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("the views' URL is not valid: %w", err)
	}
	config := parsed.ConnConfig
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// The best plan for an order query depends on its values, so keep no prepared statement.
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	primary := pgconfig.FollowPrimary(&config.Config)
	leaveFormerPrimary := stdlib.OptionResetSession(func(_ context.Context, connection *pgx.Conn) error {
		if primary.Left(connection.PgConn()) {
			return driver.ErrBadConn
		}
		return nil
	})
	open := func(connections int) *sql.DB {
		pool := stdlib.OpenDB(*config, leaveFormerPrimary)
		pool.SetMaxOpenConns(connections)
		pool.SetMaxIdleConns(connections)
		pool.SetConnMaxIdleTime(time.Minute)
		return pool
	}
	db := &DB{
		names:   names{schema + "checkpoints", schema + "order_rows", schema + "order_sales", schema + "stock_rows"},
		writers: open(postgresWriters), readers: open(postgresReaders), migrations: postgresMigrations,
	}
	db.dialect = &postgres{writers: db.writers, migrations: db.migrations, holder: rand.Text()}
	if err = reach(ctx, db.writers, config, logger); err == nil {
		err = db.Migrate(ctx)
	}
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("open the views' database %q on Postgres at %s: %w",
			config.Database, pgconfig.Servers(&config.Config), pgconfig.OneLine(err))
	}
	return db, nil
}

func reach(ctx context.Context, pool *sql.DB, config *pgx.ConnConfig, logger *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := pool.PingContext(ctx)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == undefinedDatabase {
		logger.Warn("creating the views' database, which does not exist", "database", config.Database)
		// Another node may be creating it too, so only the second try decides.
		creation := createDatabase(ctx, config)
		if err = pool.PingContext(ctx); err != nil && creation != nil {
			return fmt.Errorf("it does not exist and cannot be created: %w", creation)
		}
	}
	if err != nil {
		return err
	}
	var encoding string
	if err := pool.QueryRowContext(ctx, `SHOW server_encoding`).Scan(&encoding); err != nil {
		return err
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("its encoding is %s, which cannot hold every user id; it must be UTF8", encoding)
	}
	return nil
}

func createDatabase(ctx context.Context, config *pgx.ConnConfig) error {
	maintenance := config.Copy()
	maintenance.Database = "postgres"
	conn, err := pgx.ConnectConfig(ctx, maintenance)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, `CREATE DATABASE `+pgx.Identifier{config.Database}.Sanitize())
	return err
}

// migrate takes its own lock, since goose's would not cover creating the schema.
func (p *postgres) migrate(ctx context.Context, through int64) error {
	lock, err := p.lockMigrations(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if err := p.checkSecondSession(ctx); err != nil {
		return err
	}
	// IF NOT EXISTS would need the right to create it even when it is there.
	_, err = p.writers.ExecContext(ctx, `DO $$ BEGIN
		IF to_regnamespace('flashsale_views') IS NULL THEN CREATE SCHEMA flashsale_views; END IF; END $$`)
	if err != nil {
		return err
	}
	return p.migrations.apply(ctx, p.writers, through)
}

// checkSecondSession keeps a migration from waiting for the session that its own lock has.
func (p *postgres) checkSecondSession(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := p.writers.PingContext(bounded)
	if bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no second session was to be had within %s; behind PgBouncer, raise default_pool_size to at least 2", connectTimeout)
	}
	return err
}

// lockMigrations holds no session while it waits: behind a pooler, the waiting nodes could take all that the lock's
// holder needs to finish.
func (p *postgres) lockMigrations(ctx context.Context) (*sql.Tx, error) {
	const retryPause = 50 * time.Millisecond
	for {
		tx, err := p.writers.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		var locked bool
		if _, err = tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '60s'`); err == nil {
			err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, lockClass, migrationLock).Scan(&locked)
		}
		if locked {
			return tx, nil
		}
		if err = errors.Join(err, tx.Rollback()); err != nil {
			return nil, err
		}
		time.Sleep(retryPause) // The next BeginTx fails if ctx has ended.
	}
}

// beginRead locks before the snapshot is taken. Names are not looked up in the snapshot, so one from before a swap
// would show the new tables half built. Without statistics the planner would sort a whole sale to get one page.
// The first version's tables are enough to keep a swap out, and asking for the version would take the snapshot.
func (p *postgres) beginRead(ctx context.Context, tx *sql.Tx, view View) error {
	_, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '20s';
		SET LOCAL enable_sort = off; SET LOCAL jit = off;
		LOCK TABLE `+qualify(p.migrations.layout.tables(firstVersion, view), Live)+` IN ACCESS SHARE MODE`)
	return err
}

func (p *postgres) clearNext(ctx context.Context, tx *sql.Tx, view View, version int64) error {
	_, err := tx.ExecContext(ctx, `TRUNCATE `+qualify(p.migrations.layout.tables(version, view), Next))
	return err
}

// swap gives up quickly behind a long query, because all other readers queue behind it meanwhile.
func (p *postgres) swap(ctx context.Context, tx *sql.Tx, view View, version int64) error {
	tables, sqlViews := p.migrations.layout.tables(version, view), p.migrations.layout.sqlViews(version, view)
	// Locking the SQL users' views locks the tables under them, in the order that their queries do.
	script := `ANALYZE ` + qualify(tables, Next) + `; SET LOCAL lock_timeout = '300ms';
		LOCK TABLE ` + qualify(slices.Concat(sqlViews, tables), Live) + `, ` + qualify(tables, Next) + `;`
	for _, table := range tables {
		script += swapNames(schema, table)
	}
	for _, name := range sqlViews {
		definition, err := defineSQLView(ctx, tx, name)
		if err != nil {
			return err
		}
		script += definition
	}
	if _, err := tx.ExecContext(ctx, script); err != nil {
		return fmt.Errorf("swap the tables, which waits for queries that are reading them: %w", err)
	}
	return nil
}

func qualify(names []string, which Copy) string {
	var list []string
	for _, name := range names {
		list = append(list, schema+which.of(name))
	}
	return strings.Join(list, ", ")
}
