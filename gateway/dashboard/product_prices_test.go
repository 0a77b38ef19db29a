package dashboard_test

import (
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
)

// targets lists where everything is that a shopper can press.
func (p shopperTab) targets() []string {
	p.t.Helper()
	return evaluate[[]string](p.tab, `[...document.querySelectorAll("main :is(button, a, .item, #quantity)")].filter(e => e.checkVisibility())
		.map(e => (e.id || e.className) + JSON.stringify(e.getBoundingClientRect()))`)
}

func (s *storefront) setPrice(item string, price int64) {
	s.t.Helper()
	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{Items: []client.ItemPatch{{ID: item, Price: &price}}}))
}

func (s *storefront) testPrices() {
	terms := sneakerSale(3)
	terms.Currency, terms.Price, terms.Items[2].Price = "USD", new(int64(17999)), new(int64(18950))
	s.create(terms)
	p := s.visit("ada", hastyTimers)
	p.awaitText("#price", `From \$179\.99`)
	p.awaitText("#items", `US 8\s\$179\.99\s12 left\s.*US 9\.5\s\$189\.50\s5 left\s.*`)
	p.awaitText("#total", "–")
	p.do(chromedp.EmulateViewport(320, 900))
	before := p.targets()
	p.choose("8")
	p.click("#more")
	p.awaitText("#total", `\$359\.98`)
	s.setPrice("8", domain.MaxPrice)
	p.awaitText("#total", `\$20,000,000,000\.00`)
	require.Equal(s.t, before, p.targets())
	p.inspect("highest-price")
	s.setPrice("8", 115)
	p.enter("#quantity", "1.5")
	p.awaitText("#total", "–")
	p.enter("#quantity", "2")
	p.awaitText("#total", `\$2\.30`)
	p.inspect("priced")

	p.click("#buy")
	p.awaitText(".checkout", "Go to checkout")
	p.awaitText(".cost", `\$1\.15 each\s+Subtotal\s+\$2\.30`)
	before = p.targets()
	s.setPrice("8", 20000)
	p.awaitText("#price", `From \$179\.99`)
	p.awaitText(".cost", `\$1\.15 each\s+Subtotal\s+\$2\.30`)
	require.Equal(s.t, before, p.targets())
	p.inspect("priced-held")

	// A change keeps the price of the item that the hold has, and takes today's for another.
	p.click(".change")
	p.click("#more")
	p.awaitText("#total", `\$3\.45`)
	p.choose("US 9.5")
	p.awaitText("#total", `\$568\.50`)
	p.choose("8")
	p.inspect("priced-changing")
	p.click("#buy")
	p.awaitText(".subtotal", `\$3\.45`)
	report(s.t, s.api, "", paid(client.Reservation{ID: p.reservation()}, "pay-1", 345))
	p.awaitText(".status", "Paid")
	p.awaitText(".subtotal", `\$3\.45`)

	s.buy(client.Purchase{UserID: "bob", Lines: []client.Line{{Item: "8", Quantity: 2}, {Item: "US 9.5", Quantity: 1}}})
	p = s.visit("bob")
	p.awaitText(".cost", `\x{2068}US 8\x{2069}: \$200\.00 each\n\x{2068}US 9\.5\x{2069}: \$189\.50 each\s+Subtotal\s+\$589\.50`)
	p.inspect("priced-cart")
}

func (s *storefront) testDecimals() {
	// The browser's own table gives the Iraqi dinar no decimals. The total is beyond what a float keeps.
	s.create(client.Terms{Name: "Field notebook", Stock: 20_000, Currency: "IQD", Price: new(int64(domain.MaxPrice - 1)), PerUserLimit: new(int64(0))})
	p := s.visit("ada")
	p.awaitText("#price", money("IQD 999,999,999.999"))
	p.enter("#quantity", "19999")
	p.awaitText("#total", money("IQD 19,998,999,999,980.001"))
	p.inspect("largest-total")
	p.enter("#quantity", "2")
	p.click("#buy")
	p.awaitText(".subtotal", money("IQD 1,999,999,999.998"))
	s.ok(s.api.ChangeTerms(s.t.Context(), s.sale, client.Patch{Price: new(int64(5))}))
	p.awaitText("#price", money("IQD 0.005"))
	p.click(".change")
	p.awaitText("#total", money("IQD 1,999,999,999.998"))
	p.awaitText(".each", money("IQD 999,999,999.999 each"))
}
