package webhooks

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// maxAnswerBytes of an answer are read, for up to answerTime, only so that its connection can be used again.
	maxAnswerBytes = 64 << 10
	answerTime     = 250 * time.Millisecond
	maxRetryAfter  = time.Minute
)

// receiver makes signed requests to one URL. It uses a transport and no client, so it cannot follow a redirect.
type receiver struct {
	target
	signers   []*standardwebhooks.Webhook
	transport *http.Transport
	timeout   time.Duration
}

func newReceiver(t target, signers []*standardwebhooks.Webhook, timeout time.Duration) *receiver {
	// With HTTP/1.1, a request that times out closes its connection. HTTP/2 would send the retries down a dead connection,
	// and gains nothing for one request at a time.
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &receiver{target: t, signers: signers, timeout: timeout, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, Protocols: protocols,
		IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes, DisableCompression: true,
	}}
}

// failure is an attempt that was not accepted. Its error has nothing that the receiver wrote, and of the URL only the
// host and port.
type failure struct {
	error
	// connected is false if nothing was sent, so that the delivery cannot be the cause.
	connected, timedOut bool
	// status is 0 if there was no answer.
	status     int
	retryAfter time.Duration
}

// post makes one attempt, and returns nil if it is accepted.
func (r *receiver) post(ctx context.Context, id string, body []byte) *failure {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{ // The transport asks for a second connection if an idle one turns out to be closed.
		GetConn: func(string) { connected.Store(false) }, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	request, err := r.request(httptrace.WithClientTrace(ctx, trace), id, body)
	if err != nil {
		return &failure{error: r.explain(err)}
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		r.transport.CloseIdleConnections() // This also ends a dial or a handshake, which would outlive its request.
		return &failure{error: r.explain(err), connected: connected.Load(), timedOut: errors.Is(err, context.DeadlineExceeded)}
	}
	defer response.Body.Close()
	defer time.AfterFunc(answerTime, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // The status has decided.
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		text += ", and redirects are not followed"
	}
	return &failure{error: errors.New(text), connected: true, status: status, retryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now())}
}

func (r *receiver) request(ctx context.Context, id string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now, signatures := time.Now(), make([]string, len(r.signers))
	for i, signer := range r.signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return nil, err
		}
	}
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "flashsale")
	// This is not sent. It lets the transport try a new connection when the receiver has just closed an idle one.
	request.Header["Idempotency-Key"] = nil
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// explain passes on only the kinds of error that cannot quote the request or the answer.
func (r *receiver) explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the receiver did not answer within %s", r.timeout)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		if network.Op == "read" || network.Op == "write" {
			return fmt.Errorf("the connection to the receiver broke: %w", network.Err)
		}
		return fmt.Errorf("cannot reach the receiver: %w", network.Err)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the receiver does not speak TLS")
	}
	return errors.New("the receiver closed the connection, or did not answer in HTTP")
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
