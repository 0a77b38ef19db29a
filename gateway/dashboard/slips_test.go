package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func awaitHeld(t *testing.T, api *client.Client, id string) {
	t.Helper()
	rig.Await(t, id+" to be held", func() error {
		r, err := api.Reservation(t.Context(), id)
		if err == nil && r.Status != "held" {
			return fmt.Errorf("it is %s", r.Status)
		}
		return err
	})
}

func (p *tab) pressEnter(repeat bool) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: "keyDown", Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: &repeat,
	})
	require.NoError(p.t, err)
}

func stepsHoldForWhatWasShown(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Items: []client.Item{{ID: "M", Stock: 5}}, PerUserLimit: new(int64(0)), WaitingList: true})
	order := mustReserve(t, api, "drop", client.Purchase{UserID: "ann", Item: "M", Quantity: 5, Confirm: true})
	entry := mustReserve(t, api, "drop", client.Purchase{UserID: "bob", Item: "M", Quantity: 5, Wait: true})
	dashboard, recorder := openRecorded(t, browser, node, "drop")
	dashboard.expectFailedRequests("status of 4(09|22)")

	dashboard.findOrder("ann", "ann")
	dashboard.click("#orders button")
	dashboard.awaitText("dialog h2", "Refund ann")
	for _, repeat := range []bool{true, true, false} {
		dashboard.pressEnter(repeat)
	}
	_, err := api.RefundUnits(t.Context(), order.ID, client.Refund{Quantity: 4, IdempotencyKey: "theirs"})
	require.NoError(t, err)
	require.Empty(t, recorder.sent(), "Enter alone refunds nothing")
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", "The order has changed in the meantime.*")
	dashboard.click("dialog [data-closes]")
	dashboard.click("#orders button")
	dashboard.submitDialog()
	dashboard.awaitText("#notice-text", `ann has now been refunded 5 units, and keeps none\.`)
	dashboard.awaitText("#orders [data-label=Units]", "5 units")

	awaitHeld(t, api, entry.ID)
	last := mustReserve(t, api, "drop", client.Purchase{UserID: "cy", Item: "M", Wait: true})
	awaitOrders(t, api, 3)
	dashboard.findOrder("cy", "cy")
	dashboard.click("#orders button")
	dashboard.awaitText("dialog h2", `Cancel the entry of cy\?`)
	_, err = api.Cancel(t.Context(), entry.ID)
	require.NoError(t, err)
	awaitHeld(t, api, last.ID)
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", "The order has changed in the meantime.*")
	awaitHeld(t, api, last.ID)
}

func staleWithdrawal(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Items: []client.Item{{ID: "M", Stock: 133}}, PerUserLimit: new(int64(0))})
	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 409")
	dashboard.click("#restock")
	dashboard.awaitText("dialog select", `M \(133 left\)`)
	mustReserve(t, api, "drop", client.Purchase{UserID: "ann", Item: "M", Quantity: 100})
	dashboard.awaitText("#remaining", "33")
	dashboard.enter("dialog [name=delta]", "-50"+kb.Enter)
	dashboard.awaitText("dialog .error", `Not that many units are free.* Free now: 33\.`)
	dashboard.awaitText("dialog select", `M \(33 left\)`)
}

func errorsEndWithTheirCause(t *testing.T, browser chromium) {
	node, api := serve(t, "", "--data", t.TempDir())
	createSale(t, api, "drop", client.Terms{Stock: 5})
	recorded, recorder := openRecorded(t, browser, node, "drop")
	recorded.awaitText("#pause", "Pause")
	recorder.loseNextAnswer()
	recorded.click("#pause")
	recorded.awaitText("#notice-text", `The answer was lost. drop is paused now\.`)
	recorded.awaitText("#sale-error", notShown)
	recorded.do(chromedp.Navigate("about:blank"))

	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("net::ERR_")
	dashboard.awaitText("#remaining", "5")
	dashboard.requireFitsAPhone()
	node.Kill()
	dashboard.click("#edit")
	dashboard.awaitText("#sale-error", "The node at .* does not answer.*")
	dashboard.click("#audit")
	dashboard.awaitText("#rebuild-error", "The node at .* does not answer.*")
	require.Greater(t, evaluate[float64](dashboard, "scrollY"), 740.0)
	dashboard.awaitInView("#outage")

	node.Restart(t)
	dashboard.awaitText("#sale-error", notShown)
	dashboard.awaitText("#rebuild-error", notShown)
}

func thingsCanBeFound(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Stock: 1, WaitingList: true})
	for _, user := range []string{"ann", "bob", "cy"} {
		mustReserve(t, api, "drop", client.Purchase{UserID: user, Wait: true})
	}
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#orders", `cy\s.*place 2\s.*bob\s.*place 1\s.*ann\s.*`)

	dashboard.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Tab))
	dashboard.awaitInView("#shortcuts :focus")
	dashboard.do(chromedp.KeyEvent(kb.Enter + kb.Enter))
	dashboard.awaitText("#audit-result", "Passed.*")

	dashboard.click("#new-sale")
	dashboard.enter("dialog [name=sale]", "other"+kb.Tab+"1")
	dashboard.click("dialog form > details > summary")
	dashboard.enter("dialog [name=segments]", "500")
	dashboard.click("dialog form > details > summary")
	dashboard.submitDialog()
	dashboard.await("the field to be pointed at", find("dialog details[open] [name=segments]:focus:invalid"))
}
