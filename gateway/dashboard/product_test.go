package dashboard_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/dashboard"
	"flashsale/internal/client"
)

func countdown(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 1, StartsAt: time.Now().Add(50 * time.Hour)})
	product := openTab(t, browser, node.URL+"/ui/product.html?sale=drop")
	product.awaitText(".clock", `Starts in\s2d 01:5\d:\d\d`)
	require.True(t, evaluate[bool](product, find("#buy")+".disabled"))

	_, err := api.ChangeTerms(t.Context(), "drop", client.Patch{StartsAt: &client.Moment{At: time.Now().Add(time.Second)}})
	require.NoError(t, err)
	product.awaitText(".clock", "On sale now")
	product.enter("#buyer", "a")
	product.click("#buy")
	product.awaitText(".clock", "Sold out")
	product.await("the button to be disabled", find("#buy")+".disabled")
}

// lossyProxy passes everything on, but turns the answers to purchases into a 502 while it is losing them.
type lossyProxy struct {
	mutex  sync.Mutex
	losing bool
	keys   []string
}

func (l *lossyProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || request.Method != http.MethodPost {
		return response, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.keys = append(l.keys, request.Header.Get("Idempotency-Key")); l.losing {
		return nil, errors.Join(errors.New("the answer is lost"), response.Body.Close())
	}
	return response, nil
}

// lose switches the losses on or off, and returns the keys of the purchases so far.
func (l *lossyProxy) lose(losing bool) []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.losing = losing
	return l.keys
}

func lostAnswer(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 2, PerUserLimit: new(int64(0))})
	proxy := &lossyProxy{losing: true}
	product := openTab(t, browser, startProxy(t, node.URL, proxy)+"/ui/product.html?sale=drop")
	product.expectFailedRequests("status of 502")
	product.enter("#buyer", "a")
	product.click("#buy")
	product.awaitText("#outcome", ".*Still trying…")
	proxy.lose(false)
	product.awaitText("#outcome", "Reserved for a.*")
	product.awaitText("#left", "1 of 2 left")
	first := proxy.lose(true)
	require.Greater(t, len(first), 1)
	require.Len(t, slices.Compact(slices.Clone(first)), 1)

	// The buyer takes the last unit without hearing so, reloads, and can still find out.
	product.click("#buy")
	product.awaitText(".clock", "Sold out")
	product.do(chromedp.Reload())
	proxy.lose(false)
	product.enter("#buyer", "a")
	product.click("#buy")
	product.awaitText("#outcome", "Reserved for a.*")
	require.Len(t, slices.Compact(proxy.lose(false)), 2, "one key for each purchase")
}

func copiedPage(t *testing.T, browser chromium) {
	const adminKey, secret = "key-of-the-admin", "a-secret-of-at-least-thirty-two-bytes"
	node, api := serve(t, adminKey, "--admin-keys", adminKey, "--buyer-secret", secret)
	createSale(t, api, "drop", client.Terms{Stock: 5})
	tokenOf := func(buyer string) string {
		claims := jwt.MapClaims{"aud": "flashsale", "sub": buyer, "exp": time.Now().Add(time.Hour).Unix()}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
		require.NoError(t, err)
		return token
	}

	// A shop on another origin serves the three files, and nothing else of ours.
	html, err := fs.ReadFile(dashboard.Files, "product.html")
	require.NoError(t, err)
	filledIn := strings.Replace(string(html), `data-gateway="" data-sale="" data-token=""`,
		fmt.Sprintf(`data-gateway=%q data-sale="drop" data-token=%q`, node.URL, tokenOf("u-1")), 1)
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, filledIn) })
	routes.Handle("/product.css", http.FileServerFS(dashboard.Files))
	routes.Handle("/product.js", http.FileServerFS(dashboard.Files))
	shop := httptest.NewServer(routes)
	t.Cleanup(shop.Close)

	copied := openTab(t, browser, shop.URL)
	copied.click("#buy")
	copied.awaitText("#outcome", "Reserved for u-1.*")
	copied.awaitText("#left", "4 of 5 left")
	copied.awaitText("#trial", `\(not shown\)`)

	sample := openTab(t, browser, node.URL+"/ui/product.html?sale=drop")
	sample.expectFailedRequests("status of 401")
	sample.click("#buy")
	sample.awaitText("#outcome", "Please sign in.*")
	sample.enter("#token", tokenOf("u-2"))
	sample.click("#buy")
	sample.awaitText("#outcome", "Reserved for u-2.*")
}
