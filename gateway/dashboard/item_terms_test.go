package dashboard_test

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func editOwnTerms(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	items := catalogueOf(60)
	items[7].PerUserLimit, items[7].EndsAt = 3, new(time.Date(2099, 9, 1, 0, 0, 1, 234000, time.UTC))
	createSale(t, api, "all", client.Terms{Items: items})
	dashboard, recorder := openRecorded(t, browser, node, "all")
	inUTC := func(local string) string {
		return evaluate[string](dashboard, `new Date("`+local+`").toISOString()`)
	}

	// An item's edits outlast the next search, and its end, which is finer than the field, is not written over.
	dashboard.click("#edit")
	dashboard.enter("dialog [name=find_item]", "SKU-00007")
	dashboard.awaitText("dialog .own-terms summary", "Own limit and times: 3 per buyer, until .*2099.*")
	dashboard.click("dialog .own-terms summary")
	dashboard.pick("dialog [name=item_starts_at]", "2099-07-01T10:00")
	dashboard.enter("dialog [name=find_item]", "SKU-00008")
	dashboard.click("dialog .item-rows li:nth-child(2) summary")
	dashboard.enter("dialog .item-rows li:nth-child(2) [name=item_limit]", "2")
	dashboard.enter("dialog [name=find_item]", "SKU-00009")
	dashboard.inspect("own-terms")
	dashboard.submitDialog()
	dashboard.awaitNoDialog()
	require.JSONEq(t, `{"items": [{"id": "SKU-00007", "starts_at": "`+inUTC("2099-07-01T10:00")+`"}, {"id": "SKU-00008", "per_user_limit": 2}]}`,
		recorder.sent()[0].body)
	dashboard.awaitText("#items tr:nth-child(8) .badge", "Scheduled")
	dashboard.awaitText("#changes .what", `Changed the start of SKU-00007 from none to .*2099.*\. Changed the limit per buyer of SKU-00008 from none to 2\.`)

	dashboard.click("#edit")
	dashboard.enter("dialog [name=find_item]", "SKU-00007")
	dashboard.click("dialog .own-terms summary")
	for _, name := range []string{"item_limit", "item_starts_at", "item_ends_at"} {
		dashboard.pick("dialog [name="+name+"]", "")
	}
	dashboard.submitDialog()
	dashboard.awaitNoDialog()
	sale, err := api.Sale(t.Context(), "all")
	require.NoError(t, err)
	require.Equal(t, client.Item{ID: "SKU-00007", Name: items[7].Name, Stock: 5, Metadata: map[string]string{}}, sale.Items[7])

	dashboard.click("#new-sale")
	dashboard.enter("dialog [name=sale]", "tiers")
	dashboard.click("dialog .add-item")
	dashboard.do(chromedp.KeyEvent("early" + kb.Tab + kb.Tab + "4"))
	dashboard.click("dialog .own-terms summary")
	dashboard.enter("dialog [name=item_limit]", "1")
	dashboard.pick("dialog [name=item_ends_at]", "2099-07-01T10:00")
	dashboard.submitDialog()
	dashboard.awaitText("#remaining", "4")
	require.JSONEq(t, `{"items": [{"id": "early", "name": "", "stock": 4, "per_user_limit": 1, "ends_at": "`+inUTC("2099-07-01T10:00")+`"}]}`,
		recorder.sent()[2].body)
}
