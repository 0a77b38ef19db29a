package esdb

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
)

// parseURL reads a connection string. The client's errors quote what it was given, so it never sees the password.
func parseURL(address string) (*client.Configuration, error) {
	scheme, rest, found := strings.Cut(address, "://")
	if !found {
		return nil, errors.New("the EventStoreDB URL must begin with esdb:// or esdb+discover://")
	}
	var credentials string
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		credentials, rest = rest[:at], rest[at+1:]
	}
	config, err := client.ParseConnectionString(scheme + "://" + rest)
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
	config.MaxDiscoverAttempts = 1 // The pool tries again with a new client.
	return config, config.Validate()
}

// hosts names the servers in errors.
func hosts(config *client.Configuration) string {
	if len(config.GossipSeeds) == 0 {
		return config.Address
	}
	var seeds []string
	for _, seed := range config.GossipSeeds {
		seeds = append(seeds, seed.String())
	}
	return strings.Join(seeds, ",")
}
