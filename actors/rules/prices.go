package rules

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// priceRun is an item's price in the reservations from an ordinal on. Prices change only with the terms, so a reservation
// needs no memory for its own until its contents are revised.
type priceRun struct {
	from  uint32
	price int64
}

// goods is what a reservation has. prices has the unit price of each of the cart's items, or is nil in a sale without prices.
type goods struct {
	cart   domain.Cart
	prices []int64
}

func (s *Segment) priced() bool { return s.terms.GetCurrency() != "" }

// notePrices takes those of a new reservation from its event, since the list by which it was priced may be gone.
func (s *Segment) notePrices(ordinal uint32, cart domain.Cart, event events.Payload) {
	if s.prices == nil {
		s.prices = map[int][]priceRun{}
	}
	for _, u := range cart {
		if runs, price := s.prices[u.Item], s.priceIn(event, u.Item); len(runs) == 0 || runs[len(runs)-1].price != price {
			s.prices[u.Item] = append(runs, priceRun{ordinal, price})
		}
	}
}

// pricedEvent makes a reservation, or gives it other contents.
type pricedEvent interface {
	GetQuantity() int64
	GetLines() []*pb.Line
	GetSubtotal() int64
}

// priceIn is the unit price that an event states for one of its items.
func (s *Segment) priceIn(event events.Payload, item int) int64 {
	priced := event.(pricedEvent)
	for _, line := range priced.GetLines() {
		if line.GetItem() == s.items.ID(item) {
			return line.GetUnitPrice()
		}
	}
	return priced.GetSubtotal() / max(1, priced.GetQuantity())
}

// goodsOf is what a reservation has now, or had when it ended.
func (s *Segment) goodsOf(ordinal uint32) goods {
	if e := s.book.at(ordinal); e.has(revised) {
		return s.book.revisions[ordinal].goods
	}
	return s.price(s.book.bought(s.book.at(ordinal)), goods{}, func(item int) int64 {
		runs := s.prices[item]
		return runs[sort.Search(len(runs), func(i int) bool { return runs[i].from > ordinal })-1].price
	})
}

// price gives a cart its prices. Items that are among had keep theirs.
func (s *Segment) price(cart domain.Cart, had goods, priceOf func(item int) int64) goods {
	if !s.priced() {
		return goods{cart: cart}
	}
	g := goods{cart, make([]int64, len(cart))}
	for i, u := range cart {
		if kept := slices.IndexFunc(had.cart, func(h domain.Units) bool { return h.Item == u.Item }); kept >= 0 {
			g.prices[i] = had.prices[kept]
		} else {
			g.prices[i] = priceOf(u.Item)
		}
	}
	return g
}

// priceNow is price by the present terms.
func (s *Segment) priceNow(cart domain.Cart, had goods) goods {
	return s.price(cart, had, func(item int) int64 { return domain.PriceOf(s.terms, item) })
}

// subtotal is above domain.MaxAmount for any sum that is too large.
func (g goods) subtotal() int64 {
	var sum uint64
	for i, price := range g.prices {
		high, cost := bits.Mul64(uint64(price), uint64(g.cart[i].Count))
		if high > 0 || cost > domain.MaxAmount || sum+cost > domain.MaxAmount {
			return domain.MaxAmount + 1
		}
		sum += cost
	}
	return int64(sum)
}

func (s *Segment) checkSubtotal(g goods) *pb.Refusal {
	if g.subtotal() > domain.MaxAmount {
		return invalid("quantity times price would make the subtotal more than %d, in the smallest unit of %s", int64(domain.MaxAmount), s.terms.GetCurrency())
	}
	return nil
}

// show puts goods into a reservation.
func (s *Segment) show(r *pb.Reservation, g goods) {
	r.Quantity, r.Lines = g.cart.Sum(), s.items.Lines(g.cart)
	if g.prices == nil {
		return
	}
	r.Currency, r.Subtotal = s.terms.GetCurrency(), new(g.subtotal())
	for i, line := range r.GetLines() {
		line.UnitPrice = &g.prices[i]
	}
	if !s.items.Named() {
		r.UnitPrice = &g.prices[0]
	}
}

// currency is as events have it.
func (s *Segment) currency() *string {
	if !s.priced() {
		return nil
	}
	return &s.terms.Currency
}

func patchPrices(terms *pb.Terms, patch *pb.TermsPatch) *pb.Refusal {
	terms.Price = cmp.Or(patch.Price, terms.Price)
	if patch.Currency != nil && patch.GetCurrency() != terms.GetCurrency() {
		return invalid("currency is set when a sale is created, and cannot change")
	}
	return nil
}

func checkPrices(terms *pb.Terms) *pb.Refusal {
	hasPrice := func(item *pb.Item) bool { return item.Price != nil }
	unpriced := slices.IndexFunc(terms.GetItems(), func(item *pb.Item) bool { return !hasPrice(item) })
	switch {
	case terms.GetCurrency() == "" && (terms.Price != nil || slices.ContainsFunc(terms.GetItems(), hasPrice)):
		return invalid("price needs a currency, which is set when the sale is created")
	case terms.GetCurrency() == "" || terms.Price != nil:
		return nil
	case len(terms.GetItems()) == 0:
		return invalid("a sale with a currency needs a price")
	case unpriced >= 0:
		return invalid("a sale with a currency needs a price for every item, and item %q has none", terms.GetItems()[unpriced].GetId())
	default:
		return nil
	}
}
