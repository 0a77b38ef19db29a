package pgrig

import (
	"errors"
	"net"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
	"flashsale/test/rig/proxy"
)

// Standby is a server that replays another's WAL, until it is promoted.
type Standby struct {
	*Server
	// Replication carries the WAL. Stalling it makes the standby lag.
	Replication *proxy.Proxy
}

// StartStandby copies the server, and returns once the copy is streaming from it, asynchronously.
func (s *Server) StartStandby(t testing.TB) *Standby {
	t.Helper()
	standby := &Standby{&Server{owner: t, programs: s.programs, durable: s.durable}, proxy.Start(t, s.Address)}
	standby.makeFolder(t)
	standby.databases.Store(s.databases.Load())
	host, port, err := net.SplitHostPort(standby.Replication.Address)
	require.NoError(t, err)
	output, err := standby.command(t, "pg_basebackup", "--host", host, "--port", port, "--username=postgres",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest").CombinedOutput()
	require.NoError(t, err, "pg_basebackup: %s", output)
	standby.launchOnFreePort(t)
	s.awaitStandby(t, "state = 'streaming'")
	return standby
}

// AwaitCaughtUp returns once the server's standby has all that it had written.
func (s *Server) AwaitCaughtUp(t testing.TB) {
	t.Helper()
	s.awaitStandby(t, "flush_lsn >= pg_current_wal_flush_lsn()")
}

// MakeSynchronous has the server's commits wait for its standby.
func (s *Server) MakeSynchronous(t testing.TB) {
	t.Helper()
	s.Set(t, "synchronous_standby_names", "*")
	s.awaitStandby(t, "sync_state = 'sync'")
}

func (s *Server) awaitStandby(t testing.TB, condition string) {
	t.Helper()
	rig.Await(t, "a standby with "+condition, func() error {
		return s.execute("DO $$ BEGIN ASSERT EXISTS (SELECT FROM pg_stat_replication WHERE " + condition + "); END $$")
	})
}

// Promote makes it a primary, with the WAL that it has by now.
func (s *Standby) Promote(t testing.TB) {
	t.Helper()
	s.Replication.Cut()
	require.NoError(t, s.execute("DO $$ BEGIN ASSERT pg_promote(); END $$"))
}

// Discard stops the server and frees its disk before the test ends.
func (s *Server) Discard(t testing.TB) {
	t.Helper()
	s.Stop()
	require.NoError(t, os.RemoveAll(s.folder))
}

// AwaitAbsentStandby names a synchronous standby that does not exist, and returns once commits wait for it.
func (s *Server) AwaitAbsentStandby(t testing.TB) {
	t.Helper()
	require.NoError(t, s.execute("CREATE TABLE IF NOT EXISTS absent_standby ()"))
	s.Set(t, "synchronous_standby_names", "absent")
	config, err := pgconn.ParseConfig(s.url("postgres") + "&synchronous_commit=on&client_min_messages=warning&statement_timeout=50")
	require.NoError(t, err)
	waited := false
	config.OnNotice = func(*pgconn.PgConn, *pgconn.Notice) { waited = true }
	connection, err := pgconn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer connection.Close(t.Context())
	rig.Await(t, "a commit to wait for the standby", func() error {
		// The timeout ends the wait with a warning, but only that of a commit inside a statement.
		_, err := connection.Exec(t.Context(), "DO $$ BEGIN INSERT INTO absent_standby DEFAULT VALUES; COMMIT; END $$").ReadAll()
		if waited {
			return nil
		}
		return errors.Join(errors.New("it did not"), err)
	})
}
