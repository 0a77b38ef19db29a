package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"flashsale/internal/pgconfig"
	"flashsale/internal/wait"
)

const (
	cutShortKey = "flashsale wait cut short"

	callAwaitStandbys = `CALL flashsale_log.await_standbys($1, NULL, NULL, NULL)`
	// A commit that was confirmed this recently answers CheckStandbys, so a busy node asks nothing.
	confirmationLasts = time.Second
	// The standbys count as away once a probe has waited this long. That is within the time that /readyz gives a check.
	probePatience = 1500 * time.Millisecond
	probeInterval = 100 * time.Millisecond
)

var (
	errNotReplicated = errors.New("the commit's wait for a synchronous standby was cancelled")
	errStandbyAway   = errors.New("the event log does not take writes: Postgres confirms no commit, as when its synchronous standby is away")
	errNoCancel      = errors.New("an append is never cancelled")
)

// awaitingStandbys is the configuration of connections that append. Cancelling a commit that waits for a standby
// does not undo it, but shows it to every reader. So these connections never cancel, and notice if someone else has.
func awaitingStandbys(config *pgxpool.Config) *pgxpool.Config {
	config = config.Copy()
	config.ConnConfig.OnNotice = func(connection *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" && notice.SeverityUnlocalized == "WARNING" {
			connection.CustomData()[cutShortKey] = true
		}
	}
	config.BeforeConnect = func(_ context.Context, one *pgx.ConnConfig) error {
		// pgx has no setting for this. Once connected, it dials again only to cancel.
		var connected atomic.Bool
		dial, afterConnect := one.DialFunc, one.AfterConnect
		one.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			if connected.Load() {
				return nil, errNoCancel
			}
			return dial(ctx, network, address)
		}
		one.AfterConnect = func(ctx context.Context, connection *pgconn.PgConn) error {
			connected.Store(true)
			if afterConnect == nil {
				return nil
			}
			return afterConnect(ctx, connection)
		}
		return nil
	}
	// A statement_timeout cancels too, and a procedure cannot lift the timeout of its own call.
	config.AfterConnect = func(ctx context.Context, connection *pgx.Conn) error {
		if !pgconfig.OwnsSession(connection.PgConn()) {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := connection.Exec(ctx, "SET statement_timeout = 0")
		return err
	}
	return config
}

// checkReplicated fails if a commit since the last check has reported success without its standbys.
func checkReplicated(connection *pgconn.PgConn) error {
	if _, cutShort := connection.CustomData()[cutShortKey]; !cutShort {
		return nil
	}
	delete(connection.CustomData(), cutShortKey)
	return errNotReplicated
}

// CheckStandbys fails while commits wait for a synchronous standby. It tries a commit, because pg_stat_replication
// hides a standby's state from ordinary roles, and goes on listing a standby that has fallen silent.
func (s *Store) CheckStandbys(ctx context.Context) error {
	t := s.table
	if at := t.confirmedAt.Load(); at != nil && time.Since(*at) < confirmationLasts {
		return nil
	}
	select {
	case probe := <-t.probes.DoChan("", func() (any, error) { return nil, t.probeStandbys() }):
		return probe.Err
	case <-time.After(probePatience):
		return errStandbyAway
	case <-ctx.Done():
		return ctx.Err()
	}
}

// probeStandbys does not queue behind another node's probe, where it would keep a pooler's session from the readers.
func (t *table) probeStandbys() error {
	// Unlike the deadline of a call, this one closes no other connection when it passes.
	ctx, cancel := context.WithTimeout(t.life, callTimeout-time.Second)
	defer cancel()
	for {
		switch confirmed, err := t.change(ctx, callAwaitStandbys, false); {
		case confirmed && err == nil:
			return nil
		case ctx.Err() != nil:
			return errStandbyAway
		case err != nil:
			return fmt.Errorf("the event log does not take writes: %w", err)
		}
		wait.For(ctx, probeInterval)
	}
}
