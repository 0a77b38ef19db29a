package rules

import (
	"math"
	"slices"
)

// queue is entries in the order of their ranks. It finds the next one that fits into some units in logarithmic time,
// however many before it are too large or have gone.
type queue struct {
	ordinals []uint32
	// least is a binary tree in an array, from index 1. Its leaves are the slots' quantities, and each other node is
	// the smaller of its two children.
	least []uint32
}

// vacant is the quantity of a slot with no entry, which never fits.
const vacant = math.MaxUint32

func (q *queue) push(ordinal, quantity uint32) (slot int) {
	slot = len(q.ordinals)
	if leaves := len(q.least) / 2; slot == leaves {
		old := q.least[leaves:]
		leaves = max(1, 2*leaves)
		q.least = slices.Repeat([]uint32{vacant}, 2*leaves)
		copy(q.least[leaves:], old)
		for node := leaves - 1; node > 0; node-- {
			q.least[node] = min(q.least[2*node], q.least[2*node+1])
		}
	}
	q.ordinals = append(q.ordinals, ordinal)
	q.set(slot, quantity)
	return slot
}

func (q *queue) set(slot int, quantity uint32) {
	for node := len(q.least)/2 + slot; node > 0 && q.least[node] != quantity; node /= 2 {
		q.least[node] = quantity
		quantity = min(quantity, q.least[node^1])
	}
}

// next is the first slot, from one on, whose entry wants at most so many units.
func (q *queue) next(from int, units int64) (slot int, found bool) {
	leaves, most := len(q.least)/2, uint32(min(units, vacant-1))
	if from >= len(q.ordinals) {
		return 0, false
	}
	node := leaves + from
	for q.least[node] > most {
		for ; node%2 == 1; node /= 2 {
			if node == 1 {
				return 0, false
			}
		}
		node++
	}
	for node < leaves {
		if node *= 2; q.least[node] > most {
			node++
		}
	}
	return node - leaves, true
}
