package tables

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// AddTestMigration puts one more migration after the real ones until the test ends, and returns its version.
// The test must not be parallel.
func AddTestMigration(t *testing.T) int64 {
	notes := twins(Orders, "order_notes", "key, note")
	extend(t, &sqliteMigrations, read(t, "sqlite_notes.sql"), slices.Concat(widen(sqliteMigrations.layout, "orders"), notes))
	extend(t, &postgresMigrations, read(t, "postgres_notes.sql"),
		slices.Concat(widen(postgresMigrations.layout, "order_rows"), notes, sqlView(Orders, "noted_orders", "id")))
	return sqliteMigrations.layout.newest()
}

// AddEmptyMigration is AddTestMigration for one that changes nothing, on SQLite.
func AddEmptyMigration(t *testing.T) int64 {
	extend(t, &sqliteMigrations, []byte("-- +goose Up\nSELECT 1;\n"), nil)
	return sqliteMigrations.layout.newest()
}

func read(t *testing.T, file string) []byte {
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	return text
}

func widen(l layout, name string) []part {
	table := filter(l.at(l.newest()), func(p part) bool { return p.name == name })[0]
	return twins(Orders, name, table.columns+", note_count")
}

func extend(t *testing.T, current **migrations, text []byte, parts []part) {
	original, extended := *current, **current
	names, err := fs.Glob(original.files, original.folder+"/*")
	require.NoError(t, err)
	files := fstest.MapFS{fmt.Sprintf("%s/%03d_test.sql", original.folder, len(names)+1): {Data: text}}
	for _, name := range names {
		text, err := fs.ReadFile(original.files, name)
		require.NoError(t, err)
		files[name] = &fstest.MapFile{Data: text}
	}
	extended.files, extended.layout = files, append(slices.Clone(original.layout), parts)
	*current = &extended
	t.Cleanup(func() { *current = original })
}
