package audit

import (
	"flashsale/events"
)

// buyer is what counts towards one buyer's limits.
type buyer struct {
	units int64
	// firstKey is the digest of the first idempotency key, or 0. Most buyers have no other, and so need no second lookup.
	firstKey uint64
	// index is that of the item that all the units are of. A buyer with several has that many mixed lines, from sale.mixed[index] on.
	index   uint32
	mixed   uint16
	segment uint8
}

func (s *sale) cartOf(b *buyer) cart {
	has := cart{quantity: b.units}
	for i := range int(b.mixed) {
		has.lines = append(has.lines, s.mixed.Get(int(b.index)+i))
	}
	if b.mixed == 0 && len(s.items) > 0 {
		has.lines = []line{{int(b.index), b.units}}
	}
	return has
}

func (s *sale) setCart(b *buyer, has cart) {
	room := int(b.mixed)
	b.units, b.mixed = has.quantity, 0
	switch count := len(has.lines); {
	case count == 0:
		b.index = 0
	case count == 1:
		b.index = uint32(has.lines[0].index)
	case count <= room:
		b.mixed = uint16(count)
		for i, l := range has.lines {
			s.mixed.Set(int(b.index)+i, l)
		}
	default:
		b.index, b.mixed = uint32(s.mixed.Len()), uint16(count)
		for _, l := range has.lines {
			s.mixed.Append(l)
		}
	}
}

// repeatsKey notes the key of a purchase that has been counted, and reports whether its buyer had used it before.
func (s *sale) repeatsKey(user, key string) bool {
	if key == "" {
		return false
	}
	who, digested := fingerprintOf(user, ""), max(1, digest(key))
	b, _ := s.buyers.Get(who)
	if b.firstKey != 0 {
		return b.firstKey == digested || s.purchaseKeys.repeats(user, key)
	}
	b.firstKey = digested
	s.buyers.Set(who, b)
	return false
}

// count adds a difference to what a buyer has, and holds the counts that it raises against the segment's limits.
// A count may be above a limit that was lowered since.
func (s *sale) count(e *events.Recorded, user string, difference cart) {
	who := fingerprintOf(user, "")
	b, known := s.buyers.Get(who)
	if known && int(b.segment) != e.Stream.Segment {
		s.blame(e, CheckLimit, "buyer %q also has reservations in segment %d", user, b.segment)
	}
	has := s.cartOf(&b).plus(difference, +1)
	s.setCart(&b, has)
	b.segment = uint8(e.Stream.Segment)
	s.buyers.Set(who, b)

	limits := s.limits[s.adopted[e.Stream.Segment].GetVersion()]
	if limits.perUser > 0 && difference.quantity > 0 && has.quantity > limits.perUser {
		s.blame(e, CheckLimit, "buyer %q has %d units, and the limit is %d", user, has.quantity, limits.perUser)
	}
	s.checkOwnLimits(e, user, has, difference)
	for i, limit := range limits.groups {
		if limit.count(difference) > 0 && limit.count(has) > limit.perUser {
			s.blame(e, CheckLimit, "buyer %q has %d units of the items of limits[%d], which allows %d", user, limit.count(has), i, limit.perUser)
		}
	}
}

// limits are those of one version of the terms.
type limits struct {
	perUser int64
	groups  []group
}

// group is a limit over some items.
type group struct {
	perUser int64
	// covers is by the item's index.
	covers []bool
}

func (g group) count(c cart) (units int64) {
	for _, l := range c.lines {
		if l.index < len(g.covers) && g.covers[l.index] {
			units += l.quantity
		}
	}
	return units
}
