package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func (p *tab) centreOf(selector string) []float64 {
	p.t.Helper()
	return evaluate[[]float64](p, `(r => [r.x + r.width / 2, r.y + r.height / 2])(`+find(selector)+".getBoundingClientRect())")
}

func (p *tab) awaitInView(selector string) {
	p.t.Helper()
	p.await(selector+" to be in view", `(r => r.height > 0 && r.top >= 0 && r.bottom <= innerHeight)(`+find(selector)+".getBoundingClientRect())")
}

func (s *storefront) testOpening() {
	s.create(client.Terms{Stock: 5, PerUserLimit: new(int64(3)), EarlyStartsAt: time.Now(), StartsAt: time.Now().Add(time.Hour)})
	p := s.visit("ada")
	p.awaitText("#about", "Early access is open.*")
	at := p.centreOf("#buy")
	click := func(count int) { p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(count))) }
	click(1)
	click(2)
	s.startIn(0)
	p.awaitButton("Reserve", true)
	require.Equal(s.t, at, p.centreOf("#buy"))
	click(3)
	p.awaitText(".status", "Reserved")
	at = p.centreOf(".cancel")
	click(3)
	require.False(s.t, evaluate[bool](p.tab, find("#leaving")+".open"), "the clicks after it are repeats")
}

func (s *storefront) testReloadInOutage() {
	s.create(client.Terms{Stock: 1})
	s.buy(client.Purchase{UserID: "ada"})
	var failing atomic.Pointer[string]
	failing.Store(new("/"))
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if strings.Contains(r.URL.Path, *failing.Load()) {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada", hastyTimers, recordWaits)
	p.awaitText("#phase", "Reconnecting….*")
	failing.Store(new("/reservations"))
	p.awaitText("#left", "0 of 1 left")
	p.awaitText("#phase", "Reconnecting…")
	p.awaitButton("Reconnecting…", false)
	s.awaitRequests(http.MethodGet, "/reservations", 4)
	p.requireFrequentReads()
	failing.Store(new("nothing"))
	p.awaitText(".status", "Reserved")
}

// recordWaits keeps, in window.waits, how long the page meant to wait before each read of the reservations.
const recordWaits = `{ const wait = setTimeout; window.waits = [];
	window.setTimeout = (run, ms) => (/refresh/.test(run) && waits.push(ms), wait(run, ms)); }`

func (p shopperTab) requireFrequentReads() {
	p.t.Helper()
	p.await("three reads", "waits.length >= 3")
	require.Less(p.t, evaluate[float64](p.tab, "Math.max(...waits)"), 5000.0)
}

func (s *storefront) testLatePayment() {
	s.create(client.Terms{Stock: 1, HoldSeconds: 1})
	hold := s.buy(client.Purchase{UserID: "ada"})
	p := s.visit("ada", hastyTimers, recordWaits)
	p.awaitText(".status", "Expired")
	evaluate[int](p.tab, "waits.length = 0")
	p.requireFrequentReads()
	s.ok(s.api.Retake(s.t.Context(), hold.ID, ""))
	p.awaitText(".status", "Paid")
}

func (s *storefront) testExcess() {
	s.create(client.Terms{Stock: 9, PerUserLimit: new(int64(4))})
	p := s.visit("ada")
	p.enter("#quantity", "6")
	p.do(chromedp.Click(chromedp.CSS("#buy")))
	p.awaitText("#problem", "You can have up to 4. Choose fewer.")
	p.awaitButton("Choose fewer", false)
	p.inspect("excess")
	require.Equal(s.t, "6", evaluate[string](p.tab, find("#quantity")+".value"))
	s.requireStatuses("ada")

	p.enter("#quantity", "3")
	p.click("#buy")
	s.ok(s.api.Confirm(s.t.Context(), p.reservation(), ""))
	p.awaitButton("Reserve more", true)
	p.awaitText("#problem", "")
}

func (s *storefront) testRefusalInView() {
	var terms client.Terms
	for size := range 8 {
		terms.Items = append(terms.Items, client.Item{ID: fmt.Sprint(38 + size), Stock: 1})
	}
	s.create(terms)
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost {
			if _, _, err := s.api.Reserve(s.t.Context(), s.sale, client.Purchase{UserID: "bob", Item: "40"}); err != nil {
				s.t.Error(err)
			}
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada")
	p.expectFailedRequests("status of 409")
	p.do(chromedp.EmulateViewport(360, 560))
	p.choose("40")
	p.awaitButton("Reserve", true)
	evaluate[bool](p.tab, `(b => (b.scrollIntoView({block: "end"}), b.click(), true))(`+find("#buy")+")")
	p.awaitText("#problem", "Sorry, that has just sold out.")
	p.awaitInView("#problem")
}
