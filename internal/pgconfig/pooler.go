package pgconfig

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const pooledKey = "flashsale pooled"

// OwnsSession reports whether a connection leads straight to the server, so that what it sets is seen by no other client.
func OwnsSession(connection *pgconn.PgConn) bool {
	return connection.CustomData()[pooledKey] == false
}

// poolerCheck keeps a connection that leads to a pooler, such as PgBouncer, from naming prepared statements: its next
// transaction may run in another session, and other clients get this one. Direct connections keep them.
//
// It is a tracer because no other hook of pgx can change one connection's settings after it has reached the server.
type poolerCheck struct{}

func (poolerCheck) TraceConnectStart(ctx context.Context, data pgx.TraceConnectStartData) context.Context {
	config := data.ConnConfig // This connection's own copy.
	next := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, connection *pgconn.PgConn) error {
		pooled, err := isPooled(ctx, connection, config)
		connection.CustomData()[pooledKey] = pooled
		if pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		if err != nil || next == nil {
			return err
		}
		return next(ctx, connection)
	}
	return ctx
}

// isPooled goes by the process id that a connection is greeted with, which a pooler has to invent.
func isPooled(ctx context.Context, connection *pgconn.PgConn, config *pgx.ConnConfig) (bool, error) {
	if config.ConnectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
	}
	results, err := connection.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return false, fmt.Errorf("ask for the session's process id: %w", err)
	}
	return string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(connection.PID()), 10), nil
}

func (poolerCheck) TraceConnectEnd(context.Context, pgx.TraceConnectEndData) {}

func (poolerCheck) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (poolerCheck) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
