// Package drand fetches the beacon's rounds from relays. It trusts none of them: a round counts only if it verifies.
package drand

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"flashsale/internal/beacon"
)

const (
	timeout = 3 * time.Second
	// maxAnswerBytes is some twenty times what a round takes.
	maxAnswerBytes = 4 << 10
)

var errNoRelay = errors.New("this node has no --beacon-url; send the round's signature to POST /v1/sales/{sale}/draw")

// Relays serve one chain.
type Relays struct {
	chain  *beacon.Chain
	urls   []*url.URL
	client *http.Client
}

// New checks the relays' URLs, and calls none of them. Without any, every Fetch fails.
func New(chain *beacon.Chain, addresses []string) (*Relays, error) {
	r := &Relays{chain: chain, client: &http.Client{
		Timeout:   timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// A relay must not point the node at other servers.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for i, address := range addresses {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return nil, fmt.Errorf("--beacon-url number %d must begin with https:// or http://, and name a host", i+1)
		}
		// drand's own pages give a relay's address both with the chain and without.
		u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/"+chain.Hash), ""
		r.urls = append(r.urls, u)
	}
	return r, nil
}

// Fetch asks all relays at once, and returns the first signature that verifies. Otherwise it says how each one failed.
func (r *Relays) Fetch(ctx context.Context, round int64) ([]byte, error) {
	if len(r.urls) == 0 {
		return nil, errNoRelay
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signatures, failures := make(chan []byte, len(r.urls)), make(chan string, len(r.urls))
	for _, relay := range r.urls {
		go func() {
			if signature, err := r.ask(ctx, relay, round); err != nil {
				failures <- relay.Host + ": " + err.Error()
			} else {
				signatures <- signature
			}
		}()
	}
	var causes []string
	for range r.urls {
		select {
		case signature := <-signatures:
			return signature, nil
		case cause := <-failures:
			causes = append(causes, cause)
		}
	}
	slices.Sort(causes)
	return nil, errors.New(strings.Join(causes, "; "))
}

// ask leaves the URL out of its errors, since that may hold a password.
func (r *Relays) ask(ctx context.Context, relay *url.URL, round int64) ([]byte, error) {
	address := relay.JoinPath(r.chain.Hash, "public", strconv.FormatInt(round, 10))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d", response.StatusCode)
	}
	var answer struct {
		Signature string `json:"signature"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return nil, fmt.Errorf("its answer is not a round: %w", err)
	}
	signature, err := hex.DecodeString(answer.Signature)
	if err != nil {
		return nil, errors.New("its signature is not in hex")
	}
	return signature, r.chain.Verify(round, signature)
}
