package places

import (
	"crypto/sha256"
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

func keyOf(id entryID, draw bool, rank []byte) key {
	k := key{binary.BigEndian.Uint64(rank) >> 1, uint64(binary.BigEndian.Uint32(rank[7:])<<7>>8)<<idBits | uint64(id)}
	if !draw {
		k.high |= 1 << 63
	}
	return k
}

// unsorted marks an entry that is in no tree yet. The rest of its cell is the offset of its note.
const unsorted cell = 1 << 31

// page has the entries among pageSize consecutive ids, one for each bit of present.
type page struct {
	present uint64
	cells   []cell
}

func (p *page) find(id entryID) (index int, found bool) {
	bit := uint64(1) << (id % pageSize)
	return bits.OnesCount64(p.present & (bit - 1)), p.present&bit != 0
}

// note is what it takes to put an entry in line. Its text is the buyer's id in the draw, and otherwise the time.
type note struct {
	item int
	draw bool
	text []byte
}

func (n note) appendTo(notes []byte) []byte {
	kind := uint64(n.item) << 1
	if n.draw {
		kind++
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(notes, kind), uint64(len(n.text))), n.text...)
}

func readNote(notes []byte) note {
	kind, first := binary.Uvarint(notes)
	length, second := binary.Uvarint(notes[first:])
	return note{int(kind >> 1), kind&1 == 1, notes[first+second:][:length]}
}

func (n note) key(id entryID, seed []byte) key {
	var rank [sha256.Size]byte
	if copy(rank[:], n.text); n.draw {
		rank = domain.DrawHash(seed, n.text)
	}
	return keyOf(id, n.draw, rank[:])
}

// order is the entries that wait in one sale. It passes over events that do not fit, which are for the audit to report.
type order struct {
	seed  []byte
	pages map[entryID]page
	// notes has those of each page's unsorted entries.
	notes    map[entryID][]byte
	unsorted int
	// loading leaves every entry unsorted, since sorting them all at once is quicker.
	loading bool
	// items leads to an index into roots.
	items map[string]int
	roots []nodeID
	trees forest
}

func newOrder(seed []byte) *order {
	o := &order{seed: seed, pages: map[entryID]page{}, notes: map[entryID][]byte{}, items: map[string]int{}}
	o.trees = newForest(func(k key, c cell) {
		id := entryID(k.low % (1 << idBits))
		p := o.pages[id/pageSize]
		index, _ := p.find(id)
		p.cells[index] = c
	})
	return o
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
		o.sort(e.GetSeed())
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
	p.present, p.cells = p.present|1<<(id%pageSize), slices.Insert(p.cells, index, 0)
	o.pages[id/pageSize] = p
	n := note{o.itemOf(joined.GetLines()), joined.GetDraw(), []byte(joined.GetUserId())}
	if !n.draw {
		n.text = binary.BigEndian.AppendUint64(n.text[:0], uint64(joined.GetQueuedAt().AsTime().UnixMicro()))
	}
	if !o.loading && (!n.draw || len(o.seed) > 0) {
		o.roots[n.item] = o.trees.insert(o.roots[n.item], n.key(id, o.seed))
		return
	}
	notes := o.notes[id/pageSize]
	p.cells[index] = unsorted | cell(len(notes))
	if notes = n.appendTo(notes); id%pageSize == pageSize-1 {
		notes = slices.Clone(notes) // The page needs no more room.
	}
	o.notes[id/pageSize] = notes
	o.unsorted++
}

func (o *order) itemOf(lines []*pb.Line) int {
	var name string
	if len(lines) > 0 {
		name = lines[0].GetItem()
	}
	item, known := o.items[name]
	if !known {
		item = len(o.roots)
		o.items[name], o.roots = item, append(o.roots, o.trees.newLeaf())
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
	if c := p.cells[index]; c >= unsorted {
		o.unsorted--
	} else {
		o.trees.remove(c)
	}
	if p.present &^= 1 << (id % pageSize); p.present == 0 {
		delete(o.pages, id/pageSize)
		delete(o.notes, id/pageSize)
		return
	}
	p.cells = without(p.cells, index)
	o.pages[id/pageSize] = p
}

// sort puts the unsorted entries in line, but for those of the draw while there is no seed. It is the one step that
// takes more than logarithmic time.
func (o *order) sort(seed []byte) {
	lines := make([][]key, len(o.roots))
	for number, notes := range o.notes {
		p := o.pages[number]
		for i, rest := 0, p.present; rest != 0; i, rest = i+1, rest&(rest-1) {
			if p.cells[i] < unsorted {
				continue
			}
			if n := readNote(notes[p.cells[i]-unsorted:]); !n.draw || len(seed) > 0 {
				lines[n.item] = append(lines[n.item], n.key(number*pageSize+entryID(bits.TrailingZeros64(rest)), seed))
				o.unsorted--
			}
		}
	}
	if o.seed, o.loading = seed, false; o.unsorted == 0 {
		o.notes = map[entryID][]byte{}
	}
	for item, keys := range lines {
		slices.SortFunc(keys, key.compare)
		for _, k := range keys {
			o.roots[item] = o.trees.insert(o.roots[item], k)
		}
	}
}

func (o *order) ahead(id entryID) (int64, bool) {
	p := o.pages[id/pageSize]
	index, found := p.find(id)
	if !found || o.unsorted > 0 {
		return 0, false
	}
	return o.trees.before(p.cells[index]), true
}
