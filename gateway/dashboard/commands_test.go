package dashboard_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func createAndEdit(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard, recorder := openRecorded(t, browser, node, "")
	_, err := chromedp.Call(dashboard.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"})
	require.NoError(t, err)
	dashboard.do(chromedp.Reload())
	dashboard.expectFailedRequests("status of 422")

	dashboard.click("#new-sale")
	dashboard.awaitText("dialog .zone", "Europe/Berlin")
	dashboard.enter("dialog [name=sale]", "shoes ")
	dashboard.enter("dialog [name=per_user_limit]", "2")
	for _, row := range []string{"US 9" + kb.Tab + markup + kb.Tab + "5", "US 10" + kb.Tab + kb.Tab + "7"} {
		dashboard.click("dialog .add-item")
		dashboard.do(chromedp.KeyEvent(row))
	}
	dashboard.click("dialog .add-limit")
	dashboard.do(chromedp.KeyEvent(kb.Tab + kb.Tab + " "))
	dashboard.pick("dialog [name=starts_at]", "2099-03-29T02:30")
	dashboard.awaitText("dialog [name=starts_at] + output", `There is no such time in Europe/Berlin\.`)
	dashboard.pick("dialog [name=starts_at]", "2099-07-01T10:00")
	dashboard.awaitText("dialog [name=starts_at] + output", "2099-07-01 08:00 UTC")
	dashboard.pick("dialog [name=draw_opens_at]", "2099-08-01T10:00")
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", `The draw's opening \(Aug 1, 2099, 10:00:00.AM GMT\+2\) must be before the start \(Jul 1, .*`)
	dashboard.requireNothingSticksOut()
	dashboard.pick("dialog [name=draw_opens_at]", "2099-01-01T10:00")
	dashboard.submitDialog()
	dashboard.awaitText("#remaining", "12")
	require.JSONEq(t, `{"per_user_limit": 2, "starts_at": "2099-07-01T08:00:00.000Z", "draw_opens_at": "2099-01-01T09:00:00.000Z",
		"line_hold_seconds": 7200,
		"items": [{"id": "US 9", "name": "`+markup+`", "stock": 5}, {"id": "US 10", "name": "", "stock": 7}],
		"limits": [{"items": ["US 10"], "per_user": 1}]}`, recorder.sent()[1].body)
	dashboard.awaitText("#items bdi", regexp.QuoteMeta(markup))
	dashboard.awaitText("#sale-terms", `.*2 per buyer.*1 of US 10.*waiting list.*from Jul 1, 2099, 10:00:00.AM GMT\+2`)

	// Neither a time finer than its field, nor what someone else changes meanwhile, is written over.
	_, err = api.ChangeTerms(t.Context(), "shoes", client.Patch{EndsAt: &client.Moment{At: time.Date(2099, 9, 1, 0, 0, 1, 234000, time.UTC)}})
	require.NoError(t, err)
	dashboard.click("#edit")
	dashboard.enter("dialog .item-rows li:nth-child(2) [name=item_name]", "Ten")
	_, err = api.ChangeTerms(t.Context(), "shoes", client.Patch{Name: new("Theirs")})
	require.NoError(t, err)
	dashboard.click("dialog .add-item")
	dashboard.do(chromedp.KeyEvent("US 11"))
	dashboard.pick("dialog [name=starts_at]", "2099-07-02T10:00")
	dashboard.pick("dialog [name=draw_opens_at]", "")
	dashboard.submitDialog()
	dashboard.awaitText("#item-count", "3 items")
	dashboard.awaitText("#sale-name", "Theirs")
	require.JSONEq(t, `{"starts_at": "2099-07-02T08:00:00.000Z", "draw_opens_at": null,
		"items": [{"id": "US 10", "name": "Ten"}, {"id": "US 11", "name": ""}]}`, recorder.sent()[2].body)

	dashboard.click("#edit")
	dashboard.submitDialog()
	dashboard.awaitText("#notice-text", `Nothing was changed\.`)
	dashboard.click("#edit")
	dashboard.click("dialog .limit-rows button")
	dashboard.submitDialog()
	dashboard.awaitText("#notice-text", `Saved\.`)
	require.JSONEq(t, `{"limits": []}`, recorder.sent()[3].body)
}

func endAndPurge(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 5})
	hold := mustReserve(t, api, "drop", client.Purchase{UserID: "ann"})
	dashboard, recorder := openRecorded(t, browser, node, "drop")
	dashboard.expectFailedRequests("status of 4(09|10)")
	dashboard.awaitText("#held", "1")
	dashboard.awaitText("#purge", notShown)

	dashboard.click("#end")
	dashboard.awaitText("dialog .consequence", ".*1 held unit can still be paid for.*")
	dashboard.do(chromedp.KeyEvent(kb.Enter)) // The focus starts on the harmless button.
	dashboard.awaitNoDialog()
	require.Empty(t, recorder.sent())
	dashboard.do(chromedp.KeyEvent(kb.Enter + kb.Tab + kb.Enter))
	dashboard.awaitText("#sale-state", "Ended")
	dashboard.awaitNoDialog()
	require.True(t, evaluate[bool](dashboard, `document.activeElement.matches(".sale-head")`), "the focus stays where End was")

	dashboard.click("#purge")
	dashboard.enter("dialog input", "other"+kb.Enter)
	dashboard.awaitText("dialog .error", `That is not this sale's id\.`)
	dashboard.enter("dialog input", "drop"+kb.Enter)
	dashboard.awaitText("dialog .error", "The sale still has holds.*")
	_, err := api.Cancel(t.Context(), hold.ID)
	require.NoError(t, err)
	dashboard.submitDialog()
	dashboard.awaitText("#no-sale-reason", "This sale has been purged.*")
	dashboard.awaitText("#sales", "")
	dashboard.awaitText("#link", "Live")
}

func doubleClickPauses(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard, recorder := openRecorded(t, browser, node, "drop")
	dashboard.awaitText("#pause", "Pause")

	// A second tap comes as soon as the button says Resume, and the second click of a slow double click after it has settled.
	evaluate[bool](dashboard, `(b => (new MutationObserver((_, o) => (o.disconnect(), b.click())).observe(b, {childList: true}), true))(`+find("#pause")+")")
	dashboard.click("#pause")
	dashboard.awaitText("#pause:not([aria-disabled])", "Resume")
	at := dashboard.centreOf("#pause")
	dashboard.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	dashboard.awaitText("#pause:not([aria-disabled])", "Resume")
	dashboard.awaitText("#sale-state", "Paused")
	require.Equal(t, []sentWrite{{route: "POST /v1/sales/drop/pause"}}, recorder.sent())
}

func dialogsBelongToTheirSale(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "first", client.Terms{Stock: 1})
	createSale(t, api, "second", client.Terms{Stock: 2})
	dashboard, recorder := openRecorded(t, browser, node, "first")
	dashboard.expectFailedRequests("status of 409")
	dashboard.click(`#sales a[href="#sale=second"]`)
	dashboard.awaitText("#remaining", "2")
	dashboard.click("#restock")
	dashboard.awaitText("dialog h2", "Restock second")
	dashboard.enter("dialog input", "9")
	evaluate[bool](dashboard, "history.back(), true")
	dashboard.awaitText("#remaining", "1")
	dashboard.awaitNoDialog()
	require.Empty(t, recorder.sent())

	// A command that is under way when its dialog closes still has its outcome told.
	dashboard.click("#restock")
	dashboard.enter("dialog input", "-9")
	func() {
		recorder.mutex.Lock() // Writes wait for it.
		defer recorder.mutex.Unlock()
		dashboard.do(chromedp.KeyEvent(kb.Enter + kb.Escape))
	}()
	dashboard.awaitText("#notice-text", "Restock first: Not that many units are free.*")

	// An error goes once it is being fixed, and nothing of a cancelled dialog comes back.
	dashboard.click("#restock")
	dashboard.enter("dialog input", "-9"+kb.Enter)
	dashboard.awaitText("dialog .error", "Not that many units are free.*")
	dashboard.enter("dialog input", "-8")
	dashboard.awaitText("dialog .error", notShown)
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", "Not that many units are free.*")
	dashboard.click("dialog [data-closes]")
	dashboard.click("#restock")
	dashboard.awaitText("dialog[open] h2", "Restock first")
	dashboard.awaitText("dialog[open] .error", notShown)
	require.Empty(t, evaluate[string](dashboard, find("dialog[open] input")+".value"))
	dashboard.do(chromedp.KeyEvent(kb.Escape))
	dashboard.awaitNoDialog()

	// The node answers 200 to the same terms, and 409 to others.
	dashboard.click("#new-sale")
	dashboard.enter("dialog [name=sale]", "second"+kb.Tab+"2"+kb.Enter)
	dashboard.awaitText("dialog .error", "A sale with this id already exists, with these very terms.*")
	dashboard.enter("dialog [name=stock]", "3"+kb.Enter)
	dashboard.awaitText("dialog .error", "A sale with this id already exists, and was left as it is.*")
	recorder.loseNextAnswer()
	dashboard.enter("dialog [name=sale]", "third"+kb.Enter)
	dashboard.awaitText("dialog .error", "The node did not say whether this went through.*")
	dashboard.submitDialog()
	dashboard.awaitText("#sale-name", "third")
}

func keyForEachRestock(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 100})
	dashboard, recorder := openRecorded(t, browser, node, "drop")
	restockInDoubt := func() {
		recorder.loseNextAnswer()
		dashboard.click("#restock")
		dashboard.enter("dialog input", "10"+kb.Enter)
		dashboard.awaitText("dialog .error", "The node did not say whether this went through.*")
	}

	restockInDoubt()
	dashboard.click("dialog [data-closes]")
	dashboard.awaitNoDialog()
	restockInDoubt()
	dashboard.submitDialog()
	dashboard.awaitText("#notice-text", `Added 10 units of drop\.`)
	dashboard.awaitText("#remaining", "120")
	sent := recorder.sent()
	require.Len(t, sent, 3)
	require.NotEqual(t, sent[0].key, sent[1].key, "another intention")
	require.Equal(t, sent[1], sent[2], "the same one again")
}

func focusOutlastsTheButton(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 5})
	hold := mustReserve(t, api, "drop", client.Purchase{UserID: "ann"})
	dashboard := openTab(t, browser, node.URL)
	dashboard.click("#end")
	dashboard.awaitText("dialog h2", `End drop\?`)
	_, err := api.End(t.Context(), "drop")
	require.NoError(t, err)
	dashboard.awaitText("#end", notShown)
	dashboard.do(chromedp.KeyEvent(kb.Escape))
	dashboard.awaitNoDialog()
	require.Equal(t, "sale-head", evaluate[string](dashboard, "document.activeElement.id"))

	// The table goes with its only row.
	dashboard.pick("#order-search [name=status]", "held")
	dashboard.click("#orders button")
	dashboard.awaitText("dialog h2", "Cancel .*")
	_, err = api.Cancel(t.Context(), hold.ID)
	require.NoError(t, err)
	dashboard.awaitText("#order-table", notShown)
	dashboard.do(chromedp.KeyEvent(kb.Escape))
	dashboard.awaitNoDialog()
	require.Equal(t, "order-card", evaluate[string](dashboard, "document.activeElement.id"))
}
