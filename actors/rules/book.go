package rules

import (
	"hash/maphash"
	"math"
	"runtime"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// book holds a segment's reservations, and finds them by ordinal, by buyer and by key. It can hold millions, so
// nothing that it has one of per reservation contains a pointer, and it grows in pages that are never copied.
type book struct {
	entries [][]entry
	texts   [][]byte
	count   uint32
	// buyers leads to each buyer's first reservation.
	buyers  index
	keys    index
	charges charges
	// confirmReferences has the references that payments changed, unless a plain charge has them.
	confirmReferences map[uint32]text
	// revisions has the reservations whose contents are no longer those that were bought.
	revisions map[uint32]revision
	// holdings has what buyers with many reservations have of each item, by their first, where limits ask for that.
	holdings map[uint32]domain.Cart
	// unpaid counts the reservations of such buyers that have ended unpaid.
	unpaid map[uint32]int32
	seed   maphash.Seed
}

const (
	entriesPerPage = 1 << 12
	bytesPerPage   = 1 << 16
	maxTextBytes   = math.MaxUint8
	// maxEarlier bounds revision.earlier. Once that is full, any price may have been that of other contents.
	maxEarlier = 8
	// longChain is the number of a buyer's reservations from which their holdings are kept, and not counted anew.
	longChain = 16
)

// entry is a reservation. Times are in microseconds.
type entry struct {
	nonce     uint64
	createdAt int64
	// expiresAt is 0 for an outright sale. See waitingList for an entry that waits.
	expiresAt int64
	// textAt is where the user id, the key the purchase's reference and any extras lie, in that order.
	textAt uint64
	// quantity is what was bought, and item its index unless the extras have a cart.
	quantity uint32
	// first is the ordinal of the buyer's first reservation, whose units counts all that they hold or have bought.
	first, units uint32
	// previous is the buyer's reservation before this one. The first has their latest.
	previous                            uint32
	userBytes, keyBytes, referenceBytes uint8
	status                              uint8
	item, flags                         uint16
}

// The flags of an entry.
const (
	hasExtras = 1 << iota
	revised
	early
	retakeRuledOut
	// outright is a purchase with confirm.
	outright
	inDraw
	// paymentFailed is a hold that was cancelled for that reason.
	paymentFailed
	charged
	// paidInOldFormat is an order that was paid before format 3, when no payment was compared with its goods.
	paidInOldFormat
	// endsInTurn is explained at expiries.
	endsInTurn
	// headsLongChain is a buyer's first reservation, once they have longChain of them.
	headsLongChain
)

type revision struct {
	goods
	// sold is what an order had before its first refund of a part.
	sold           goods
	refundedInPart int64
	// byBuyer is set once the buyer has changed the hold. earlier has its contents before each of its first changes.
	byBuyer bool
	earlier []goods
}

type text struct {
	at    uint64
	bytes uint8
}

func (e *entry) is(status pb.Reservation_Status) bool { return e.status == uint8(status) }
func (e *entry) has(flag uint16) bool                 { return e.flags&flag != 0 }
func (e *entry) user() text                           { return text{e.textAt, e.userBytes} }
func (e *entry) key() text                            { return text{e.textAt + uint64(e.userBytes), e.keyBytes} }
func (e *entry) purchaseReference() text {
	return text{e.textAt + uint64(e.userBytes) + uint64(e.keyBytes), e.referenceBytes}
}

func newBook() book {
	return book{
		charges:           charges{plainIndexes: map[uint32]uint32{}, others: map[uint32][]*pb.Charge{}},
		confirmReferences: map[uint32]text{}, revisions: map[uint32]revision{}, holdings: map[uint32]domain.Cart{},
		unpaid: map[uint32]int32{}, seed: maphash.MakeSeed(),
	}
}

// at is valid until the next add.
func (b *book) at(ordinal uint32) *entry {
	return &b.entries[ordinal/entriesPerPage][ordinal%entriesPerPage]
}

func (b *book) read(t text) []byte {
	if t.bytes == 0 {
		return nil
	}
	return b.texts[t.at/bytesPerPage][t.at%bytesPerPage:][:t.bytes]
}

func (b *book) write(user, key, reference string, extras []byte) (at uint64) {
	size := len(user) + len(key) + len(reference) + len(extras)
	b.texts = withRoom(b.texts, size, bytesPerPage)
	last := len(b.texts) - 1
	at = uint64(last)*bytesPerPage + uint64(len(b.texts[last]))
	b.texts[last] = append(append(append(append(b.texts[last], user...), key...), reference...), extras...)
	return at
}

// withRoom makes sure that the last page takes more items. The first page starts empty, for the many small segments.
func withRoom[T entry | plainCharge | byte](pages [][]T, more, pageSize int) [][]T {
	switch {
	case len(pages) == 0:
		return append(pages, nil)
	case len(pages[len(pages)-1])+more > pageSize:
		return append(pages, make([]T, 0, pageSize))
	default:
		return pages
	}
}

func (b *book) buyerHash(user string) uint64 { return maphash.String(b.seed, user) }

func (b *book) keyHash(buyerHash uint64, key string) uint64 {
	return 31*buyerHash + maphash.String(b.seed, key)
}

func (b *book) findBuyer(user string) (first uint32, found bool) {
	return b.findHashed(user, b.buyerHash(user))
}

func (b *book) findHashed(user string, hash uint64) (first uint32, found bool) {
	return b.buyers.find(hash, func(ordinal uint32) bool {
		return string(b.read(b.at(ordinal).user())) == user
	})
}

func (b *book) findKey(user, key string) (ordinal uint32, found bool) {
	return b.keys.find(b.keyHash(b.buyerHash(user), key), func(ordinal uint32) bool {
		e := b.at(ordinal)
		return string(b.read(e.key())) == key && string(b.read(e.user())) == user
	})
}

// warm reads the slots in which some purchases will be looked up. Each lookup misses the cache, and the processor waits
// for such reads together only if nothing lies between them.
func (b *book) warm(count int, purchase func(i int) (user, key string)) {
	var buyers, keys [32]uint64
	var sum uint64
	for start := 0; start < count; start += len(buyers) {
		some := min(count-start, len(buyers))
		for i := range some {
			user, key := purchase(start + i)
			buyers[i] = b.buyerHash(user)
			keys[i] = b.keyHash(buyers[i], key)
		}
		for i := range some {
			sum += b.buyers.firstSlot(buyers[i]) + b.keys.firstSlot(keys[i])
		}
	}
	runtime.KeepAlive(sum) // Or the compiler would drop the reads.
}

// unitsOf counts what a buyer holds or has bought.
func (b *book) unitsOf(user string) int64 {
	if first, found := b.findBuyer(user); found {
		return int64(b.at(first).units)
	}
	return 0
}

// add enters the next reservation, which does not count towards any limit yet. No text may be above maxTextBytes.
func (b *book) add(e entry, user, key, reference string, extras []byte) (ordinal uint32) {
	ordinal = b.count
	hash := b.buyerHash(user)
	first, known := b.findHashed(user, hash)
	if !known {
		first = ordinal
		b.buyers.add(hash, ordinal)
	}
	if key != "" {
		b.keys.add(b.keyHash(hash, key), ordinal)
	}
	if len(extras) > 0 {
		e.flags |= hasExtras
	}
	e.first, e.textAt = first, b.write(user, key, reference, extras)
	e.userBytes, e.keyBytes, e.referenceBytes = uint8(len(user)), uint8(len(key)), uint8(len(reference))
	b.entries = withRoom(b.entries, 1, entriesPerPage)
	b.entries[len(b.entries)-1] = append(b.entries[len(b.entries)-1], e)
	b.count++
	head := b.at(first)
	b.at(ordinal).previous = head.previous
	if head.previous = ordinal; known && !head.has(headsLongChain) && b.countReservations(first) >= longChain {
		b.startCountingUnpaid(first)
		head.flags |= headsLongChain
	}
	return ordinal
}

func (b *book) countReservations(first uint32) (count int) {
	for range b.reservationsOf(first) {
		count++
	}
	return count
}

// reference is the one that a reservation now shows.
func (b *book) reference(ordinal uint32) string {
	if c, found := b.plainCharge(ordinal); found && c.reference&isOwnReference != 0 {
		return string(b.read(c.text()))
	}
	if changed, ok := b.confirmReferences[ordinal]; ok {
		return string(b.read(changed))
	}
	return string(b.read(b.at(ordinal).purchaseReference()))
}

func (b *book) setReference(ordinal uint32, reference string) {
	if reference != b.reference(ordinal) {
		b.confirmReferences[ordinal] = text{b.write("", "", reference, nil), uint8(len(reference))}
	}
}
