package rules

// index finds ordinals by a hash. Go's map misses the cache several times a lookup where this does once, and that
// was a fifth of the cost of a purchase in a batch. It is in parts so that growing one is a short pause.
type index [16]struct {
	// slots are open-addressed. Each is 0, or a tag above an ordinal plus one.
	slots []uint64
	used  int
}

// find returns the ordinal under the hash that matches, if there is one.
func (ix *index) find(hash uint64, matches func(ordinal uint32) bool) (ordinal uint32, found bool) {
	slots, tag := ix[hash%uint64(len(ix))].slots, hash>>32
	mask := uint64(len(slots) - 1)
	for i := tag; len(slots) > 0 && slots[i&mask] != 0; i++ {
		if slot := slots[i&mask]; slot>>32 == tag && matches(uint32(slot)-1) {
			return uint32(slot) - 1, true
		}
	}
	return 0, false
}

// firstSlot is the one that find reads first.
func (ix *index) firstSlot(hash uint64) uint64 {
	if slots := ix[hash%uint64(len(ix))].slots; len(slots) > 0 {
		return slots[hash>>32&uint64(len(slots)-1)]
	}
	return 0
}

func (ix *index) add(hash uint64, ordinal uint32) {
	part := &ix[hash%uint64(len(ix))]
	if part.used++; 4*part.used > 3*len(part.slots) {
		old := part.slots
		part.slots = make([]uint64, max(4, 2*len(old)))
		for _, slot := range old {
			if slot != 0 {
				insert(part.slots, slot)
			}
		}
	}
	insert(part.slots, hash>>32<<32|uint64(ordinal+1))
}

func insert(slots []uint64, slot uint64) {
	mask, i := uint64(len(slots)-1), slot>>32
	for slots[i&mask] != 0 {
		i++
	}
	slots[i&mask] = slot
}
