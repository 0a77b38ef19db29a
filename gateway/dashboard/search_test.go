package dashboard_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func (p *tab) findOrder(text, buyer string) {
	p.t.Helper()
	p.enter("#order-search [name=text]", text+kb.Enter)
	p.awaitText("#orders-note", `1 order`)
	p.awaitText("#orders bdi", regexp.QuoteMeta(buyer))
}

func refundAndCancel(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "other", client.Terms{Stock: 1})
	createSale(t, api, "drop", client.Terms{Items: []client.Item{{ID: "S", Stock: 5}, {ID: "M", Stock: 5}}, PerUserLimit: new(int64(0))})
	cart := mustReserve(t, api, "drop", client.Purchase{UserID: markup, Reference: "pay-7", Lines: []client.Line{{Item: "S", Quantity: 3}, {Item: "M", Quantity: 1}}})
	elsewhere := mustReserve(t, api, "other", client.Purchase{UserID: "bob"})
	awaitOrders(t, api, 2)
	dashboard, recorder := openRecorded(t, browser, node, "drop")
	dashboard.expectFailedRequests("status of 422")
	for _, text := range []string{markup + " ", " pay-7", cart.ID + " "} {
		dashboard.findOrder(text, markup)
	}

	// The row follows the order, and its button keeps the focus.
	dashboard.awaitText("#orders button", "Cancel")
	evaluate[bool](dashboard, find("#orders button")+".focus(), true")
	_, err := api.Confirm(t.Context(), cart.ID, "")
	require.NoError(t, err)
	dashboard.awaitText("#orders .badge", "Confirmed")
	dashboard.do(chromedp.KeyEvent(kb.Enter))
	dashboard.awaitText("dialog h2", "Refund "+regexp.QuoteMeta(markup))
	dashboard.requireNothingSticksOut()
	dashboard.enter("dialog .lines label:nth-child(1) input", "1")
	dashboard.enter("dialog .lines label:nth-child(2) input", "0"+kb.Tab+" ")
	recorder.loseNextAnswer()
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", "The node did not say whether this went through.*")
	dashboard.submitDialog()
	dashboard.awaitText("#orders [data-label=Units]", `2 × S, 1 × M \(1 more refunded\)`)

	dashboard.click("#orders button")
	dashboard.submitDialog()
	dashboard.awaitText("#orders .badge", "Refunded")
	dashboard.awaitText("#orders button", notShown)
	dashboard.awaitText("#remaining", "9")
	dashboard.awaitText("#sold", "1")
	sent := recorder.sent()
	require.Len(t, sent, 3)
	require.JSONEq(t, `{"lines": [{"item": "S", "quantity": 1}], "restock": false, "if_status": "confirmed", "if_quantity": 4}`, sent[0].body)
	require.Equal(t, sent[0], sent[1])
	require.NotEqual(t, sent[1].key, sent[2].key)

	dashboard.enter("#order-search [name=text]", "bob"+kb.Enter)
	dashboard.awaitText("#orders-note", "No order in this sale matches.*")
	dashboard.click("#order-search [name=everywhere]")
	dashboard.awaitText("#orders a", "other")
	dashboard.click("#orders button")
	dashboard.submitDialog()
	dashboard.awaitText("#orders .badge", "Cancelled")
	elsewhere, err = api.Reservation(t.Context(), elsewhere.ID)
	require.NoError(t, err)
	require.EqualValues(t, "cancelled", elsewhere.Status)
	require.Zero(t, evaluate[int](dashboard, `document.querySelectorAll('[onerror], img[src="x"]').length`))
}

func searchAndPage(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "oldest", client.Terms{Stock: 2000, Name: "Winter Coats"})
	for i := range 12 {
		createSale(t, api, fmt.Sprint("sale-", i), client.Terms{Stock: 1, Segments: 1})
	}
	crowd := make([]client.Purchase, 1000)
	for batch := range 2 {
		for i := range crowd {
			crowd[i] = client.Purchase{UserID: fmt.Sprint("buyer-", batch, "-", i), Confirm: batch == 0 || i >= 150}
		}
		_, err := api.ReserveBatch(t.Context(), "oldest", crowd)
		require.NoError(t, err)
	}
	awaitOrders(t, api, 2000)

	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 422")
	dashboard.awaitText("#sale-name", "sale-11")
	dashboard.click("#sale-pages .on")
	dashboard.awaitText("#sales", `Winter Coats\s0 left\sSold out`)
	dashboard.click("#sale-pages .back")
	dashboard.awaitText("#sales strong", "sale-11")
	dashboard.enter("#sale-filter", "no such")
	dashboard.awaitText("#sales-note", `No sale matches\.`)
	dashboard.enter("#sale-filter", "COAT ")
	dashboard.awaitText("#sales", "Winter Coats.*")
	dashboard.click("#sales a")

	dashboard.awaitText("#orders-note", `100 orders on this page`)
	dashboard.findOrder("buyer-1-999", "buyer-1-999")
	dashboard.enter("#order-search [name=text]", kb.Enter)
	dashboard.pick("#order-search [name=status]", "held")
	dashboard.awaitText("#orders-note", `100 orders on this page`)
	const buyers = `[...document.querySelectorAll("#orders .name bdi")].map(e => e.textContent)`
	first := evaluate[[]string](dashboard, buyers)
	dashboard.click("#order-pages .on")
	dashboard.awaitText("#orders-note", `50 orders on this page`)
	var held []string
	for _, purchase := range crowd[:150] {
		held = append(held, purchase.UserID)
	}
	require.ElementsMatch(t, held, append(evaluate[[]string](dashboard, buyers), first...))
	dashboard.requireNothingSticksOut()
	dashboard.click("#order-pages .back")
	dashboard.awaitText("#order-pages .note", "Page 1")
	require.Equal(t, first, evaluate[[]string](dashboard, buyers))
}
