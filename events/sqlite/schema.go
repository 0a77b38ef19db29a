package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"github.com/pressly/goose/v3"

	"flashsale/events/internal/rowlog"
)

// schemaVersion is the number of the last migration.
const schemaVersion = 1

//go:embed migrations/*.sql
var migrations embed.FS

func migrate(ctx context.Context, db *sql.DB) error {
	return rowlog.Migrate(ctx, goose.DialectSQLite3, db, migrations)
}

func checkSchema(ctx context.Context, db *sql.DB) error {
	var found int64
	if err := db.QueryRowContext(ctx, "SELECT max(version_id) FROM "+goose.DefaultTablename).Scan(&found); err != nil {
		return fmt.Errorf("read its schema version: %w", err)
	}
	return rowlog.CheckSchema(found, schemaVersion)
}
