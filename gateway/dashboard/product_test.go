package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestProductPage(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*storefront){
		"a hold is changed, paid for and refunded":     (*storefront).testPurchase,
		"a hold expires or is cancelled elsewhere":     (*storefront).testHoldsEnd,
		"prices are shown and kept":                    (*storefront).testPrices,
		"money has the node's decimals":                (*storefront).testDecimals,
		"some items of a catalogue":                    (*storefront).testSomeItems,
		"a draw is not offered for an ended item":      (*storefront).testItemWindowsInADraw,
		"a whole draw":                                 (*storefront).testDraw,
		"winners and losers are told, and check it":    (*storefront).testDrawResult,
		"a draw by beacon is awaited and checked":      (*storefront).testBeacon,
		"a seed that does not fit is pointed out":      (*storefront).testWrongSeed,
		"an entry for several is not promised a turn":  (*storefront).testLargeEntry,
		"leaving the line never gives up a win":        (*storefront).testLeavingRace,
		"the opening moves nothing and drops no click": (*storefront).testOpening,
		"a hold is back at once after an outage":       (*storefront).testReloadInOutage,
		"a quantity is never changed silently":         (*storefront).testExcess,
		"a late payment is shown within seconds":       (*storefront).testLatePayment,
		"a refusal is scrolled into view":              (*storefront).testRefusalInView,
		"the waiting list":                             (*storefront).testWaitingList,
		"early access":                                 (*storefront).testEarlyAccess,
		"the keyboard alone":                           (*storefront).testKeyboard,
		"any sale's text stays text and fits":          (*storefront).testText,
		"too many unpaid holds":                        (*storefront).testTooManyHolds,
		"a purged sale":                                (*storefront).testPurged,
		"one purchase for a double click or held key":  (*storefront).testRepeats,
		"one purchase for two tabs":                    (*storefront).testTwoTabs,
		"seven windows in view can still buy":          (*storefront).testManyWindows,
		"a hold whose answer was lost is shown":        (*storefront).testLostAnswer,
		"a 503 is retried with its key":                (*storefront).testBusy,
		"a stalled stream gives way to polling":        (*storefront).testStalledStream,
		"countdowns go by the server's clock":          (*storefront).testWrongClock,
		"a refusal clears when it is no longer true":   (*storefront).testRefusalsClear,
		"what cannot work is said in words to act on":  (*storefront).testAdvice,
		"a link cannot send a shopper elsewhere":       (*storefront).testAddresses,
		"the node's own page can be tried in any case": (*storefront).testTrial,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(openStorefront(t, browser, regexp.MustCompile(`\W+`).ReplaceAllString(name, "-")))
		})
	}
}

func sneakerSale(limit int64) client.Terms {
	return client.Terms{Name: "Trail Runner 2, Moss", PerUserLimit: &limit, Items: []client.Item{
		{ID: "8", Name: "US 8", Stock: 12}, {ID: "9", Name: "US 9", Stock: 1}, {ID: "US 9.5", Stock: 5}, {ID: "10", Name: "US 10"},
	}}
}

func (s *storefront) testPurchase() {
	terms := sneakerSale(3)
	terms.Limits, terms.EndsAt = []client.Limit{{Items: []string{"US 9.5"}, PerUser: 2}}, time.Now().Add(3*time.Hour)
	s.create(terms)
	p := s.visit("ada", hastyTimers)
	p.awaitText("#items", `US 8\s12 left\sUS 9\s1 left\sUS 9.5\s5 left\sUS 10\sSold out`)
	p.awaitText("#price", notShown)
	p.awaitText("#sum", notShown)
	p.choose("10")
	p.awaitButton("Sold out", false)
	p.choose("8")
	for range 4 {
		p.do(chromedp.Click(chromedp.CSS("#more")))
	}
	p.inspect("open")
	p.click("#buy")
	p.awaitText(".units", "3 × US 8")
	p.awaitText(".figure strong", `0[45]:\d\d`)
	p.awaitText("#left", "15 of 18 left")
	p.awaitText(".cost", notShown)
	p.inspect("held")

	p.click(".change")
	p.choose("9")
	p.awaitButton("Only 1 left", false)
	p.choose("US 9.5")
	p.awaitText("#limit", "Up to 2")
	p.awaitButton("Choose fewer", false)
	p.click("#fewer")
	p.inspect("changing")
	p.click("#buy")
	p.awaitText(".units", "2 × US 9.5")
	id := p.reservation()
	hold, err := s.api.Reservation(s.t.Context(), id)
	require.NoError(s.t, err)
	require.Equal(s.t, []client.Line{{Item: "US 9.5", Quantity: 2}}, hold.Lines)

	p.click(".checkout")
	p.awaitText("h1", "Checkout")
	arrival := s.received(http.MethodGet, "/checkout")[0]
	require.Equal(s.t, "step=pay&reservation="+id, arrival.URL.RawQuery)
	require.Empty(s.t, arrival.Referer())
	s.ok(s.api.ConfirmWith(s.t.Context(), id, client.Confirmation{Lines: hold.Lines}))
	p.do(chromedp.Navigate(s.pageFor(s.token("ada", nil))))
	p.awaitText(".status", "Paid")
	p.choose("US 9.5")
	p.awaitButton("You have reached the limit", false)
	p.choose("8")
	p.awaitButton("Reserve more", true)
	p.inspect("paid")

	s.ok(s.api.Refund(s.t.Context(), id))
	p.awaitText("#outcome", "Your order was refunded.")
	p.inspect("refunded")
}

func (s *storefront) testHoldsEnd() {
	s.create(client.Terms{Name: "Field notebook", Stock: 2})
	p := s.visit("ada", hastyTimers)
	p.click("#buy")
	first := p.reservation()
	p.do(chromedp.Reload())
	p.awaitText("#outcome", "Reserved for you. Pay by .*")
	s.ok(s.api.Extend(s.t.Context(), first, time.Now().Add(10*time.Minute)))
	p.awaitText(".figure strong", `09:\d\d`)
	s.ok(s.api.Cancel(s.t.Context(), first))
	p.awaitText("#outcome", "Your hold was cancelled.")
	p.inspect("cancelled")

	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{HoldSeconds: new(int64(1))}))
	p.click("#buy")
	p.awaitText(".status", "Expired")
	require.NotEqual(s.t, first, p.reservation())
	p.awaitText(".checkout", `\(not shown\)`)
	p.awaitButton("Reserve", true)
	p.inspect("expired")
}

func (s *storefront) testDraw() {
	terms := sneakerSale(1)
	terms.DrawOpensAt, terms.StartsAt, terms.LineHoldSeconds = time.Now().Add(time.Hour), time.Now().Add(50*time.Hour), 7200
	s.create(terms)
	winner, loser := s.visit("ada", hastyTimers), s.visit("bob", hastyTimers)
	winner.awaitText(".clock", `The draw opens in\s(01:00|59):\d\d`)
	winner.awaitButton("Not open yet", false)
	winner.inspect("scheduled")
	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{DrawOpensAt: &client.Moment{At: time.Now()}}))
	for _, p := range []shopperTab{winner, loser} {
		p.choose("9")
		p.awaitButton("Enter the draw", true)
		p.inspect("draw")
		p.click("#buy")
		p.awaitText(".status", "In the draw")
	}
	loser.awaitText("#waiting", "2 in the draw")
	loser.inspect("entered")
	loser.click(".cancel")
	loser.inspect("leaving")
	loser.click("#leave")
	loser.awaitText("#outcome", "Your entry was cancelled.")
	loser.awaitText("#waiting", "1 in the draw")
	loser.click("#buy")
	loser.awaitText(".status", "In the draw")

	s.startIn(0)
	// Between the draw and its hold, the winner too is next in line, so only a hold tells the two apart.
	rig.Await(s.t, "one of the two to win", func() error {
		winner, loser = loser, winner
		if status := evaluate[string](winner.tab, find(".status")+".textContent"); status != "Reserved" {
			return fmt.Errorf("the status is %q", status)
		}
		return nil
	})
	winner.awaitText(".figure strong", `(02:00|01:5\d):\d\d`)
	loser.awaitText(".figure", `Your place in line\s1`)

	// The loser is about to leave when their turn comes, and must not lose the hold by it.
	loser.click(".cancel")
	winner.click(".cancel")
	winner.click("#leave")
	loser.awaitText(".status", "Reserved")
	loser.awaitText("#leaving", `\(not shown\)`)
	require.Equal(s.t, "Reserved · "+terms.Name, evaluate[string](loser.tab, "document.title"))
	s.ok(s.api.Confirm(s.t.Context(), loser.reservation(), ""))
	loser.awaitText(".status", "Paid")
	loser.awaitText("#purchase", `\(not shown\)`)
}

func (s *storefront) testWaitingList() {
	s.create(client.Terms{Name: "Field notebook", Stock: 1, WaitingList: true})
	s.buy(client.Purchase{UserID: "first"})
	ahead := s.buy(client.Purchase{UserID: "second", Wait: true})
	p := s.visit("ada", hastyTimers)
	p.awaitButton("Join the waiting list", true)
	p.inspect("sold-out")
	p.click("#buy")
	p.awaitText("#outcome", "You are in line, with 1 ahead of you.*")
	p.inspect("in-line")
	s.ok(s.api.Cancel(s.t.Context(), ahead.ID))
	p.awaitText("#outcome", "You are next in line.*")
	s.ok(s.api.End(s.t.Context(), s.sale))
	p.awaitText("#outcome", "Sorry, the sale ended before your turn came.")
	p.awaitText("#phase", "This sale has ended")
	p.awaitText("#purchase", `\(not shown\)`)
	p.inspect("unserved")
}

func (s *storefront) testEarlyAccess() {
	s.create(client.Terms{Name: "Field notebook", Stock: 5, EarlyStartsAt: time.Now().Add(time.Hour), StartsAt: time.Now().Add(2 * time.Hour)})
	invited, other := s.open(s.pageFor(s.token("ada", jwt.MapClaims{"early": true}))), s.visit("bob")
	invited.awaitText("#phase", "Your early access starts in")
	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{EarlyStartsAt: &client.Moment{At: time.Now()}}))
	invited.awaitButton("Reserve", true)
	invited.inspect("early")
	invited.click("#buy")
	invited.awaitText(".status", "Reserved")
	other.awaitText("#about", "Early access is open to invited shoppers.")
	other.awaitButton("Not open yet", false)
}

func (s *storefront) testKeyboard() {
	s.create(sneakerSale(3))
	p := s.visit("ada")
	p.awaitButton("Reserve", true)
	p.do(chromedp.KeyEvent(kb.Tab + kb.ArrowDown + kb.ArrowDown))
	s.buy(client.Purchase{UserID: "bob", Item: "US 9.5"})
	p.awaitText(".item:has(:focus)", `US 9.5\s4 left`)
	p.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.ArrowUp + kb.Tab + kb.Tab))
	s.ok(s.api.Pause(s.t.Context(), s.sale))
	p.awaitText(`#phase[role="status"]`, "Paused for a moment")
	p.awaitButton("Paused", false)
	p.inspect("paused")
	s.ok(s.api.Resume(s.t.Context(), s.sale))
	p.awaitButton("Reserve", true)
	p.awaitFocus("#buy")

	p.do(chromedp.KeyEvent(kb.Enter))
	p.awaitText(".units", "2 × US 9.5")
	p.awaitFocus(`#outcome[role="status"]`)
	p.awaitText(".checkout", "Go to checkout")
	p.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Enter))
	p.awaitFocus("#items :checked")
	p.do(chromedp.KeyEvent(kb.ArrowUp + kb.ArrowUp + kb.Tab + kb.Tab + kb.Enter))
	p.awaitText(".units", "2 × US 8")
	p.awaitText(".checkout", "Go to checkout")
	p.awaitFocus("#outcome")
	p.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Tab + kb.Enter))
	p.awaitFocus("#stay")
	p.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	p.awaitText("#outcome", "Your hold was cancelled.")
	p.awaitFocus("#outcome")
}

func (s *storefront) testText() {
	const name = `<img src=x onerror=alert(1)> Donaudampfschifffahrtsgesellschaftskapitänsmütze & "Söhne"`
	const id = `"><script>alert(2)</script>`
	s.create(client.Terms{Name: name, PerUserLimit: new(int64(0)), Items: []client.Item{{ID: id, Stock: 999_999_000}, {ID: "b", Name: name, Stock: 1}, {ID: "مقاس ٤٢", Stock: 1}}})
	p := s.visit("ada")
	p.awaitText("#name", regexp.QuoteMeta(name))
	require.Equal(s.t, name, evaluate[string](p.tab, "document.title"))
	p.inspect("long-names")
	p.click("#items input")
	p.enter("#quantity", "1200")
	p.click("#buy")
	p.awaitText(".units", regexp.QuoteMeta("1,200 × "+id))
	p.inspect("long-names-held")
	require.Zero(s.t, evaluate[int](p.tab, `document.querySelectorAll("body img, body script").length`))
}

func (s *storefront) testPurged() {
	s.create(client.Terms{Name: "Field notebook", Stock: 1})
	s.buy(client.Purchase{UserID: "ada", Confirm: true})
	s.ok(s.api.End(s.t.Context(), s.sale))
	p := s.visit("ada", hastyTimers)
	p.expectFailedRequests("status of 410|ERR_INCOMPLETE_CHUNKED_ENCODING")
	p.awaitText(".status", "Paid")
	p.inspect("ended")
	rig.Await(s.t, "the purge", func() error {
		response, err := s.api.Open(s.t.Context(), client.Request{Method: http.MethodDelete, Path: "/v1/sales/" + s.sale})
		if err != nil {
			return fmt.Errorf("it is refused: %w", err)
		}
		return response.Body.Close()
	})
	p.awaitText("#name", "This sale is over")
	p.do(chromedp.Reload())
	p.awaitText("#name", "This sale is over")
	p.awaitText("#reservations", `\(not shown\)`)
	p.inspect("purged")
}
