package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func fitsAPhone(t *testing.T, browser chromium) {
	const key = "the-key-of-the-admin"
	node, api := serve(t, key, "--admin-keys", key)
	createSale(t, api, "spring-drop", client.Terms{Currency: "USD", Price: new(int64(17999)), Items: []client.Item{{ID: "US 8", Stock: 10}}})
	for i := range 7 {
		order := mustReserve(t, api, "spring-drop", client.Purchase{UserID: fmt.Sprint("buyer-", i), Item: "US 8"})
		report(t, api, "", paid(order, fmt.Sprint("pay-", i), 17999))
		if i < 3 {
			report(t, api, "reference_mismatch", paid(order, fmt.Sprint("again-", i), 17999))
		}
	}
	_, err := api.Pause(t.Context(), "spring-drop")
	require.NoError(t, err)
	_, err = api.Resume(t.Context(), "spring-drop")
	require.NoError(t, err)
	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 401")
	dashboard.do(chromedp.EmulateViewport(1360, 900))
	dashboard.enter("#sign-in input", key+kb.Enter)
	awaitOrders := func(n int) {
		t.Helper()
		dashboard.await(fmt.Sprint(n, " orders to show"), fmt.Sprintf(`[...document.querySelectorAll("#orders tr")].filter(e => e.checkVisibility()).length === %d`, n))
	}
	const unfold = "#order-card .unfold"
	awaitOrders(7)
	dashboard.awaitText(unfold, notShown)
	dashboard.awaitText("#changes-note", "3 changes")
	dashboard.awaitText("#to-return-alarm", "3 charges to return")
	dashboard.await("each order id to take one row", `[...document.querySelectorAll("#orders .code")].every(e => e.offsetHeight < 1.5 * parseFloat(getComputedStyle(e).lineHeight))`)
	dashboard.await("the tables to fit", `[...document.querySelectorAll(".scroll")].every(e => e.scrollWidth <= e.clientWidth)`)
	dashboard.screenshot("long-lists-desktop")

	dashboard.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateTouch))
	awaitOrders(5)
	dashboard.awaitText(unfold, "Show 2 more")
	dashboard.awaitText("#to-return .unfold", notShown)
	dashboard.await("the top bar's buttons to be beside the brand", find("#new-sale")+".offsetTop < "+find(".brand")+".offsetTop")
	dashboard.screenshot("long-lists-phone")
	dashboard.click(unfold)
	awaitOrders(7)
	dashboard.await("no table to scroll by itself", `[...document.querySelectorAll(".scroll")].every(e => e.scrollHeight <= e.clientHeight)`)
	dashboard.click(unfold)
	awaitOrders(5)

	dashboard.click("#orders button")
	dashboard.awaitText("dialog .lines", `Units of US 8 to refund\s+`+money("Up to 1, at 179.99 USD each"))
	dashboard.screenshot("refund-phone")
}
