package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/internal/pgconfig"
)

const (
	callTimeout  = 10 * time.Second
	closeTimeout = 2 * time.Second

	// Planning costs more than a short read, so plans are kept. Each must walk an index, whatever the table's size was
	// when it was made, and however many rows the planner guesses that it reads.
	keepPlans = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

	selectLast = `SELECT number, last_id FROM flashsale_log.appends ORDER BY number DESC LIMIT 1`
	selectRows = `SELECT number, last_id, stream, revision, CASE WHEN number > $1 THEN data END
		FROM flashsale_log.appends WHERE number BETWEEN $1 AND $2 ORDER BY number`
	selectStreamRows = `SELECT number, revision, data FROM flashsale_log.appends
		WHERE stream = $1 AND revision BETWEEN $2 AND coalesce(
			(SELECT revision FROM flashsale_log.appends WHERE stream = $1 AND revision >= $3 ORDER BY revision LIMIT 1), $3
		) ORDER BY revision`
)

// table is the rowlog.Table.
type table struct {
	// Appends and heads, which buyers wait for, have connections that no long read can take.
	urgent, reads *pgxpool.Pool
	heads         *rowlog.Merger[*headQuery]
	epochs        *events.Epochs
	readOnly      bool

	// confirmedAt is when a commit last got past the synchronous standbys.
	confirmedAt atomic.Pointer[time.Time]
	probes      singleflight.Group

	life context.Context
	stop context.CancelFunc
}

func newTable(config *pgxpool.Config, epochs *events.Epochs, readOnly bool) (t *table, err error) {
	t = &table{epochs: epochs, readOnly: readOnly}
	if t.reads, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, err
	}
	if t.urgent, err = pgxpool.NewWithConfig(context.Background(), awaitingStandbys(config)); err != nil {
		t.reads.Close()
		return nil, err
	}
	t.life, t.stop = context.WithCancel(context.Background())
	t.heads = rowlog.NewMerger(t.life, func(int) {}, t.readHeads)
	return t, nil
}

// call runs one exchange with the server, under a deadline.
func (t *table) call(ctx context.Context, exchange func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	err := exchange(bounded)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if hasCode(err, noSuchFunction) && !t.readOnly {
		// A restore has brought back an earlier schema.
		err = errors.Join(err, migrate(bounded, t.reads.Config().ConnConfig))
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.SeverityUnlocalized != "ERROR" {
		// What broke one connection has most likely broken the idle ones.
		t.urgent.Reset()
		t.reads.Reset()
	}
	return pgconfig.OneLine(err)
}

// query reads in one round trip, with a plan that is made once for each connection.
func (t *table) query(ctx context.Context, pool *pgxpool.Pool, statement string, arguments []any, read func(pgx.Rows) error) error {
	return t.call(ctx, func(ctx context.Context) error {
		var transaction pgx.Batch
		transaction.Queue(keepPlans)
		transaction.Queue(statement, arguments...).Query(read)
		return pool.SendBatch(ctx, &transaction).Close()
	})
}

// change calls a procedure that commits by itself, and answers with whether it has written and with the epoch.
func (t *table) change(ctx context.Context, procedure string, arguments ...any) (written bool, err error) {
	if t.readOnly {
		return false, rowlog.ErrReadOnly
	}
	err = t.call(ctx, func(ctx context.Context) error {
		return t.urgent.AcquireFunc(ctx, func(connection *pgxpool.Conn) error {
			var found epochColumns
			err := connection.QueryRow(ctx, procedure, arguments...).Scan(&written, &found.system, &found.timeline)
			return cmp.Or(err, checkReplicated(connection.Conn().PgConn()), t.epochs.Meet(found.epoch()))
		})
	})
	if written && err == nil {
		t.confirmedAt.Store(new(time.Now()))
	}
	return written, err
}

func (t *table) Last(ctx context.Context) (events.Position, error) {
	var row rowlog.Row
	err := t.query(ctx, t.reads, selectLast, nil, func(cursor pgx.Rows) error {
		_, err := pgx.ForEachRow(cursor, []any{&row.Number, &row.ID}, func() error { return nil })
		return err
	})
	if err != nil {
		return events.Position{}, fmt.Errorf("read the end of the event log: %w", err)
	}
	return row.Position(), nil
}

func (t *table) Rows(ctx context.Context, from, through int64) ([]rowlog.Row, error) {
	return t.queryRows(ctx, selectRows, rowlog.LogColumns, from, through)
}

func (t *table) StreamRows(ctx context.Context, stream string, from, through events.Revision) ([]rowlog.Row, error) {
	return t.queryRows(ctx, selectStreamRows, rowlog.StreamColumns, stream, int64(from), int64(through))
}

func (t *table) queryRows(ctx context.Context, query string, columns func(*rowlog.Row) []any, arguments ...any) (rows []rowlog.Row, err error) {
	err = t.query(ctx, t.reads, query, arguments, func(cursor pgx.Rows) (err error) {
		rows, err = rowlog.ScanRows(cursor, columns)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the event log: %w", err)
	}
	return rows, nil
}

// Close does not wait long for a server that has stopped answering.
func (t *table) Close() error {
	t.stop()
	t.heads.Wait()
	closed := make(chan struct{})
	go func() {
		t.urgent.Close()
		t.reads.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return nil
}
