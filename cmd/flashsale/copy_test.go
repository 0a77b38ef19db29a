package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events/sqlite"
	"flashsale/events/storetest"
)

func TestCopyBacksUpAFolderThatIsInUse(t *testing.T) {
	t.Parallel()
	var local tool
	data, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup #1")
	store, err := sqlite.Open(t.Context(), data)
	require.NoError(t, err)
	log := storetest.On(t, store)
	log.Append(log.Stream(0), storetest.Purchases(3))

	first := local.succeeds(t, "copy", "--from", data, "--to", backup)
	assert.Contains(t, first, "Copied 3 events")
	assert.Contains(t, first, "The target is a backup")
	log.Append(log.Stream(1), storetest.Purchases(1))
	assert.Regexp(t, `Copied 1 event .*\nThe target holds 4 events`, local.succeeds(t, "copy", "--from", data, "--to", backup))

	local.fails(t, exitFailure, "the same store", "copy", "--from", backup, "--to", backup+"/.")
	local.fails(t, exitFailure, "--to: this looks like a connection string", "copy", "--from", data, "--to", "host=db user=shop")
	local.fails(t, exitFailure, "in use", "copy", "--from", backup, "--to", data)
	local.fails(t, exitFailure, "--from", "copy", "--from", filepath.Join(data, "missing"), "--to", backup)

	log.Append(log.Stream(1), storetest.Purchases(1))
	require.NoError(t, store.Close())
	local.fails(t, exitFailure, "not the source's", "copy", "--from", backup, "--to", data)
}
