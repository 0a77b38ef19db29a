package audit

import (
	"flashsale/events"
)

// buyer is what counts towards one buyer's limits.
type buyer struct {
	units   int64
	segment int32
	// place is the item that all the units are of, unless the buyer is in sale.mixed.
	place int32
}

// count adds a difference to what a buyer has, and holds the counts that it raises against the segment's limits.
// A count may be above a limit that was lowered since.
func (s *sale) count(e *events.Recorded, user string, difference cart) {
	who := fingerprintOf(user, "")
	b, known := s.buyers[who]
	if known && int(b.segment) != e.Stream.Segment {
		s.blame(e, CheckLimit, "buyer %q also has reservations in segment %d", user, b.segment)
	}
	has := cart{b.units, s.mixed[who]}
	if has.lines == nil && len(s.items) > 0 {
		has.lines = []line{{int(b.place), b.units}}
	}
	has = has.plus(difference, +1)

	b.units, b.segment = has.quantity, int32(e.Stream.Segment)
	delete(s.mixed, who)
	if len(has.lines) == 1 {
		b.place = int32(has.lines[0].place)
	} else if len(has.lines) > 1 {
		s.mixed[who] = has.lines
	}
	s.buyers[who] = b

	limits := s.limits[s.adopted[e.Stream.Segment].GetVersion()]
	if limits.perUser > 0 && difference.quantity > 0 && has.quantity > limits.perUser {
		s.blame(e, CheckLimit, "buyer %q has %d units, and the limit is %d", user, has.quantity, limits.perUser)
	}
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
	// covers is by the item's place.
	covers []bool
}

func (g group) count(c cart) (units int64) {
	for _, l := range c.lines {
		if l.place < len(g.covers) && g.covers[l.place] {
			units += l.quantity
		}
	}
	return units
}
