package places

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// entryID is a segment and an ordinal, so ids sort as ties are broken.
type entryID uint64

const idBits, pageSize = 40, 64

func idOf(reservationID string) (entryID, bool) {
	id, ok := domain.ParseReservationID(reservationID)
	return entryID(id.Segment)<<32 | entryID(id.Ordinal), ok
}

// entry is an item and the part of a key that the id does not give. While it is undrawn, high and low are the offset
// and the length of the buyer's id in the page.
type entry struct {
	high    uint64
	low     uint32
	item    uint16
	undrawn bool
}

func (e *entry) key(id entryID) key { return key{e.high, uint64(e.low)<<idBits | uint64(id)} }

func (e *entry) draw(hash [32]byte) {
	e.high, e.low, e.undrawn = binary.BigEndian.Uint64(hash[:])>>1, binary.BigEndian.Uint32(hash[7:])<<7>>8, false
}

// page has the entries among pageSize consecutive ids, one for each bit of present.
type page struct {
	present uint64
	entries []entry
	users   []byte
}

func (p *page) find(id entryID) (index int, found bool) {
	bit := uint64(1) << (id % pageSize)
	return bits.OnesCount64(p.present & (bit - 1)), p.present&bit != 0
}

// order is the entries that wait in one sale. It passes over events that do not fit, which are for the audit to report.
type order struct {
	seed  []byte
	pages map[entryID]page
	items map[string]uint16
	// lines has a tree for each of items, of the entries that are not undrawn.
	lines   []node
	undrawn int
}

func newOrder(seed []byte) *order {
	return &order{seed: seed, pages: map[entryID]page{}, items: map[string]uint16{}}
}

// entries is what an event adds to the number that wait.
func entries(payload events.Payload) int64 {
	switch e := payload.(type) {
	case *pb.LineJoined:
		return +1
	case *pb.LineLeft:
		return -1
	case *pb.StockReserved:
		if e.GetSource() == pb.Source_line {
			return -1
		}
	}
	return 0
}

func (o *order) apply(payload events.Payload) {
	switch e := payload.(type) {
	case *pb.LineJoined:
		o.join(e)
	case *pb.SaleDrawn:
		o.draw(e.GetSeed())
	case interface{ GetReservationId() string }:
		if entries(payload) < 0 {
			o.leave(e.GetReservationId())
		}
	}
}

func (o *order) join(joined *pb.LineJoined) {
	id, ok := idOf(joined.GetReservationId())
	p := o.pages[id/pageSize]
	index, known := p.find(id)
	if !ok || known {
		return
	}
	e := entry{item: o.itemOf(joined.GetLines())}
	switch {
	case !joined.GetDraw():
		e.high = 1<<63 | uint64(joined.GetQueuedAt().AsTime().UnixMicro())
	case len(o.seed) > 0:
		e.draw(domain.DrawHash(o.seed, joined.GetUserId()))
	default:
		e.high, e.low, e.undrawn = uint64(len(p.users)), uint32(len(joined.GetUserId())), true
		if p.users = append(p.users, joined.GetUserId()...); id%pageSize == pageSize-1 {
			p.users = slices.Clone(p.users) // The page needs no more room.
		}
	}
	p.present, p.entries = p.present|1<<(id%pageSize), slices.Insert(p.entries, index, e)
	o.pages[id/pageSize] = p
	if e.undrawn {
		o.undrawn++
	} else {
		o.lines[e.item].insert(e.key(id))
	}
}

func (o *order) itemOf(lines []*pb.Line) uint16 {
	var name string
	if len(lines) > 0 {
		name = lines[0].GetItem()
	}
	item, known := o.items[name]
	if !known {
		item = uint16(len(o.lines))
		o.items[name], o.lines = item, append(o.lines, node{})
	}
	return item
}

func (o *order) leave(reservationID string) {
	id, ok := idOf(reservationID)
	p := o.pages[id/pageSize]
	index, known := p.find(id)
	if !ok || !known {
		return
	}
	if e := &p.entries[index]; e.undrawn {
		o.undrawn--
	} else {
		o.lines[e.item].remove(e.key(id))
	}
	if p.present &^= 1 << (id % pageSize); p.present == 0 {
		delete(o.pages, id/pageSize)
		return
	}
	p.entries = without(p.entries, index)
	o.pages[id/pageSize] = p
}

// draw puts the undrawn entries in line. It is the one step that takes more than logarithmic time.
func (o *order) draw(seed []byte) {
	if len(seed) == 0 {
		return
	}
	drawn := make([][]key, len(o.lines))
	for number, p := range o.pages {
		for i, rest := 0, p.present; rest != 0; i, rest = i+1, rest&(rest-1) {
			if e := &p.entries[i]; e.undrawn {
				e.draw(domain.DrawHash(seed, p.users[e.high:][:e.low]))
				drawn[e.item] = append(drawn[e.item], e.key(number*pageSize+entryID(bits.TrailingZeros64(rest))))
			}
		}
		p.users = nil
		o.pages[number] = p
	}
	for item, keys := range drawn {
		slices.SortFunc(keys, key.compare) // Inserted in order, they leave no spare room.
		for _, k := range keys {
			o.lines[item].insert(k)
		}
	}
	o.seed, o.undrawn = seed, 0
}

func (o *order) ahead(id entryID) (int64, bool) {
	p := o.pages[id/pageSize]
	index, found := p.find(id)
	if !found || o.undrawn > 0 {
		return 0, false
	}
	e := &p.entries[index]
	return o.lines[e.item].before(e.key(id)), true
}
