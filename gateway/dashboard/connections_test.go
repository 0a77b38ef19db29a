package dashboard_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// startProxy stands before a node, and answers 502 when its transport fails.
func startProxy(t *testing.T, node string, transport http.RoundTripper) string {
	t.Helper()
	target, err := url.Parse(node)
	require.NoError(t, err)
	// It adds no X-Forwarded-For, which would cost its callers their access to a node without keys.
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
	}}
	proxy.Transport, proxy.ErrorLog = transport, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

// callCounter counts the API calls in progress, open streams included.
type callCounter struct {
	mutex      sync.Mutex
	open, peak int
}

func (c *callCounter) add(calls int) (open, peak int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.open += calls
	c.peak = max(c.peak, c.open)
	return c.open, c.peak
}

func (c *callCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/live"):
		c.add(1)
		context.AfterFunc(request.Context(), func() { c.add(-1) })
	case strings.HasPrefix(path, "/v1/"):
		c.add(1)
		defer c.add(-1)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (c *callCounter) await(t *testing.T, calls int) {
	t.Helper()
	rig.Await(t, fmt.Sprint(calls, " calls in progress"), func() error {
		if open, _ := c.add(0); open != calls {
			return fmt.Errorf("there are %d", open)
		}
		return nil
	})
}

// A browser has six connections to a host, for all of its tabs together.
func fewConnections(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	for i := range 15 {
		createSale(t, api, fmt.Sprint("sale-", i), client.Terms{Stock: int64(i), Segments: 256})
	}
	calls := new(callCounter)
	proxy := startProxy(t, node.URL, calls)

	product := openTab(t, browser, proxy+"/ui/product.html?sale=sale-3")
	product.awaitText("#left", "3 of 3 left")
	calls.await(t, 1)
	evaluate[bool](product, `Object.defineProperty(document, "hidden", {value: true}); document.dispatchEvent(new Event("visibilitychange"))`)
	calls.await(t, 0)

	dashboard := openTab(t, browser, proxy)
	dashboard.awaitText("#remaining", "14")
	dashboard.await("the stock of each listed sale", `document.querySelectorAll("#sales .badge:not(:empty)").length === 12`)
	dashboard.enter("#sale-filter", "sale-0")
	dashboard.awaitText("#sales", `sale-0\s0 left\sSold out`)
	dashboard.requireFitsAPhone()
	calls.await(t, 0)
	_, peak := calls.add(0)
	require.LessOrEqual(t, peak, 2)
}
