package esdb

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
)

// schemes gives the client's spelling of each scheme. KurrentDB is the server's later name.
var schemes = map[string]string{
	"esdb": "esdb", "esdb+discover": "esdb+discover", "kurrentdb": "esdb", "kurrentdb+discover": "esdb+discover",
}

// IsURL reports whether address has a scheme that Open takes.
func IsURL(address string) bool {
	scheme, _, found := strings.Cut(address, "://")
	return found && schemes[strings.ToLower(scheme)] != ""
}

// parseURL reads a connection string. The client's errors quote what it was given, so it never sees the password.
func parseURL(address string) (*client.Configuration, error) {
	if !IsURL(address) {
		return nil, errors.New("the EventStoreDB URL must begin with esdb://, esdb+discover://, kurrentdb:// or kurrentdb+discover://")
	}
	scheme, rest, _ := strings.Cut(address, "://")
	var credentials string
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		credentials, rest = rest[:at], rest[at+1:]
	}
	config, err := client.ParseConnectionString(schemes[strings.ToLower(scheme)] + "://" + rest)
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return nil, fmt.Errorf("the EventStoreDB URL is invalid: %w", err)
	}
	user, password, _ := strings.Cut(credentials, ":")
	var userErr, passwordErr error
	config.Username, userErr = url.PathUnescape(user)
	config.Password, passwordErr = url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return nil, errors.New("the EventStoreDB URL is invalid: write a % in its user or password as %25")
	}
	config.Logger = client.NoopLogging()
	config.NodePreference = client.NodePreferenceLeader
	config.MaxDiscoverAttempts, config.DiscoveryInterval = 1, 0 // The pool tries again with a new client.
	return config, config.Validate()
}

// seeds are the addresses in the URL.
func seeds(config *client.Configuration) (addresses []string) {
	if len(config.GossipSeeds) == 0 {
		return []string{config.Address}
	}
	for _, seed := range config.GossipSeeds {
		addresses = append(addresses, seed.String())
	}
	return addresses
}
