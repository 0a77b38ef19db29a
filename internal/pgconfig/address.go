// Package pgconfig is how the event log and the views both connect to Postgres.
package pgconfig

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var errMalformed = errors.New("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode signs in the password")

// Parse reads a URL as psql does. It never quotes the address: in a malformed one, there is no telling which part is the password.
func Parse(address string) (*pgxpool.Config, error) {
	if !wellFormed(address) {
		return nil, errMalformed
	}
	config, err := pgxpool.ParseConfig(address)
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = ""
		cause := strings.TrimPrefix(failure.Error(), "cannot parse ``: ")
		if strings.HasPrefix(cause, "failed to parse as URL") { // That error quotes the part at fault.
			return nil, errMalformed
		}
		err = errors.New(cause)
	}
	if err != nil {
		return nil, OneLine(err)
	}
	config.ConnConfig.Tracer = poolerCheck{}
	return config, nil
}

// wellFormed looks for an @ that a sign in the password has pushed out of place. Part of the password would then
// pass for the host, the database or a parameter, all of which errors name. net/url is no help, since it refuses lists of hosts.
func wellFormed(address string) bool {
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return false
	}
	if user, server, found := strings.Cut(rest, "@"); found && !strings.Contains(user, "/") {
		if _, query, _ := strings.Cut(user, "?"); strings.Contains(query, "=") {
			return false // The @ may as well be in a parameter.
		}
		rest = server
	}
	server, query, _ := strings.Cut(rest, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if strings.Contains(name, "@") || !strings.Contains(server, "/") && strings.Contains(value, "@") {
			return false
		}
	}
	return !strings.Contains(server, "@")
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
