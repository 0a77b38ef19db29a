package bench

import (
	"testing"

	"flashsale/gateway/client"
)

// price is also in crowd.lua.
const price = 17999

func BenchmarkPrices(b *testing.B) {
	plain, priced := client.Terms{Stock: plenty}, client.Terms{Stock: plenty, Currency: "USD", Price: new(int64(price))}
	selling := func(name string, c crowd, terms client.Terms) entrant {
		return entrant{name, func(b *testing.B) figures { return embedded(b).sell(b, c, terms) }}
	}
	buying, buyingPriced := selling("buying", crowd{}, plain), selling("buying, with prices", crowd{}, priced)
	paying, payingPriced := selling("paying too", crowd{pays: true}, plain), selling("paying too, with prices", crowd{pays: true}, priced)
	r := race(b, buying, buyingPriced, paying, payingPriced)
	r.ratio(soldRate, buyingPriced.name, buying.name, "0.95 or more")
	r.ratio(soldRate, payingPriced.name, paying.name, "0.95 or more")
}
