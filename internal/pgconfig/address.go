// Package pgconfig is how the event log and the views both connect to Postgres.
package pgconfig

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Parse never quotes the address: in a malformed one, there is no telling which part is the password.
func Parse(address string) (*pgxpool.Config, error) {
	if !wellFormed(address) {
		return nil, errors.New("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode signs in the password")
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			return nil, OneLine(cause)
		}
		return nil, errors.New("one of its parameters has a bad value")
	}
	config.ConnConfig.Tracer = poolerCheck{}
	return config, nil
}

// wellFormed looks for an @ that a sign in the password has pushed out of place. Part of the password would then
// pass for the host, the database or a parameter, all of which errors name.
func wellFormed(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" || parsed.Opaque != "" {
		return false
	}
	server, query, _ := strings.Cut(address, "?")
	_, server, _ = strings.Cut(server, "://")
	authority, database, hasPath := strings.Cut(server, "/")
	if strings.Count(authority, "@") > 1 || strings.Contains(database+parsed.Fragment, "@") {
		return false
	}
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if strings.Contains(name, "@") || !hasPath && strings.Contains(value, "@") {
			return false
		}
	}
	return true
}

// Servers names the hosts of a configuration.
func Servers(config *pgconn.Config) string {
	servers := []string{net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))}
	for _, other := range config.Fallbacks {
		servers = append(servers, net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port))))
	}
	return strings.Join(slices.Compact(servers), ",")
}

// OneLine joins the lines of an error from pgx, which has one for each attempt to connect, and drops the repeats.
func OneLine(err error) error {
	if err == nil {
		return nil
	}
	return oneLine{err}
}

type oneLine struct{ error }

func (e oneLine) Error() string {
	var lines []string
	for line := range strings.Lines(e.error.Error()) {
		if line = strings.Join(strings.Fields(line), " "); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), ":; ", ": ")
}

func (e oneLine) Unwrap() error {
	return e.error
}
