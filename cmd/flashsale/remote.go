package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"flashsale/gateway/client"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
)

// remoteFlags are for the commands that call a node.
type remoteFlags struct {
	URL nodeURL `name:"url" default:"http://127.0.0.1:8080" help:"The node's address."`
	Key apiKey  `placeholder:"KEY" help:"An API key. The variable keeps it out of the process list."`
}

func (f remoteFlags) client() *client.Client {
	return client.New(string(f.URL), string(f.Key))
}

// nodeURL also takes a bare host:port, as --listen has it.
type nodeURL string

func (u *nodeURL) UnmarshalText(text []byte) error {
	address := strings.TrimSpace(string(text))
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	// The errors do not repeat the address, which may hold a password.
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.RawQuery != "":
		return errors.New("it must look like http://127.0.0.1:8080")
	case parsed.User != nil:
		return errors.New("it cannot hold a user or a password; use --key")
	}
	parsed.Fragment = ""
	*u = nodeURL(parsed.String())
	return nil
}

// apiKey drops the newline that a key read from a file comes with.
type apiKey string

func (k *apiKey) UnmarshalText(text []byte) error {
	if *k = apiKey(strings.TrimSpace(string(text))); strings.ContainsFunc(string(*k), unsafeRune) {
		return errors.New("it has a control character")
	}
	return nil
}

type saleID string

func (id *saleID) UnmarshalText(text []byte) error {
	if *id = saleID(text); !domain.ValidSaleID(string(text)) {
		return fmt.Errorf("%q is not a sale id, which is 1 to 64 letters, digits, hyphens and underscores", text)
	}
	return nil
}

// moment is a time with an offset, in any form that the API takes.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) error {
	if at, ok := input.ParseTime(string(text)); ok {
		m.at = at
		return nil
	}
	return fmt.Errorf("%q is not a time with an offset, such as 2030-11-11T10:00:00+08:00 or 2030-11-11T02:00:00Z", text)
}

// callTimeout bounds one short call to a node.
const callTimeout = 30 * time.Second

// persist makes a short call that is safe to repeat, and repeats it while the node says to try later.
func persist[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	const retryFor = 10 * time.Second
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		result, err := call(ctx)
		if problem, ok := errors.AsType[*client.Problem](err); err == nil || ok && client.Transient(problem) {
			return result, err
		}
		return result, backoff.Permanent(err)
	}, backoff.WithMaxElapsedTime(retryFor))
}

func readStock(ctx context.Context, node *client.Client, sale string) (client.Stock, error) {
	return persist(ctx, func(ctx context.Context) (client.Stock, error) { return node.Stock(ctx, sale) })
}

type whoamiCommand struct {
	remoteFlags
	jsonFlag
}

func (c *whoamiCommand) Run(ctx context.Context) error {
	caller, err := persist(ctx, c.client().Caller)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, caller, func(p *page, caller client.Caller) {
		p.row("Roles", strings.Join(caller.Roles, ", "))
		if caller.Name != nil {
			p.row("Name", *caller.Name)
		}
		if caller.UserID != nil {
			p.row("User", *caller.UserID)
		}
	})
}
