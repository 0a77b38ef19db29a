package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// LeaseTime is how long a claim lasts, by the database's clock. The lease only spares duplicate work:
// what keeps two writers from doing harm is that each commit names the checkpoint that it continues.
const LeaseTime = 4 * time.Second

var errNotHolder = errors.New("another node is projecting")

func (p *postgres) claim(ctx context.Context) (bool, error) {
	var previous string
	err := p.writers.QueryRowContext(ctx, `UPDATE flashsale_views.lease SET holder = $1, expires_at = now() + make_interval(secs => $2)
		FROM (SELECT holder FROM flashsale_views.lease) AS previous
		WHERE lease.holder = $1 OR lease.expires_at < now() RETURNING previous.holder`, p.holder, LeaseTime.Seconds()).Scan(&previous)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err == nil && previous != p.holder {
		// A holder that is paused or cut off in mid-transaction keeps its row locks. If this role may not end its
		// session, the timeouts of beginWrite do.
		_, _ = p.writers.ExecContext(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND objsubid = 2
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, lockClass, writerLock))
	}
	return err == nil, err
}

func (p *postgres) release(ctx context.Context) error {
	_, err := p.writers.ExecContext(ctx, `UPDATE flashsale_views.lease SET expires_at = '-infinity' WHERE holder = $1`, p.holder)
	return err
}

// beginWrite marks the transaction as a projector's before it checks the lease, so that a successor either finds
// the mark or is seen. A commit that a crash of the server loses is projected again, so none waits for the disk.
func (p *postgres) beginWrite(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
		SET LOCAL synchronous_commit = off;
		SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL statement_timeout = '100s';
		SELECT pg_advisory_xact_lock_shared(%d, %d)`, lockClass, writerLock))
	if err != nil {
		return err
	}
	var holder string
	if err := tx.QueryRowContext(ctx, `SELECT holder FROM flashsale_views.lease`).Scan(&holder); err != nil {
		return err
	}
	if holder != p.holder {
		return errNotHolder
	}
	return nil
}
