package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"flashsale/events/internal/rowlog"
)

// schemaVersion is the number of the last migration.
const schemaVersion = 1

//go:embed migrations/*.sql
var migrations embed.FS

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	found, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if err := rowlog.CheckSchema(found, schemaVersion); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func checkSchema(ctx context.Context, db *sql.DB) error {
	var found int64
	if err := db.QueryRowContext(ctx, "SELECT max(version_id) FROM "+goose.DefaultTablename).Scan(&found); err != nil {
		return fmt.Errorf("read its schema version: %w", err)
	}
	return rowlog.CheckSchema(found, schemaVersion)
}
