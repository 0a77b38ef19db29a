package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events/storetest"
)

// ANALYZE, which autovacuum runs, would copy whole appends into pg_stats, where no purge reaches them.
func statisticsHoldNoEvents(t *testing.T, url string) {
	node := open(t, url)
	for i := range 3 {
		node.Append(node.Stream(i), storetest.Purchases(1))
	}
	sampled := func() (found bool) {
		require.NoError(t, connect(t, url).QueryRow(t.Context(),
			"SELECT EXISTS (SELECT FROM pg_stats WHERE tablename = 'appends' AND attname = 'data')").Scan(&found))
		return found
	}
	execute(t, url, "ANALYZE flashsale_log.appends")
	require.False(t, sampled())

	const asBefore = `ALTER TABLE flashsale_log.appends ALTER COLUMN data SET STATISTICS -1; ANALYZE flashsale_log.appends;
		DELETE FROM flashsale_log.migrations WHERE version_id > 5;`
	execute(t, url, asBefore)
	require.True(t, sampled())
	open(t, url)
	require.False(t, sampled(), "an upgrade drops the samples")

	execute(t, url, asBefore+"CREATE VIEW sizes AS SELECT length(data) FROM flashsale_log.appends")
	open(t, url) // A user's view does not stop an upgrade.
}
