// Package postgres is the event log in the schema flashsale_log of a Postgres database, for any number of nodes.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/internal/pgconfig"
)

const (
	poll           = 20 * time.Millisecond
	connectTimeout = 5 * time.Second
)

// Store is an events.Store.
type Store struct {
	*rowlog.Log
	table *table
}

var _ events.Store = (*Store)(nil)

// Open connects to a database, and creates or migrates the log in it.
func Open(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, false)
}

// OpenReadOnly connects to a log that exists. It needs no right but to read.
func OpenReadOnly(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, true)
}

func open(ctx context.Context, address string, readOnly bool) (*Store, error) {
	config, err := pgconfig.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the Postgres URL of the event log is not valid: %w", err)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "flashsale log"
	}
	epochs := new(events.Epochs)
	if !readOnly {
		primary := pgconfig.FollowPrimary(&config.ConnConfig.Config)
		passOverEndedEpochs(&config.ConnConfig.Config, epochs)
		config.PrepareConn = func(_ context.Context, connection *pgx.Conn) (bool, error) {
			return !primary.Left(connection.PgConn()) && !inEndedEpoch(connection.PgConn(), epochs), nil
		}
	}
	t, err := newTable(config, epochs, readOnly)
	if err != nil {
		return nil, err
	}
	if err = t.prepareSchema(ctx); err == nil {
		_, err = t.Head(ctx, events.FormatStream().String()) // The epoch is known from here on.
	}
	if err != nil {
		server := pgconfig.Servers(&config.ConnConfig.Config)
		return nil, errors.Join(fmt.Errorf("open the event log in Postgres at %s: %w", server, pgconfig.OneLine(err)), t.Close())
	}
	return &Store{rowlog.New(t, rowlog.Options{ReadOnly: readOnly, Poll: poll}), t}, nil
}

// Head implements events.Store.
func (s *Store) Head(ctx context.Context, stream events.Stream) (events.Ref, error) {
	head, _, err := s.table.readHead(ctx, stream.String(), noRows)
	head.Stream = stream
	return head, err
}

// Epochs implements events.Store.
func (s *Store) Epochs() *events.Epochs {
	return s.table.epochs
}

// Size implements events.Store. It counts the table of appends and its indexes.
func (s *Store) Size(ctx context.Context) (bytes int64, err error) {
	err = s.table.call(ctx, func(ctx context.Context) error {
		return s.table.reads.QueryRow(ctx, `SELECT pg_total_relation_size('flashsale_log.appends')`).Scan(&bytes)
	})
	if err != nil {
		return 0, fmt.Errorf("read the size of the event log: %w", err)
	}
	return bytes, nil
}
