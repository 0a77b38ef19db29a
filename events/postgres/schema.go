package postgres

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"flashsale/events/internal/rowlog"
)

// A release refuses a log with migrations that it does not know. Additions are what it can ignore, and are numbered
// apart, so that applying one stops no node of an earlier release.
const (
	schemaVersion, versionTable      = 1, "flashsale_log.migrations"
	additionsVersion, additionsTable = 3, "flashsale_log.additions"
)

const (
	migrationTimeout = time.Minute

	// The server ends a transaction that falls silent, so a node that stalls in a migration loses its turn.
	takeTurn     = "SET LOCAL idle_in_transaction_session_timeout = '20s'; SELECT pg_advisory_xact_lock(1718840423, 2)"
	ensureSchema = "DO $$ BEGIN IF to_regnamespace('flashsale_log') IS NULL THEN CREATE SCHEMA flashsale_log; END IF; END $$"

	noSuchTable, noSuchSchema, noSuchFunction = "42P01", "3F000", "42883"
)

//go:embed migrations/*.sql additions/*.sql
var migrations embed.FS

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

func (t *table) prepareSchema(ctx context.Context) error {
	found, err := t.version(ctx, versionTable)
	switch {
	case err != nil:
		return err
	case found > schemaVersion, found > 0 && t.readOnly:
		return rowlog.CheckSchema(found, schemaVersion)
	case t.readOnly:
		return errors.New("the database holds no event log")
	}
	added, err := t.version(ctx, additionsTable)
	if err != nil || found == schemaVersion && added >= additionsVersion {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	return migrate(ctx, t.reads.Config().ConnConfig)
}

func (t *table) version(ctx context.Context, versions string) (found int64, err error) {
	err = t.call(ctx, func(ctx context.Context) error {
		if err := t.reads.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+versions).Scan(&found); !hasCode(err, noSuchTable) {
			return err
		}
		return nil
	})
	return found, err
}

// migrate takes turns with other nodes under a lock of its own, because goose's does not cover creating the schema.
func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	db := stdlib.OpenDB(*config)
	defer db.Close()
	turn, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = turn.Rollback() }() // It only holds the lock.
	if _, err := turn.ExecContext(ctx, takeTurn); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, ensureSchema); err != nil {
		return err
	}
	if err := rowlog.Migrate(ctx, goose.DialectPostgres, db, migrations, goose.WithTableName(versionTable)); err != nil {
		return err
	}
	return applyAdditions(ctx, db)
}

func applyAdditions(ctx context.Context, db *sql.DB) error {
	folder, err := fs.Sub(migrations, "additions")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, folder, goose.WithTableName(additionsTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
