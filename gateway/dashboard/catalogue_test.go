package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

// chooseFile does what the browser's own picker does.
func (p *tab) chooseFile(name, text string) {
	p.t.Helper()
	p.await("a file to be asked for", find("dialog .choose")+"?.checkVisibility()")
	evaluate[bool](p, fmt.Sprintf(`((input, picked) => (picked.items.add(new File([%s], %s)), input.files = picked.files, input.dispatchEvent(new Event("change"))))(%s, new DataTransfer())`,
		strconv.Quote(text), strconv.Quote(name), find("dialog [name=items_file]")))
}

func catalogueOf(count int) (items []client.Item) {
	for i := range count {
		items = append(items, client.Item{ID: fmt.Sprintf("SKU-%05d", i), Name: fmt.Sprintf("Crème %s %d", []string{"scarf", "glove"}[i%2], i), Stock: int64(min(i, 5))})
	}
	return items
}

func loadFromFile(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 422")
	dashboard.click("#empty button")
	dashboard.enter("dialog [name=sale]", "winter")
	const file = "Winter stock\nCode;Stock;Name;Price;Per user limit\ncoat;5;" + markup + ";1.299,50;2\ncap;-1;Cap;9;\nscarf;3;Wool scarf;19,90;\n"
	dashboard.chooseFile("winter.csv", file)
	dashboard.awaitText("dialog .file-failure", "No column is known to be id; give its header under Columns.*")
	dashboard.enter("dialog [name=column_id]", "code"+kb.Tab)
	dashboard.awaitText("dialog .file-failure", ".*has prices, which need a currency.*")
	dashboard.enter("dialog [name=currency]", "eur"+kb.Tab)
	dashboard.awaitText("dialog .file-summary", `Read 2 items with 8 units\.`)
	dashboard.awaitText("dialog .bad-rows", `Row 4 Stock \(B4\): "-1" is negative`)
	dashboard.awaitText("dialog tbody tr", regexp.QuoteMeta(markup)+` coat\s+3\s+5\s+1,299\.50.EUR\s+2`)
	dashboard.submitDialog()
	dashboard.awaitText("dialog .error", "The file has 1 bad row.*")
	dashboard.inspect("create-from-file")
	dashboard.click("dialog [name=skip_bad_rows]")
	dashboard.submitDialog()
	dashboard.awaitText("#remaining", "8")
	sale, err := api.Sale(t.Context(), "winter")
	require.NoError(t, err)
	require.Equal(t, client.Item{ID: "coat", Stock: 5, Name: markup, Price: new(int64(129950)), PerUserLimit: 2, Metadata: map[string]string{}}, sale.Items[0])

	dashboard.click("#restock")
	dashboard.chooseFile("more.csv", "sku,qty\nCOAT,10\nhat,1\n")
	dashboard.awaitText("dialog .bad-rows", `Row 3 sku \(A3\): the sale has no item "hat"`)
	dashboard.inspect("restock-from-file")
	dashboard.chooseFile("more.csv", "sku,qty\nCOAT,10\nscarf,1\n")
	dashboard.awaitText("dialog .file-summary", `Read 2 items with 11 units\.`)
	dashboard.submitDialog()
	dashboard.awaitText("#remaining", "19")
	dashboard.awaitText("#changes .what", `Added 10 × coat, 1 × scarf, for a total of 19\.`)
	require.Zero(t, evaluate[int](dashboard, `document.querySelectorAll('[onerror], img[src="x"]').length`))
}

func findAmongManyItems(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "all", client.Terms{Items: catalogueOf(10_000), Limits: []client.Limit{{Items: []string{"SKU-00001", "SKU-00002"}, PerUser: 1}}})
	mustReserve(t, api, "all", client.Purchase{UserID: "ann", Item: "SKU-09999"})
	mustReserve(t, api, "all", client.Purchase{UserID: "bob", Item: "SKU-00007"})
	dashboard, recorder := openRecorded(t, browser, node, "all")
	dashboard.awaitText("#item-count", "10,000 items, showing 1 to 50")
	dashboard.click("#item-pages .on")
	dashboard.awaitText("#items .name", "Crème scarf 50 SKU-00050")
	dashboard.inspect("catalogue")
	dashboard.click("#item-search [name=sold_out]")
	dashboard.awaitText("#item-count", "1 of 10,000 items")
	dashboard.click("#item-search [name=sold_out]")
	dashboard.enter("#item-search [name=text]", "9999 creme")
	dashboard.awaitText("#item-count", "1 of 10,000 items")
	dashboard.awaitText("#items [data-label=Held]", "1")

	dashboard.click("#restock")
	dashboard.enter("dialog [name=item]", "sku-09999")
	dashboard.enter("dialog [name=delta]", "3"+kb.Enter)
	dashboard.awaitText("#items [data-label=Remaining]", "7")
	dashboard.enter("#order-search [name=item_id]", "sku-09999"+kb.Enter)
	dashboard.awaitText("#orders-note", `1 order`)
	dashboard.awaitText("#orders bdi", "ann")

	// What is edited or ticked outlasts the next search.
	dashboard.click("#edit")
	dashboard.enter("dialog [name=find_item]", "SKU-09999")
	dashboard.enter("dialog [name=item_name]", "The last")
	dashboard.enter("dialog [name=find_item]", "SKU-05000")
	dashboard.click("dialog .choices label:nth-child(2) input")
	dashboard.enter("dialog [name=find_item]", "SKU-00001")
	dashboard.awaitText("dialog .limit-rows legend", "Over 3 items together")
	dashboard.inspect("catalogue-edit")
	dashboard.submitDialog()
	dashboard.awaitNoDialog()
	require.JSONEq(t, `{"items": [{"id": "SKU-09999", "name": "The last"}], "limits": [{"items": ["SKU-00001", "SKU-00002", "SKU-05000"], "per_user": 1}]}`,
		recorder.sent()[1].body)
}

func (s *storefront) testSomeItems() {
	const odd = `a&b=c, "d"`
	items := append(catalogueOf(300), client.Item{ID: odd, Stock: 9, PerUserLimit: 2}, client.Item{ID: "later", Stock: 1, StartsAt: new(time.Now().Add(time.Hour))})
	s.create(client.Terms{Name: "Winter", Items: items, PerUserLimit: new(int64(5))})
	s.meddle(nil)
	s.items = fmt.Sprintf(`["SKU-00299", %q, "later"]`, odd)
	ann := s.visit("ann")
	ann.awaitText("#left", "15 of 15 left")
	s.awaitRequests(http.MethodGet, "/stock/live", 1)
	require.Equal(s.t, []string{"SKU-00299", odd, "later"}, s.received(http.MethodGet, "/stock/live")[0].URL.Query()["item"])
	s.buy(client.Purchase{UserID: "bob", Item: "SKU-00299"})
	ann.awaitText("#left", "14 of 15 left")
	ann.choose("later")
	ann.awaitButton("Not open yet", false)
	ann.choose(odd)
	ann.awaitText("#limit", "Up to 2")
	ann.inspect("some-items")

	s.items = ""
	linked := s.open(s.pageFor(s.token("cat", nil)) + "?item=SKU-00003")
	linked.awaitText("#items", `Crème glove 3\s+3 left`)
	s.buy(client.Purchase{UserID: "eve", Item: "SKU-00004"})
	elsewhere := s.open(s.pageFor(s.token("eve", nil)) + "?item=SKU-00003")
	elsewhere.awaitText("#reservations .units", ".*SKU-00004.*")
	elsewhere.awaitText("#reservations .change", notShown)
	missing := s.open("about:blank")
	missing.expectFailedRequests("status of 422")
	missing.do(chromedp.Navigate(s.pageFor(s.token("cat", nil)) + "?item=none"))
	missing.awaitText("#name", "This product is not in the sale")

	all := s.visit("dan")
	all.awaitText("#unlisted", `254 more\. Search to find yours\.`)
	all.enter("#find", "glove 299"+kb.Enter)
	all.choose("SKU-00299")
	all.inspect("all-items")
	all.click("#buy")
	all.awaitText("#reservations .units", ".*Crème glove 299.*")
}

func (s *storefront) testItemWindowsInADraw() {
	terms := openDraw(0)
	terms.Items = []client.Item{
		{ID: "later", Stock: 1, StartsAt: new(time.Now().Add(2 * time.Hour))},
		{ID: "over", Stock: 1, EndsAt: new(time.Now().Add(-time.Minute))},
	}
	s.create(terms)
	ann := s.visit("ann")
	ann.choose("later")
	ann.awaitButton("Enter the draw", true)
	ann.choose("over")
	ann.awaitButton("Ended", false)
}
