// Package postgres is the event log in the schema flashsale_log of a Postgres database, for any number of nodes.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"flashsale/events/internal/rowlog"
)

const (
	poll           = 20 * time.Millisecond
	connectTimeout = 5 * time.Second
)

// Store is an events.Store.
type Store struct {
	*rowlog.Log
}

// Open connects to a database, and creates or migrates the log in it.
func Open(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, false)
}

// OpenReadOnly connects to a log that exists. It needs no right but to read.
func OpenReadOnly(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, true)
}

func open(ctx context.Context, address string, readOnly bool) (*Store, error) {
	config, err := parseAddress(address)
	if err != nil {
		return nil, fmt.Errorf("the Postgres URL of the event log is not valid: %w", err)
	}
	t, err := newTable(config)
	if err != nil {
		return nil, err
	}
	if err := t.prepareSchema(ctx, readOnly); err != nil {
		server := net.JoinHostPort(config.ConnConfig.Host, strconv.Itoa(int(config.ConnConfig.Port)))
		return nil, errors.Join(fmt.Errorf("open the event log in Postgres at %s: %w", server, err), t.Close())
	}
	return &Store{rowlog.New(t, rowlog.Options{ReadOnly: readOnly, Poll: poll})}, nil
}

// parseAddress never quotes the address: in a malformed one, there is no telling which part is the password.
func parseAddress(address string) (*pgxpool.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" || strings.Contains(parsed.Path+parsed.Fragment, "@") {
		return nil, errors.New("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode signs in the password")
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			return nil, cause
		}
		return nil, errors.New("one of its parameters has a bad value")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "flashsale log"
	}
	return config, nil
}
