package ranks

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"

	"flashsale/events"
	"flashsale/internal/background"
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

// note is what it takes to rank an entry. Its text is the buyer's id in the draw, and otherwise the time.
type note struct {
	item int
	// weight is 0 outside the draw.
	weight int32
	text   []byte
}

func (n note) draw() bool { return n.weight > 0 }

func (n note) appendTo(notes []byte) []byte {
	notes = binary.AppendUvarint(append(notes, byte(n.weight)), uint64(n.item))
	return append(binary.AppendUvarint(notes, uint64(len(n.text))), n.text...)
}

func readNote(notes []byte) note {
	weight, notes := int32(notes[0]), notes[1:]
	item, first := binary.Uvarint(notes)
	length, second := binary.Uvarint(notes[first:])
	return note{int(item), weight, notes[first+second:][:length]}
}

func (n note) key(id entryID, seed []byte) key {
	var rank [sha256.Size]byte
	if copy(rank[:], n.text); n.draw() {
		rank = domain.DrawHash(seed, n.text, n.weight)
	}
	return keyOf(id, n.draw(), rank[:])
}

// ranking is the entries that wait in one sale. It passes over events that do not fit, which are for the audit to report.
type ranking struct {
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

func newRanking(seed []byte) *ranking {
	r := &ranking{seed: seed, pages: map[entryID]page{}, notes: map[entryID][]byte{}, items: map[string]int{}}
	r.trees = newForest(func(k key, c cell) {
		id := entryID(k.low % (1 << idBits))
		p := r.pages[id/pageSize]
		index, _ := p.find(id)
		p.cells[index] = c
	})
	return r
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

func (r *ranking) apply(payload events.Payload) {
	switch e := payload.(type) {
	case *pb.LineJoined:
		r.join(e)
	case *pb.SaleDrawn:
		r.sort(e.GetSeed())
	case interface{ GetReservationId() string }:
		if entries(payload) < 0 {
			r.leave(e.GetReservationId())
		}
	}
}

func (r *ranking) join(joined *pb.LineJoined) {
	id, ok := idOf(joined.GetReservationId())
	p := r.pages[id/pageSize]
	index, known := p.find(id)
	if !ok || known {
		return
	}
	p.present, p.cells = p.present|1<<(id%pageSize), slices.Insert(p.cells, index, 0)
	r.pages[id/pageSize] = p
	n := note{item: r.itemOf(joined.GetLines()), text: []byte(joined.GetUserId())}
	if joined.GetDraw() {
		n.weight = min(max(joined.GetWeight(), 1), domain.MaxWeight)
	} else {
		n.text = binary.BigEndian.AppendUint64(n.text[:0], uint64(joined.GetQueuedAt().AsTime().UnixMicro()))
	}
	if !r.loading && (!n.draw() || len(r.seed) > 0) {
		r.roots[n.item] = r.trees.insert(r.roots[n.item], n.key(id, r.seed))
		return
	}
	notes := r.notes[id/pageSize]
	p.cells[index] = unsorted | cell(len(notes))
	if notes = n.appendTo(notes); id%pageSize == pageSize-1 {
		notes = slices.Clone(notes) // The page needs no more room.
	}
	r.notes[id/pageSize] = notes
	r.unsorted++
}

func (r *ranking) itemOf(lines []*pb.Line) int {
	var name string
	if len(lines) > 0 {
		name = lines[0].GetItem()
	}
	item, known := r.items[name]
	if !known {
		item = len(r.roots)
		r.items[name], r.roots = item, append(r.roots, r.trees.newLeaf())
	}
	return item
}

func (r *ranking) leave(reservationID string) {
	id, ok := idOf(reservationID)
	p := r.pages[id/pageSize]
	index, known := p.find(id)
	if !ok || !known {
		return
	}
	if c := p.cells[index]; c >= unsorted {
		r.unsorted--
	} else {
		r.trees.remove(c)
	}
	if p.present &^= 1 << (id % pageSize); p.present == 0 {
		delete(r.pages, id/pageSize)
		delete(r.notes, id/pageSize)
		return
	}
	p.cells = without(p.cells, index)
	r.pages[id/pageSize] = p
}

// sort ranks the unsorted entries, but for those of the draw while there is no seed. It is the one step that
// takes more than logarithmic time, and gives way to the segments, whose own ranking the winners wait for.
func (r *ranking) sort(seed []byte) {
	background.RunAtLowPriority(func(step func()) { r.sortInSteps(seed, step) })
}

func (r *ranking) sortInSteps(seed []byte, step func()) {
	byItem := make([][]key, len(r.roots))
	for number, notes := range r.notes {
		p := r.pages[number]
		for i, rest := 0, p.present; rest != 0; i, rest = i+1, rest&(rest-1) {
			if p.cells[i] < unsorted {
				continue
			}
			if n := readNote(notes[p.cells[i]-unsorted:]); !n.draw() || len(seed) > 0 {
				byItem[n.item] = append(byItem[n.item], n.key(number*pageSize+entryID(bits.TrailingZeros64(rest)), seed))
				r.unsorted--
			}
			step()
		}
	}
	if r.seed, r.loading = seed, false; r.unsorted == 0 {
		r.notes = map[entryID][]byte{}
	}
	for item, keys := range byItem {
		slices.SortFunc(keys, func(a, b key) int {
			step()
			return a.compare(b)
		})
		for _, k := range keys {
			r.roots[item] = r.trees.insert(r.roots[item], k)
			step()
		}
	}
}

func (r *ranking) ahead(id entryID) (int64, bool) {
	p := r.pages[id/pageSize]
	index, found := p.find(id)
	if !found || r.unsorted > 0 {
		return 0, false
	}
	return r.trees.before(p.cells[index]), true
}
