package dashboard_test

import (
	"fmt"
	"html"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/gateway/dashboard"
	"flashsale/test/rig"
)

const shopAdminKey, shopBuyerSecret = "key-of-the-admin", "a-secret-of-at-least-thirty-two-bytes"

// storefront is a shop with one sale. It serves a copy of the product page, and nothing else of ours, on an origin of its own.
type storefront struct {
	// items is the page's data-items.
	items string

	t       *testing.T
	browser chromium
	api     *client.Client
	sale    string
	node    string
	url     string
	// gateway and checkout are what it writes into the page. With its own URL as the gateway, calls pass through meddle.
	gateway, checkout string

	mutex    sync.Mutex
	pages    []string
	requests []*http.Request
	meddler  meddler
}

// meddler stands between the page and the node.
type meddler func(w http.ResponseWriter, r *http.Request, node http.Handler)

func openStorefront(t *testing.T, browser chromium, sale string) *storefront {
	t.Helper()
	// With a node of its own, it shares neither a buyer's rate nor the browser's six connections to a host with other tests.
	node := rig.Serve(t, "--admin-keys", shopAdminKey, "--buyer-secret", shopBuyerSecret).URL
	s := &storefront{t: t, browser: browser, api: client.New(node, shopAdminKey), sale: sale, node: node, gateway: node, checkout: "/checkout?step=pay"}
	t.Cleanup(s.api.Close)
	target, err := url.Parse(node)
	require.NoError(t, err)
	toNode := httputil.NewSingleHostReverseProxy(target)
	toNode.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, toNode) }))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *storefront) serve(w http.ResponseWriter, r *http.Request, node http.Handler) {
	s.mutex.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	pages, meddle := s.pages, s.meddler
	s.mutex.Unlock()
	var number int
	switch _, err := fmt.Sscanf(r.URL.Path, "/page-%d", &number); {
	case err == nil:
		_, _ = fmt.Fprint(w, pages[number])
	case strings.HasPrefix(r.URL.Path, "/product"):
		http.FileServerFS(dashboard.Files).ServeHTTP(w, r)
	case r.URL.Path == "/checkout":
		_, _ = fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,"><h1>Checkout</h1>`)
	case meddle != nil:
		meddle(w, r, node)
	default:
		node.ServeHTTP(w, r)
	}
}

// meddle applies to the pages that are opened after its first call.
func (s *storefront) meddle(m meddler) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.gateway, s.meddler = s.url, m
}

// received returns the requests so far whose path ends in a suffix.
func (s *storefront) received(method, suffix string) (requests []*http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, r := range s.requests {
		if r.Method == method && strings.HasSuffix(r.URL.Path, suffix) {
			requests = append(requests, r)
		}
	}
	return requests
}

// purchaseKeys returns the distinct keys of the purchases that passed through the shop.
func (s *storefront) purchaseKeys() map[string]bool {
	keys := map[string]bool{}
	for _, r := range s.received(http.MethodPost, "/reservations") {
		keys[r.Header.Get("Idempotency-Key")] = true
	}
	return keys
}

func (s *storefront) create(terms client.Terms) {
	s.t.Helper()
	rig.Await(s.t, "the sale to be created", func() error {
		_, _, err := s.api.CreateSale(s.t.Context(), s.sale, terms)
		return err
	})
}

func (s *storefront) token(buyer string, more jwt.MapClaims) string {
	s.t.Helper()
	claims := jwt.MapClaims{"aud": "flashsale", "sub": buyer, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, more)
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(shopBuyerSecret))
	require.NoError(s.t, err)
	return token
}

// pageFor returns the address of the page as the shop fills it in for the holder of a token.
func (s *storefront) pageFor(token string) string {
	s.t.Helper()
	blank, err := fs.ReadFile(dashboard.Files, "product.html")
	require.NoError(s.t, err)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	filledIn := string(blank)
	for name, value := range map[string]string{"gateway": s.gateway, "sale": s.sale, "items": s.items, "token": token, "checkout": s.checkout} {
		filledIn = strings.Replace(filledIn, "data-"+name+`=""`, "data-"+name+`="`+html.EscapeString(value)+`"`, 1)
	}
	s.pages = append(s.pages, filledIn)
	return fmt.Sprint(s.url, "/page-", len(s.pages)-1)
}

// visit opens the page for a buyer, with scripts that run before the page's own.
func (s *storefront) visit(buyer string, scripts ...string) shopperTab {
	s.t.Helper()
	return s.open(s.pageFor(s.token(buyer, nil)), scripts...)
}

func (s *storefront) open(address string, scripts ...string) shopperTab {
	s.t.Helper()
	p := shopperTab{openTab(s.t, s.browser, "about:blank")}
	for _, script := range scripts {
		_, err := chromedp.Call(p.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
		require.NoError(s.t, err)
	}
	p.do(chromedp.Navigate(address))
	return p
}

// buy makes a purchase from the shop's server.
func (s *storefront) buy(purchase client.Purchase) client.Reservation {
	s.t.Helper()
	reservation, _, err := s.api.Reserve(s.t.Context(), s.sale, purchase)
	require.NoError(s.t, err)
	return reservation
}

// ok fails the test if a call to the node did.
func (s *storefront) ok(_ any, err error) {
	s.t.Helper()
	require.NoError(s.t, err)
}

func (s *storefront) startIn(d time.Duration) {
	s.t.Helper()
	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{StartsAt: &client.Moment{At: time.Now().Add(d)}}))
}

// Scripts that change the browser under the page.
const (
	// hastyTimers makes every wait a fifth as long. That still keeps a page below a buyer's rate.
	hastyTimers = `{ const wait = setTimeout; window.setTimeout = (run, ms) => wait(run, ms / 5); }`
	// aloneTab hears nothing from other tabs and reads nothing unasked: another device, between two of its reads.
	aloneTab = `{ window.BroadcastChannel = class { postMessage() {} }; const wait = setTimeout;
		window.setTimeout = (run, ms) => /refresh/.test(run) ? 0 : wait(run, ms); }`
	blockedStorage = `for (const name of ["localStorage", "sessionStorage"])
		Object.defineProperty(window, name, { get() { throw new DOMException("denied", "SecurityError"); } });`
)

// shopperTab is an open product page.
type shopperTab struct{ *tab }

func (p shopperTab) choose(item string) {
	p.t.Helper()
	p.click(fmt.Sprintf("#items input[value=%q]", item))
}

func (p shopperTab) awaitButton(label string, enabled bool) {
	p.t.Helper()
	p.awaitText(fmt.Sprintf(`#buy[aria-disabled="%t"]`, !enabled), label)
}

func (p shopperTab) awaitFocus(selector string) {
	p.t.Helper()
	p.await("the focus to be on "+selector, "document.activeElement === "+find(selector))
}

// reservation returns the id of the first one shown.
func (p shopperTab) reservation() string {
	p.t.Helper()
	p.await("a reservation", find("#reservations li"))
	return evaluate[string](p.tab, find("#reservations li")+".dataset.key")
}

// inspect requires the present state to fit 320 pixels with nothing cut off, and takes its screenshots if they are wanted.
func (p shopperTab) inspect(state string) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(320, 640))
	require.Empty(p.t, evaluate[[]string](p.tab, `[...document.querySelectorAll("body *:not(svg *, input)")]
		.filter(e => e.checkVisibility() && (e.getBoundingClientRect().right > 320 || e.clientWidth && e.scrollWidth > e.clientWidth + 1))
		.map(e => e.outerHTML.slice(0, 80))`), "%s does not fit", state)
	p.screenshot(state + "-phone")
	p.do(chromedp.EmulateViewport(1100, 800))
	p.screenshot(state + "-desktop")
}
