package postgres

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"flashsale/events/internal/rowlog"
)

const (
	// schemaVersion is the number of the last migration.
	schemaVersion    = 1
	versionTable     = "flashsale_log.migrations"
	migrationTimeout = time.Minute

	// The server ends a session that falls silent, so a node that stalls in a migration loses its locks.
	impatience    = "SET idle_in_transaction_session_timeout = '20s'"
	takeTurn      = "SELECT pg_advisory_xact_lock(1718840423, 2)"
	ensureSchema  = "DO $$ BEGIN IF to_regnamespace('flashsale_log') IS NULL THEN CREATE SCHEMA flashsale_log; END IF; END $$"
	noSuchTable   = "42P01"
	selectVersion = "SELECT coalesce(max(version_id), 0) FROM " + versionTable
)

//go:embed migrations/*.sql
var migrations embed.FS

func (t *table) prepareSchema(ctx context.Context, readOnly bool) error {
	var found int64
	err := t.call(ctx, func(ctx context.Context) error {
		err := t.reads.QueryRow(ctx, selectVersion).Scan(&found)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == noSuchTable {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case found >= schemaVersion:
		return rowlog.CheckSchema(found, schemaVersion)
	case readOnly:
		return errors.New("the database holds no event log")
	}
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	return migrate(ctx, t.reads.Config().ConnConfig)
}

// migrate takes turns with other nodes under a lock of its own, because goose's does not cover creating the schema.
func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, connection *pgx.Conn) error {
		_, err := connection.Exec(ctx, impatience)
		return err
	}))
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
	return rowlog.Migrate(ctx, goose.DialectPostgres, db, migrations, goose.WithTableName(versionTable))
}
