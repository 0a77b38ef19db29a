package pgconfig

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	readOnlyTransaction = "25006"
	eraKey              = "flashsale era"
)

// Primary keeps the pools of one configuration on the server that takes writes.
type Primary struct {
	// era counts the writes that a server has refused for being read-only.
	era atomic.Int64
}

// FollowPrimary makes new connections pass over read-only servers, unless target_session_attrs has a rule of its
// own for choosing. The pools must ask Left before they use a connection again.
func FollowPrimary(config *pgconn.Config) *Primary {
	p := new(Primary)
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.AfterConnect = func(_ context.Context, connection *pgconn.PgConn) error {
		connection.CustomData()[eraKey] = birth{p.era.Load(), readOnly(connection)}
		return nil
	}
	survives := config.OnPgError
	config.OnPgError = func(connection *pgconn.PgConn, refusal *pgconn.PgError) bool {
		if refusal.Code == readOnlyTransaction {
			p.era.Add(1)
		}
		return survives(connection, refusal)
	}
	return p
}

type birth struct {
	era      int64
	readOnly bool
}

// Left reports whether a connection may lead to a former primary. It asks the server nothing.
func (p *Primary) Left(connection *pgconn.PgConn) bool {
	return connection.CustomData()[eraKey] != birth{p.era.Load(), readOnly(connection)}
}

// readOnly is what the server last announced, so that a node that only reads moves on too.
func readOnly(connection *pgconn.PgConn) bool {
	return connection.ParameterStatus("default_transaction_read_only") == "on"
}
