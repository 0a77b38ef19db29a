package tables

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// index is one that no migration makes, so that a log of format 1 has it too. The release that reads only that format
// keeps it up unawares, and loses it in a repair. Queries are right without it.
type index struct {
	view View
	// tag begins its name. The rest is random, since an index stays with its table in a swap.
	tag, table, definition string
}

var (
	sqliteIndexes = append(stockIndexes("stock", sqliteTerms), index{Orders, "by_reference", "orders", `(reference) WHERE reference <> ''`})

	postgresIndexes = append(stockIndexes("stock_rows", postgresTerms),
		index{Orders, "by_reference", "order_rows", `(reference COLLATE "C", key) WHERE reference <> ''`})
)

func stockIndexes(table string, terms termsSQL) []index {
	return []index{
		{Stock, "by_number", table, `(number)`},
		{Stock, "by_use", table, `(` + terms.inUseUntil() + `)`},
		{Stock, "by_end", table, `(` + terms.endSecond + `, sale_id)`},
	}
}

// Index adds the indexes that a view's tables lack. Only the node with the lease may call it.
func (db *DB) Index(ctx context.Context, view View) (err error) {
	defer func() { err = db.classify(err) }()
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	if missing, err := db.missingIndexes(ctx, view); err != nil || len(missing) == 0 {
		return err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	missing, err := db.missingIndexes(ctx, view)
	for _, statement := range missing {
		if _, err := db.writers.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("index the views: %w", err)
		}
	}
	return err
}

// missingIndexes returns the statements that make them.
func (db *DB) missingIndexes(ctx context.Context, view View) (statements []string, err error) {
	present := map[string][]string{}
	err = eachRow(ctx, db.readers, db.migrations.indexCatalog, nil, func(rows *sql.Rows) error {
		var table, name string
		err := rows.Scan(&table, &name)
		present[table] = append(present[table], name)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, i := range db.migrations.indexes {
		for _, table := range []string{i.table, Next.of(i.table)} {
			if i.view == view && !slices.ContainsFunc(present[table], func(name string) bool { return strings.HasPrefix(name, i.tag) }) {
				statements = append(statements,
					fmt.Sprintf(`CREATE INDEX %s_%x ON %s%s %s`, i.tag, rand.Uint32(), db.migrations.prefix, table, i.definition))
			}
		}
	}
	return statements, nil
}
