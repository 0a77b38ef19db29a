package dashboard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// requireStatuses checks the node's own record of a buyer's reservations, newest first.
func (s *storefront) requireStatuses(buyer string, want ...string) {
	s.t.Helper()
	response, err := s.api.Open(s.t.Context(), client.Request{
		Method: http.MethodGet, Path: "/v1/sales/" + s.sale + "/reservations", Query: url.Values{"user_id": {buyer}},
	})
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	var list struct{ Reservations []struct{ Status string } }
	require.NoError(s.t, json.NewDecoder(response.Body).Decode(&list))
	var got []string
	for _, reservation := range list.Reservations {
		got = append(got, reservation.Status)
	}
	require.Equal(s.t, want, got)
}

func (s *storefront) awaitRequests(method, suffix string, count int) {
	s.t.Helper()
	rig.Await(s.t, fmt.Sprint(count, " of ", method, " ", suffix), func() error {
		if got := len(s.received(method, suffix)); got < count {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

func (s *storefront) testRepeats() {
	s.create(client.Terms{Stock: 9, PerUserLimit: new(int64(3))})
	p := s.visit("ada")
	p.awaitButton("Reserve", true)
	require.True(s.t, evaluate[bool](p.tab, find("#buy")+".click(), "+find("#buy")+".click(), true"))
	p.awaitText(".checkout", "Go to checkout")
	// The second half of a slow double click lands on what has appeared since.
	p.do(chromedp.DoubleClick(chromedp.CSS(".cancel")))
	require.False(s.t, evaluate[bool](p.tab, find("#leaving")+".open"))
	s.requireStatuses("ada", "held")

	p = s.visit("bob")
	p.awaitButton("Reserve", true)
	focusAndHold := func(repeats ...bool) {
		evaluate[bool](p.tab, find("#buy")+".focus(), true")
		for _, repeat := range repeats {
			p.pressEnter(repeat)
		}
	}
	focusAndHold(false, true, true, true)
	s.ok(s.api.Confirm(s.t.Context(), p.reservation(), ""))
	p.do(chromedp.Reload())
	p.awaitButton("Reserve more", true)
	focusAndHold(true, true)
	p.awaitButton("Reserve more", true)
	s.requireStatuses("bob", "confirmed")
	focusAndHold(false)
	p.awaitText(".status", "Reserved")
	s.requireStatuses("bob", "held", "confirmed")
}

func (s *storefront) testTwoTabs() {
	s.create(sneakerSale(3))
	first, nearby := s.visit("ada"), s.visit("ada")
	same, other, late := s.visit("ada", aloneTab), s.visit("ada", aloneTab), s.visit("ada", aloneTab)
	for _, p := range []shopperTab{same, other, late} {
		p.await("the tab's only read", `performance.getEntriesByType("resource").some(e => new URL(e.name).pathname.endsWith("/reservations"))`)
	}
	other.expectFailedRequests("status of 422")
	first.choose("8")
	first.click("#buy")
	id := first.reservation()
	require.Equal(s.t, id, nearby.reservation())
	for item, p := range map[string]shopperTab{"8": same, "US 9.5": other} {
		p.choose(item)
		p.click("#buy")
		p.awaitText(".checkout", "Go to checkout")
		require.Equal(s.t, id, p.reservation())
		p.awaitText("#problem", "")
	}
	s.requireStatuses("ada", "held")

	// A tab that missed all of it still buys, once that reservation is over.
	s.ok(s.api.Cancel(s.t.Context(), id))
	late.choose("8")
	late.click("#buy")
	late.awaitText(".status", "Reserved")
	s.requireStatuses("ada", "held", "cancelled")
}

// Six streams would take all of the browser's connections to the gateway.
func (s *storefront) testManyWindows() {
	s.create(client.Terms{Stock: 5})
	var p shopperTab
	for range 7 {
		p = s.visit("ada")
		p.awaitText("#left", "5 of 5 left")
	}
	p.click("#buy")
	p.awaitText(".status", "Reserved")
}

func (s *storefront) testLostAnswer() {
	s.create(client.Terms{Stock: 1, PerUserLimit: new(int64(3))})
	var offline atomic.Bool
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost {
			offline.Store(true)
			node.ServeHTTP(httptest.NewRecorder(), r)
		}
		if offline.Load() {
			panic(http.ErrAbortHandler)
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada", blockedStorage)
	p.expectFailedRequests("net::ERR_")
	p.click("#buy")
	p.awaitButton("It is busy. Still trying…", false)
	p.inspect("retrying")
	p.do(chromedp.Navigate("about:blank"))
	s.meddle(nil)
	p.do(chromedp.Navigate(s.pageFor(s.token("ada", nil))))
	p.awaitText(".status", "Reserved")
	s.requireStatuses("ada", "held")
}

func (s *storefront) testBusy() {
	s.create(client.Terms{Stock: 5, PerUserLimit: new(int64(3))})
	var refusals atomic.Int64
	refusals.Store(8)
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost && refusals.Add(-1) >= 0 {
			http.Error(w, "<h1>Service Unavailable</h1>", http.StatusServiceUnavailable)
			return
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada", hastyTimers)
	p.click("#buy")
	p.awaitText("#problem", "We could not get an answer. Try again.*")
	p.click("#buy")
	p.awaitText(".status", "Reserved")
	p.awaitText("#problem", "")
	require.Len(s.t, s.received(http.MethodPost, "/reservations"), 9)
	require.Len(s.t, s.purchaseKeys(), 1)
}

// firstWriteOnly lets the first message of a stream through, and then swallows the rest.
type firstWriteOnly struct {
	http.ResponseWriter
	written bool
	// messages counts those that were let through, on all streams.
	messages *atomic.Int64
}

func (f *firstWriteOnly) Write(message []byte) (int, error) {
	if f.written {
		return len(message), nil
	}
	f.written = true
	f.messages.Add(1)
	return f.ResponseWriter.Write(message)
}

func (f *firstWriteOnly) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (s *storefront) testStalledStream() {
	s.create(client.Terms{Stock: 5, StartsAt: time.Now().Add(time.Hour)})
	var messages atomic.Int64
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/live") {
			w = &firstWriteOnly{ResponseWriter: w, messages: &messages}
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada", hastyTimers)
	p.awaitButton("Not open yet", false)
	rig.Await(s.t, "the stream's only message", func() error {
		if messages.Load() == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	s.startIn(0)
	p.awaitButton("Reserve", true)
	require.Greater(s.t, len(s.received(http.MethodGet, "/stock")), 1)
	p.click("#buy")
	p.awaitText("#left", "4 of 5 left")
}

func (s *storefront) testWrongClock() {
	s.create(client.Terms{Stock: 5, StartsAt: time.Now().Add(3 * time.Minute), HoldSeconds: 180})
	var tabs []shopperTab
	for _, minutes := range []int{5, -5} {
		p := s.visit(fmt.Sprint("off-by-", minutes), fmt.Sprintf(`{ const Right = Date; window.Date = class extends Right {
			static now() { return Right.now() + %d * 60000; }
			constructor(...time) { super(...(time.length ? time : [Date.now()])); } }; }`, minutes))
		p.awaitText(".clock", `Starts in\s0(3:0[0-2]|[12]:\d\d)`)
		p.awaitButton("Not open yet", false)
		tabs = append(tabs, p)
	}
	s.startIn(time.Second)
	for _, p := range tabs {
		p.click("#buy")
		p.awaitText(".figure strong", `0(3:00|2:\d\d)`)
	}
}

func (s *storefront) testRefusalsClear() {
	s.create(client.Terms{Name: "Field notebook", Stock: 1})
	// Something happens after the click and before the purchase reaches the node.
	meanwhile := make(chan func() error, 1)
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost {
			if err := (<-meanwhile)(); err != nil {
				s.t.Error(err)
			}
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada")
	p.expectFailedRequests("status of 409")
	meanwhile <- func() error {
		_, _, err := s.api.Reserve(s.t.Context(), s.sale, client.Purchase{UserID: "bob"})
		return err
	}
	p.click("#buy")
	p.awaitText("#problem", "Sorry, that has just sold out.")
	p.awaitButton("Sold out", false)
	p.inspect("refused")
	_, _, err := s.api.Adjust(s.t.Context(), s.sale, 1, "")
	require.NoError(s.t, err)
	p.awaitText("#problem", "")

	meanwhile <- func() error {
		_, err := s.api.Pause(s.t.Context(), s.sale)
		return err
	}
	p.click("#buy")
	p.awaitText("#problem", "The sale is paused.*")
	p.awaitButton("Paused", false)
	s.ok(s.api.Resume(s.t.Context(), s.sale))
	p.awaitText("#problem", "")
	p.awaitButton("Reserve", true)
}

func (s *storefront) testTooManyHolds() {
	s.create(client.Terms{Stock: 5})
	for range 20 {
		s.ok(s.api.Cancel(s.t.Context(), s.buy(client.Purchase{UserID: "ada"}).ID))
	}
	p := s.visit("ada")
	p.expectFailedRequests("status of 409")
	p.click("#buy")
	p.awaitText("#problem", "You have left too many reservations unpaid.* Ask the shop for help.")
}

func (s *storefront) testAdvice() {
	p := s.open("about:blank", hastyTimers)
	p.expectFailedRequests("status of 40[134]")
	p.do(chromedp.Navigate(s.pageFor(s.token("ada", nil))))
	p.awaitText("#name", "We cannot find this sale")
	p.awaitText("#phase", "Check the link.*")
	p.inspect("unknown")
	s.create(client.Terms{Name: "Field notebook", Stock: 5})
	p.awaitButton("Reserve", true)

	for token, advice := range map[string]string{
		s.token("ada", jwt.MapClaims{"exp": time.Now().Add(-time.Hour).Unix()}): "Your sign-in has expired.*sign in again.",
		s.token("ada", jwt.MapClaims{"sales": []string{"another"}}):             "Your sign-in is not for this sale. Open .*",
		"eyJ…": "Your sign-in has expired or is not valid.*",
	} {
		p.do(chromedp.Navigate(s.pageFor(token)))
		p.awaitText("#problem", advice)
		p.awaitButton("Sign in to buy", false)
	}
	p.do(chromedp.Navigate(s.pageFor("")))
	p.awaitButton("Sign in to buy", false)
	p.awaitText("#trial", `\(not shown\)`)
	p.inspect("signed-out")
	p.do(chromedp.Navigate(s.node + "/ui/product.html?sale=.."))
	p.awaitText("#name", "No sale is named")
}

func (s *storefront) testAddresses() {
	s.create(client.Terms{Stock: 5})
	hold := s.buy(client.Purchase{UserID: "ada"})
	token, elsewhere := s.token("ada", nil), s.url+"/crafted"
	crafted := url.Values{"gateway": {elsewhere}, "checkout": {elsewhere}, "sale": {"another"}, "token": {s.token("eve", nil)}}.Encode()
	s.meddle(nil)
	p := s.open(s.pageFor(token)+"?"+crafted+"#"+crafted, `console.error = (message) => (window.complaint = message)`)
	p.awaitText(".checkout", "Go to checkout")
	require.Equal(s.t, s.url+"/checkout?step=pay&reservation="+hold.ID, evaluate[string](p.tab, find(".checkout")+".href"))

	for _, s.checkout = range []string{"javascript:alert(1)", " JaVa\tscript:alert(1)", "data:text/html,x", "https://"} {
		p.do(chromedp.Navigate(s.pageFor(token)))
		p.awaitText(".cancel", "Give it up")
		require.Empty(s.t, evaluate[string](p.tab, find(".checkout")+".href"))
		require.Contains(s.t, evaluate[string](p.tab, "complaint"), "data-checkout")
	}
	for _, r := range s.received(http.MethodGet, "") {
		require.NotContains(s.t, r.URL.Path, "crafted")
		require.NotContains(s.t, r.URL.String()+r.Referer(), token)
	}
}

func (s *storefront) testTrial() {
	s.create(client.Terms{Name: "Field notebook", Stock: 5})
	for buyer, script := range map[string]string{"ada": "", "bob": blockedStorage} {
		p := s.open(s.node+"/ui/product.html?sale="+s.sale, script)
		p.expectFailedRequests("status of 401")
		p.awaitText("#problem", "Please sign in.*")
		evaluate[bool](p.tab, fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("input"))))(%s)`, s.token(buyer, nil)+" ", find("#token")))
		p.click("#buy")
		p.awaitText("#outcome", "Reserved for "+buyer+".*")
		if script == "" {
			p.do(chromedp.Reload())
			p.awaitText("#outcome", "Reserved for "+buyer+".*")
			p.inspect("trial")
		}
	}
}
