package dashboard_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
)

// money is the pattern of an amount as the dashboard writes it.
func money(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(text), " ", `[ \x{a0}]`)
}

// report passes on a notice, which must be refused with a code, or accepted if that is empty.
func report(t *testing.T, api *client.Client, code string, notice client.Payment) {
	t.Helper()
	_, err := api.ReportPayment(t.Context(), notice)
	if code == "" {
		require.NoError(t, err)
	} else {
		require.ErrorContains(t, err, code)
	}
}

func paid(r client.Reservation, reference string, amount int64) client.Payment {
	return client.Payment{ReservationID: r.ID, Outcome: "paid", Reference: reference, Amount: &amount}
}

func refunded(r client.Reservation, reference string, amount int64) client.Payment {
	return client.Payment{ReservationID: r.ID, Outcome: "refunded", Reference: reference, AmountRefunded: &amount}
}

func setPrices(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard, recorder := openRecorded(t, browser, node, "")
	dashboard.expectFailedRequests("status of 422")
	refuse := func(field, text, cause string) {
		t.Helper()
		dashboard.enter("dialog "+field, text+kb.Enter)
		dashboard.awaitText("dialog .error", cause)
	}
	dashboard.click("#new-sale")
	dashboard.enter("dialog [name=sale]", "coats")
	for _, row := range []string{"coat" + kb.Tab + kb.Tab + "5", "cap" + kb.Tab + kb.Tab + "7"} {
		dashboard.click("dialog .add-item")
		dashboard.do(chromedp.KeyEvent(row))
	}
	const capPrice = ".item-rows li:nth-child(2) [name=item_price]"
	refuse("[name=price]", "179.99", `A price needs a currency, such as USD\.`)
	refuse("[name=currency]", "EURO", `Currency: “EURO” is not an ISO 4217 currency code.*`)
	// The browser's own table gives the forint no decimals.
	refuse("[name=currency]", "huf"+kb.Tab+"179,99", `Price: “179,99” is not a price in HUF\. Write it like 179\.99, with no symbol or comma\.`)
	dashboard.enter("dialog [name=price]", "179.99")
	refuse(capPrice, "1.000", `Price of cap: “1\.000” has too many decimals: HUF has 2\.`)
	require.Empty(t, recorder.sent())
	dashboard.inspect("new-sale")
	dashboard.enter("dialog "+capPrice, "1.15"+kb.Enter) // As a float, 1.15 times 100 is less than 115.
	dashboard.awaitText("#items tr:nth-child(1) .priced", money("179.99 HUF"))
	dashboard.awaitText("#items tr:nth-child(2) .priced", money("1.15 HUF"))
	require.JSONEq(t, `{"currency": "HUF", "price": 17999,
		"items": [{"id": "coat", "name": "", "stock": 5}, {"id": "cap", "name": "", "stock": 7, "price": 115}]}`, recorder.sent()[0].body)

	dashboard.click("#edit")
	refuse(capPrice, " ", `Price of cap: It can be changed, but not removed\.`)
	require.Equal(t, "179.99", evaluate[string](dashboard, find("dialog [name=price]")+".value"))
	dashboard.enter("dialog [name=price]", "179.9900")
	dashboard.enter("dialog "+capPrice, "0"+kb.Enter)
	dashboard.awaitText("#items tr:nth-child(2) .priced", money("0.00 HUF"))
	require.JSONEq(t, `{"items": [{"id": "cap", "price": 0}]}`, recorder.sent()[1].body)
	dashboard.click("#edit")
	dashboard.enter("dialog [name=price]", "1200"+kb.Enter)
	dashboard.awaitText("#items tr:nth-child(1) .priced", money("1,200.00 HUF"))
	require.JSONEq(t, `{"price": 120000}`, recorder.sent()[2].body)

	dashboard.click("#new-sale")
	dashboard.enter("dialog [name=sale]", "prints"+kb.Tab+"3")
	refuse("[name=currency]", "JPY", `A sale with a currency needs a price\.`)
	dashboard.enter("dialog [name=price]", "1500"+kb.Enter)
	dashboard.awaitText("#sale-terms", "prints.*"+money("1,500 JPY each")+".*")

	createSale(t, api, "free", client.Terms{Items: []client.Item{{ID: "S", Stock: 1}}})
	dashboard.click(`#sales a[href="#sale=free"]`)
	dashboard.awaitText("#item-count", "1 item")
	dashboard.click("#edit")
	dashboard.awaitText("dialog h2", "Edit free")
	for _, selector := range []string{"#money", "#items .priced", "dialog [name=currency]", "dialog [name=price]", "dialog [name=item_price]"} {
		dashboard.awaitText(selector, notShown)
	}
	requirePricesAreReadAsInGo(dashboard)
}

// requirePricesAreReadAsInGo holds the page's parser to that of the command line.
func requirePricesAreReadAsInGo(dashboard *tab) {
	t := dashboard.t
	texts := []string{
		"0", "179.99", " 180 ", ".5", "5.", ".", "", "007", "19.9900", "1.000", "1.250", "1.2345", "1.23456", "1500.00", "9.5", "8.2", "179,99", "1,000", "1 000",
		"$5", "-1", "+1", "1e3", "0x10", "1.2.3", "١٢", "NaN", "10000000000", "10000000000.01", "1000000000000", "1000000000001", "99999999999999999999",
	}
	encoded, err := json.Marshal(texts)
	require.NoError(t, err)
	evaluate[bool](dashboard, `import("./ui/money.js").then(module => window.moneyModule = module), true`)
	dashboard.await("the module", "window.moneyModule")
	for _, currency := range []string{"JPY", "USD", "HUF", "IQD", "CLF", "ZWG"} {
		got := evaluate[[]string](dashboard, fmt.Sprintf(`%s.map(text => {
			try { const price = moneyModule.parsePrice(text, %[2]q); return price + " " + moneyModule.asTyped(price, %[2]q); } catch { return "refused"; }
		})`, encoded, currency))
		for i, text := range texts {
			want := "refused"
			if price, err := domain.ParsePrice(text, currency); err == nil {
				want = fmt.Sprint(price, " ", domain.FormatMoney(strconv.FormatInt(price, 10), currency))
			}
			require.Equal(t, want, got[i], "%q in %s", text, currency)
		}
	}
}

func followCharges(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "free", client.Terms{Stock: 5})
	createSale(t, api, "drop", client.Terms{Currency: "USD", PerUserLimit: new(int64(0)), Items: []client.Item{
		{ID: "coat", Stock: 5, Price: new(int64(17999))}, {ID: "cap", Stock: 5, Price: new(int64(1000))},
	}})
	order := mustReserve(t, api, "drop", client.Purchase{UserID: "ann", Reference: "order-8", Lines: []client.Line{{Item: "coat", Quantity: 2}, {Item: "cap", Quantity: 1}}})
	withShipping := paid(order, "pay-1", 37498)
	withShipping.Subtotal = new(int64(36998))
	report(t, api, "", withShipping)
	report(t, api, "", refunded(order, "pay-1", 1000))
	dashboard := openTab(t, browser, node.URL+"/#sale=drop")
	dashboard.awaitText("#revenue", money("364.98 USD"))
	dashboard.awaitText("#goods", money("369.98 USD"))
	dashboard.awaitText("#orders [data-label=Subtotal]", money("369.98 USD\n374.98 USD paid\n10.00 USD refunded"))
	dashboard.awaitText("#orders [data-label=Reference]", "order-8\npaid by pay-1")
	dashboard.awaitText("#to-return-alarm", notShown)
	dashboard.awaitText("#to-return", notShown)

	hostile := markup + "\u202e" + strings.Repeat("W", 80)
	report(t, api, "reference_mismatch", paid(order, hostile, 36998))
	hold := mustReserve(t, api, "drop", client.Purchase{UserID: "bob", Item: "coat"})
	report(t, api, "payment_mismatch", paid(hold, "pay-3", 1000))
	cancelled := mustReserve(t, api, "free", client.Purchase{UserID: "cy"})
	_, err := api.Cancel(t.Context(), cancelled.ID)
	require.NoError(t, err)
	report(t, api, "wrong_status", client.Payment{ReservationID: cancelled.ID, Outcome: "paid"})
	dashboard.awaitText("#to-return-alarm", "3 charges to return")
	dashboard.awaitText("#owed", "2")
	dashboard.awaitText("#to-return-rows", regexp.QuoteMeta(hostile)+`\s+`+money("369.98 USD")+`\s+under a minute\s+drop\s+ann.*Another charge had already paid.*`+
		`pay-3\s+`+money("10.00 USD")+`.*bob.*It does not match the order’s goods.*No reference\s+–.*free\s+cy.*it was cancelled.*`)
	dashboard.inspect("charges-to-return")
	evaluate[bool](dashboard, `(now => Date.now = () => now() + 150 * 60_000)(Date.now), true`)
	dashboard.awaitText("#to-return-note", `3 charges in all sales\. The oldest has waited 2\x{a0}h 3\d\x{a0}min\.`)

	dashboard.findOrder("pay-1", "ann")
	dashboard.click("#orders .charges")
	dashboard.awaitText("dialog .prices", money("2 × coat at 179.99 USD, 1 × cap at 10.00 USD. Subtotal: 369.98 USD."))
	dashboard.awaitText("dialog tbody", `pay-1\s+Accepted\s+`+money("374.98 USD\n10.00 USD refunded")+".*"+regexp.QuoteMeta(hostile)+`\sAnother charge.*To return.*`)
	dashboard.inspect("charges-of-an-order")
	require.Zero(t, evaluate[int](dashboard, `document.querySelectorAll('[onerror], img[src="x"]').length`))
	dashboard.click("dialog [data-closes]")
	dashboard.awaitNoDialog()
	dashboard.click("#orders button")
	dashboard.awaitText("dialog .lines", `Units of coat to refund\s+`+money("Up to 2, at 179.99 USD each")+".*")
	dashboard.click("dialog [data-closes]")

	// The list is on show in any sale, and a charge leaves it with its refund.
	dashboard.click(`#to-return a[href="#sale=free"]`)
	dashboard.awaitText("#orders bdi", "cy")
	dashboard.awaitText("#orders [data-label=Subtotal]", notShown)
	report(t, api, "", refunded(order, hostile, 36998))
	report(t, api, "", refunded(hold, "pay-3", 400))
	dashboard.awaitText("#to-return-rows", `pay-3\s+`+money("10.00 USD\n4.00 USD refunded")+".*No reference.*")
	dashboard.click("#to-return [name=this_sale]")
	dashboard.awaitText("#to-return-rows", "No reference.*")
	dashboard.click("#end")
	dashboard.submitDialog()
	dashboard.click("#purge")
	dashboard.awaitText("dialog .warning", "It has 1 charge still to return.*")
	report(t, api, "", refunded(hold, "pay-3", 1000))
	report(t, api, "", client.Payment{ReservationID: cancelled.ID, Outcome: "refunded"})
	dashboard.awaitText("#to-return-alarm", notShown)
}

func largeSumsAndLongLists(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Currency: "USD", Price: new(int64(domain.MaxPrice - 1)), Stock: 20_000, PerUserLimit: new(int64(0))})
	for i, quantity := range []int64{9000, 8999} {
		order := mustReserve(t, api, "drop", client.Purchase{UserID: fmt.Sprint("buyer-", i), Quantity: quantity})
		notice := paid(order, "first", domain.MaxAmount-int64(i))
		notice.Subtotal = order.Subtotal
		report(t, api, "", notice)
	}
	for i := range 7 {
		hold := mustReserve(t, api, "drop", client.Purchase{UserID: fmt.Sprint("holder-", i)})
		for j := range 15 {
			report(t, api, "payment_mismatch", paid(hold, fmt.Sprint("wrong-", 15*i+j), 1))
		}
	}
	dashboard := openTab(t, browser, node.URL+"/#sale=missing")
	dashboard.expectFailedRequests("status of 404")
	dashboard.awaitText("#to-return-alarm", "Over 100 charges to return")
	dashboard.click("#to-return-alarm")
	dashboard.awaitText("#revenue", money("180,143,985,094,819.81 USD"))
	dashboard.awaitText("#goods", money("179,989,999,999,820.01 USD"))
	dashboard.awaitText("#owed", "105")
	dashboard.click("#to-return-pages .on")
	dashboard.awaitText("#to-return-rows", "wrong-100.*wrong-104.*")
	dashboard.awaitText("#orders-note", `9 orders`)
	dashboard.inspect("large-sums")
}
