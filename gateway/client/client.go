// Package client calls a node's HTTP API. Every answer that is not a success is a *Problem.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"flashsale/gateway/api"
)

// Client calls one node. It is safe for concurrent use, and it never retries a write.
type Client struct {
	url  string
	key  string
	http *http.Client
	// silence is how long a stream may go without a heartbeat.
	silence time.Duration
}

// New calls the node at a URL such as http://127.0.0.1:8080. The key is an API key, a buyer's token, or empty.
func New(baseURL, key string) *Client {
	// The slowest answer is an audit, which a node ends after 15 minutes.
	const connectTimeout, answerTimeout = 10 * time.Second, 16 * time.Minute
	return &Client{url: strings.TrimRight(baseURL, "/"), key: key, silence: longestSilence, http: &http.Client{
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout:   connectTimeout,
			ResponseHeaderTimeout: answerTimeout,
			MaxIdleConnsPerHost:   256,
			IdleConnTimeout:       5 * time.Second,
		},
		// Following one would turn a write into a GET, and pass its answer off as the write's.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
}

// Request is any call, for what the typed methods cannot say.
type Request struct {
	Method         string
	Path           string
	Query          url.Values
	IdempotencyKey string
	Body           []byte
	// ContentType is that of JSON if it is empty.
	ContentType string
}

// Open sends a request and returns a successful answer, whose body the caller closes.
func (c *Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	target := c.url + r.Path
	if query := r.Query.Encode(); query != "" {
		target += "?" + query
	}
	// Hiding the reader's type stops net/http from resending a keyed write behind the caller's back.
	var body io.Reader
	if r.Body != nil {
		body = io.NopCloser(bytes.NewReader(r.Body))
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target, body)
	if err != nil {
		return nil, err
	}
	if r.Body != nil {
		request.ContentLength = int64(len(r.Body))
		request.Header.Set("Content-Type", cmp.Or(r.ContentType, "application/json"))
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if r.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", r.IdempotencyKey)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the node at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, readProblem(response)
	}
	return response, nil
}

// answer is a decoded success.
type answer[T any] struct {
	body     T
	status   int
	replayed bool
}

func exchange[T any](ctx context.Context, c *Client, r Request) (answer[T], error) {
	response, err := c.Open(ctx, r)
	if err != nil {
		return answer[T]{}, err
	}
	defer response.Body.Close()
	a := answer[T]{status: response.StatusCode, replayed: response.Header.Get("Idempotent-Replayed") == "true"}
	text, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(text, &a.body)
	}
	if err != nil {
		return answer[T]{}, fmt.Errorf("read the answer to %s %s: %w", r.Method, r.Path, err)
	}
	return a, nil
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	a, err := exchange[T](ctx, c, Request{Method: http.MethodGet, Path: path, Query: query})
	return a.body, err
}

func send[T, Body any](ctx context.Context, c *Client, r Request, body Body) (a answer[T], err error) {
	if r.Body, err = json.Marshal(body); err != nil {
		return a, err
	}
	return exchange[T](ctx, c, r)
}

func (c *Client) text(ctx context.Context, method, path string) (string, error) {
	response, err := c.Open(ctx, Request{Method: method, Path: path})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// given leaves out the parameters that are empty.
func given(parameters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// LargestPage is the most rows that a list gives at once.
const LargestPage = 1000

// allPages reads a list from a cursor to its end.
func allPages[T any](cursor string, read func(cursor string) (rows []T, next string, err error)) (all []T, err error) {
	for {
		var rows []T
		if rows, cursor, err = read(cursor); err != nil {
			return nil, err
		}
		if all = append(all, rows...); cursor == "" {
			return all, nil
		}
	}
}

// Code is the code of the refusal in err, or empty if there is none.
func Code(err error) string {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Code
	}
	return ""
}

// Transient reports whether sending the same request again, with the same key, may get past err:
// there was no answer, or one that says to try later.
func Transient(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return TransientStatus(problem.Status)
	}
	return err != nil
}

// TransientStatus reports whether a status, from a node or a proxy before it, says to try later.
func TransientStatus(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

func readProblem(response *http.Response) *Problem {
	const longest = 1 << 20
	problem := new(Problem)
	if text, err := io.ReadAll(io.LimitReader(response.Body, longest)); err != nil || json.Unmarshal(text, problem) != nil {
		problem = new(Problem)
	}
	problem.Status = response.StatusCode
	return problem
}

// The shapes that the methods take and return, so that a caller needs only this package.
//
//nolint:revive // Package api documents each of them.
type (
	Activity        = api.Activity
	Adjustment      = api.Adjustment
	AdjustmentLine  = api.AdjustmentLine
	Audit           = api.Audit
	Caller          = api.Caller
	Change          = api.Change
	Charge          = api.Charge
	Confirmation    = api.Confirmation
	Demand          = api.Demand
	DemandStep      = api.DemandStep
	Draw            = api.Draw
	FileItem        = api.FileItem
	Finding         = api.Finding
	Item            = api.Item
	ItemDemand      = api.ItemDemand
	ItemFile        = api.ItemFile
	ItemPatch       = api.ItemPatch
	ItemStock       = api.ItemStock
	Limit           = api.Limit
	Line            = api.Line
	LogFormat       = api.LogFormat
	Moment          = api.Moment
	OrderPage       = api.OrderPage
	Patch           = api.Patch
	Payment         = api.Payment
	PaymentPage     = api.PaymentPage
	Problem         = api.Problem
	Projection      = api.Projection
	Purchase        = api.Purchase
	RebuildProgress = api.RebuildProgress
	Refund          = api.Refund
	RefusedEvent    = api.RefusedEvent
	Reservation     = api.Reservation
	Result          = api.Result
	Revenue         = api.Revenue
	Sale            = api.Sale
	SalePage        = api.SalePage
	Seconds         = api.Seconds
	SegmentStock    = api.SegmentStock
	Segments        = api.Segments
	Skipped         = api.Skipped
	Stock           = api.Stock
	Sum             = api.Sum
	Terms           = api.Terms
	Webhook         = api.Webhook
)
