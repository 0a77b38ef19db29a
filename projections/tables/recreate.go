package tables

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A broken part is recreated from a scratch copy of the schema, which the migrations themselves make.

func (s sqlite) recreate(ctx context.Context, tx *sql.Tx, d diagnosis) error {
	script, err := s.migrations.script(d.version)
	if err != nil {
		return err
	}
	scratch, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer scratch.Close()
	scratch.SetMaxOpenConns(1) // Each connection would have a database of its own.
	if _, err := scratch.ExecContext(ctx, script); err != nil {
		return err
	}
	for _, p := range d.broken {
		statements := `DROP TABLE IF EXISTS ` + p.name + `;`
		err := eachRow(ctx, scratch, `SELECT name, sql FROM sqlite_schema WHERE tbl_name = $1 AND sql IS NOT NULL ORDER BY type <> 'table'`,
			[]any{p.name}, func(rows *sql.Rows) error {
				var name, definition string
				err := rows.Scan(&name, &definition)
				// After a swap, the index of the table's twin has the name that the migration gives.
				statements += strings.Replace(definition, "INDEX "+name, fmt.Sprintf("INDEX %s_%x", name, rand.Uint32()), 1) + `;`
				return err
			})
		if err == nil {
			_, err = tx.ExecContext(ctx, statements)
		}
		if err != nil {
			return fmt.Errorf("recreate %s: %w", p.name, err)
		}
	}
	return nil
}

// scratchPrefix puts the scratch copy beside the real parts, since the role may have no right to another schema.
const scratchPrefix = "scratch__"

func (p *postgres) recreate(ctx context.Context, tx *sql.Tx, d diagnosis) error {
	script, err := p.migrations.script(d.version)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, strings.ReplaceAll(script, schema, schema+scratchPrefix)+`SET LOCAL lock_timeout TO DEFAULT`); err != nil {
		return fmt.Errorf("make a scratch copy of the schema: %w", err)
	}
	var dropScratch string
	for _, part := range p.migrations.layout.at(d.version) {
		dropScratch += dropStatement(part.kind, scratchPrefix+part.name)
		broken := slices.Contains(d.broken, part)
		// A SQL view goes with a table under it, or stays with one that was renamed.
		if broken || part.kind == kindView && slices.ContainsFunc(d.broken, part.shows) {
			if err := copyFromScratch(ctx, tx, part, broken); err != nil {
				return fmt.Errorf("recreate %s: %w", part.name, err)
			}
		}
	}
	_, err = tx.ExecContext(ctx, dropScratch)
	return err
}

func (p part) shows(table part) bool { return table.view == p.view && table.copy == Live }

func copyFromScratch(ctx context.Context, tx *sql.Tx, p part, drop bool) (err error) {
	name, scratch := schema+p.name, schema+scratchPrefix+p.name
	var statements string
	switch p.kind {
	case kindTable:
		statements = fmt.Sprintf(`CREATE TABLE %[1]s (LIKE %[2]s INCLUDING ALL); INSERT INTO %[1]s TABLE %[2]s`, name, scratch)
	case kindView:
		statements, err = defineSQLView(ctx, tx, scratchPrefix+p.name)
		statements = strings.ReplaceAll(statements, scratchPrefix, "")
	case kindFunction:
		err = tx.QueryRowContext(ctx, `SELECT pg_get_functiondef($1::text::regproc)`, scratch).Scan(&statements)
		statements = strings.ReplaceAll(statements, scratchPrefix, "")
	}
	if err != nil {
		return err
	}
	if drop {
		statements = dropStatement(p.kind, p.name) + statements
	}
	_, err = tx.ExecContext(ctx, statements)
	return err
}

func dropStatement(kind, name string) string {
	return `DROP ` + kind + ` IF EXISTS ` + schema + name + ` CASCADE;`
}

// defineSQLView is the statement that points a SQL view at whichever tables then have the names of its present ones.
func defineSQLView(ctx context.Context, tx *sql.Tx, name string) (string, error) {
	var query string
	err := tx.QueryRowContext(ctx, `SELECT pg_get_viewdef($1::text::regclass)`, schema+name).Scan(&query)
	return `CREATE OR REPLACE VIEW ` + schema + name + ` AS ` + query, err
}
