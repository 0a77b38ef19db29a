//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

func permissionsIn(t *testing.T, folder string) map[string]fs.FileMode {
	t.Helper()
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	modes := map[string]fs.FileMode{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		modes[entry.Name()] = info.Mode().Perm()
	}
	return modes
}

func assertPrivate(t *testing.T, folder string, expected ...string) {
	t.Helper()
	modes := permissionsIn(t, folder)
	for _, name := range expected {
		assert.Contains(t, modes, name)
	}
	for name, mode := range modes {
		assert.Equal(t, fs.FileMode(0o600), mode, name)
	}
}

func TestOnlyTheirOwnerCanReadDatabasesCopiesAndExports(t *testing.T) {
	t.Parallel()
	data, backup, exports := t.TempDir(), t.TempDir(), t.TempDir()
	databases := []string{"events.db", "events.db-wal", "events.db-shm", "views.db", "views.db-wal", "views.db-shm"}
	first := rig.Serve(t, "--data", data)
	node := tool(first.URL)
	node.succeeds(t, "sale", "create", "boots", "--stock=5")
	assertPrivate(t, data, databases...)
	node.succeeds(t, "copy", "--from", data, "--to", backup)
	assertPrivate(t, backup, "events.db")

	older := filepath.Join(exports, "older.csv")
	require.NoError(t, os.WriteFile(older, nil, 0o600))
	require.NoError(t, os.Chmod(older, 0o644))
	node.succeeds(t, "events", "--output", older)
	node.succeeds(t, "events", "--output", filepath.Join(exports, "new.parquet"))
	node.succeeds(t, "orders", "--output", filepath.Join(exports, "orders.csv"))
	assertPrivate(t, exports, "older.csv", "new.parquet", "orders.csv")

	require.NoError(t, os.Chmod(older, 0o640))
	node.succeeds(t, "events", "--output", older)
	assert.Equal(t, fs.FileMode(0o640), permissionsIn(t, exports)["older.csv"], "the group was let in on purpose")

	first.Kill()
	for _, name := range databases { // As earlier releases left them.
		require.NoError(t, os.Chmod(filepath.Join(data, name), 0o644))
	}
	tool(rig.Serve(t, "--data", data).URL).succeeds(t, "sale", "show", "boots")
	assertPrivate(t, data, databases...)
}

func TestAGrowingExportIsPrivateToo(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	touched := filepath.Join(folder, "touched.jsonl")
	require.NoError(t, os.WriteFile(touched, nil, 0o600))
	require.NoError(t, os.Chmod(touched, 0o644))
	for _, path := range []string{touched, filepath.Join(folder, "new.jsonl")} {
		out, err := openOutput(path, true)
		require.NoError(t, err)
		out.discard()
	}
	assertPrivate(t, folder, "touched.jsonl", "new.jsonl")
}
