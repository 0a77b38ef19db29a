package webhooks

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
	"flashsale/test/rig/proxy"
)

// behindProxy is a receiver with HTTPS that offers HTTP/2, and the network on the way to it.
func behindProxy(t *testing.T) (*receiver, *proxy.Proxy) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(server.Close)
	network := proxy.Start(t, server.Listener.Addr().String())
	target, err := parseTarget("https://" + network.Address)
	require.NoError(t, err)

	r := newReceiver(target, nil, time.Minute)
	// The transport chooses its protocols when it is first used, and would go by a TLS configuration that it found then.
	r.transport.CloseIdleConnections()
	r.transport.TLSClientConfig = cmp.Or(r.transport.TLSClientConfig, new(tls.Config))
	r.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	r.transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	return r, network
}

func TestTheAttemptAfterASilentOneHasANewConnection(t *testing.T) {
	t.Parallel()
	r, network := behindProxy(t)
	require.Nil(t, r.post(t.Context(), "first", nil))
	network.Silence()
	r.timeout = 200 * time.Millisecond
	require.ErrorContains(t, r.post(t.Context(), "silent", nil), "did not answer within")
	r.timeout = 10 * time.Second
	require.Nil(t, r.post(t.Context(), "next", nil))
}

func TestASilentHandshakeEndsWithItsAttempt(t *testing.T) {
	t.Parallel()
	r, network := behindProxy(t)
	network.DropReplies()
	r.timeout = 100 * time.Millisecond
	for range 3 {
		require.ErrorContains(t, r.post(t.Context(), "silent", nil), "did not answer within")
	}
	rig.Await(t, "the connections to be closed", func() error {
		if open := network.Connections(); open > 0 {
			return fmt.Errorf("%d are open", open)
		}
		return nil
	})
}
