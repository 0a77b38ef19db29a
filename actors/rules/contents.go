package rules

import (
	"encoding/binary"
	"maps"
	"slices"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// maxExtrasBytes is far above what a cart and the shop's metadata can take, and fits into a page.
const maxExtrasBytes = bytesPerPage / 2

// encodeExtras is what a purchase has beyond its entry: a cart of several lines, and metadata. Most have neither.
func encodeExtras(cart domain.Cart, metadata map[string]string) (extras []byte) {
	if len(cart) == 1 {
		if cart = nil; len(metadata) == 0 {
			return nil
		}
	}
	extras = binary.AppendUvarint(make([]byte, 0, 32), uint64(len(cart)))
	for _, u := range cart {
		extras = binary.AppendUvarint(binary.AppendUvarint(extras, uint64(u.Item)), uint64(u.Count))
	}
	extras = binary.AppendUvarint(extras, uint64(len(metadata)))
	if len(metadata) == 0 {
		return extras
	}
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		for _, text := range []string{name, metadata[name]} {
			extras = append(binary.AppendUvarint(extras, uint64(len(text))), text...)
		}
	}
	return extras
}

// extrasReader reads what encodeExtras wrote.
type extrasReader []byte

func (r *extrasReader) take(size int) (taken []byte) {
	taken, *r = (*r)[:size], (*r)[size:]
	return taken
}

func (r *extrasReader) number() int {
	value, size := binary.Uvarint(*r)
	r.take(size)
	return int(value)
}

func (b *book) extras(e *entry) (cart domain.Cart, rest extrasReader) {
	at := e.purchaseReference().at + uint64(e.referenceBytes)
	rest = b.texts[at/bytesPerPage][at%bytesPerPage:]
	for range rest.number() {
		item := rest.number()
		cart = append(cart, domain.Units{Item: item, Count: int64(rest.number())})
	}
	return cart, rest
}

// bought is the cart that a reservation was made with.
func (b *book) bought(e *entry) domain.Cart {
	if e.has(hasExtras) {
		if cart, _ := b.extras(e); len(cart) > 0 {
			return cart
		}
	}
	return domain.Cart{{Item: int(e.item), Count: int64(e.quantity)}}
}

// cart is what a reservation has now, or had when it ended.
func (b *book) cart(ordinal uint32) domain.Cart {
	if e := b.at(ordinal); !e.has(revised) {
		return b.bought(e)
	}
	return b.revisions[ordinal].cart
}

func (b *book) metadata(e *entry) (metadata map[string]string) {
	if !e.has(hasExtras) {
		return nil
	}
	_, rest := b.extras(e)
	for range rest.number() {
		if metadata == nil {
			metadata = map[string]string{}
		}
		name := string(rest.take(rest.number()))
		metadata[name] = string(rest.take(rest.number()))
	}
	return metadata
}

// reservationsOf yields a buyer's reservations, newest first.
func (b *book) reservationsOf(first uint32) func(yield func(ordinal uint32) bool) {
	return func(yield func(uint32) bool) {
		for ordinal := b.at(first).previous; yield(ordinal) && ordinal != first; {
			ordinal = b.at(ordinal).previous
		}
	}
}

// holdingsOfUser is what a buyer holds or has bought of each item. For a buyer with many reservations, the first call
// keeps that, and countTowardsLimits brings it up to date from then on.
func (b *book) holdingsOfUser(user string) domain.Cart {
	first, found := b.findBuyer(user)
	if !found {
		return nil
	}
	if kept, ok := b.holdings[first]; ok {
		return kept
	}
	var units []domain.Units
	for ordinal := range b.reservationsOf(first) {
		if domain.CountsTowardsLimits(pb.Reservation_Status(b.at(ordinal).status)) {
			units = append(units, b.cart(ordinal)...)
		}
	}
	holdings := domain.Tidy(units)
	if b.at(first).has(headsLongChain) {
		b.holdings[first] = slices.Clone(holdings)
	}
	return holdings
}

// countTowardsLimits adds a multiple of a cart to a buyer's units.
func (b *book) countTowardsLimits(first uint32, cart domain.Cart, times int64) {
	head := b.at(first)
	head.units += uint32(times * cart.Sum())
	if !head.has(headsLongChain) {
		return
	}
	if kept, ok := b.holdings[first]; ok {
		b.holdings[first] = kept.Plus(cart, times)
	}
}
