package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"math"
	"math/rand/v2"
)

// rank is a place in an item's line.
type rank struct {
	// hash is set in the draw, and queuedAt outside it.
	hash     [sha256.Size]byte
	queuedAt int64
	ordinal  uint32
	segment  uint8
	later    bool
}

func (a *rank) compare(b *rank) int {
	switch {
	case a.later == b.later:
		return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.queuedAt, b.queuedAt),
			cmp.Compare(a.segment, b.segment), cmp.Compare(a.ordinal, b.ordinal))
	case a.later:
		return +1
	default:
		return -1
	}
}

// absent is the quantity of an entry that nobody can pass, since it fits into nothing.
const absent = math.MaxInt64

// ranking has entries in order, and finds the next that fits in logarithmic time. It is a treap in which each node
// knows the least quantity below it. Node 0 is no node.
type ranking struct {
	nodes []node
	root  int32
}

type node struct {
	rank
	quantity, least int64
	children        [2]int32
	priority        uint32
}

func newRanking() ranking { return ranking{nodes: []node{{least: absent}}} }

// set adds an entry, or gives it another quantity.
func (t *ranking) set(r *rank, quantity int64) { t.root = t.setBelow(t.root, r, quantity) }

func (t *ranking) setBelow(at int32, r *rank, quantity int64) (top int32) {
	if at == 0 {
		t.nodes = append(t.nodes, node{rank: *r, quantity: quantity, least: quantity, priority: rand.Uint32()})
		return int32(len(t.nodes) - 1)
	}
	order := r.compare(&t.nodes[at].rank)
	if order == 0 {
		t.nodes[at].quantity = quantity
		return t.refresh(at)
	}
	side := max(order, 0)
	child := t.setBelow(t.nodes[at].children[side], r, quantity)
	if t.nodes[child].priority <= t.nodes[at].priority {
		t.nodes[at].children[side] = child
		return t.refresh(at)
	}
	t.nodes[at].children[side], t.nodes[child].children[1-side] = t.nodes[child].children[1-side], at
	t.refresh(at)
	return t.refresh(child)
}

func (t *ranking) refresh(at int32) int32 {
	n := &t.nodes[at]
	n.least = min(n.quantity, t.nodes[n.children[0]].least, t.nodes[n.children[1]].least)
	return at
}

// next is the first entry that fits into some units, behind a rank unless that is nil. It is nil if there is none.
func (t *ranking) next(behind *rank, units int64) *node {
	return t.nextBelow(t.root, behind, min(units, absent-1))
}

func (t *ranking) nextBelow(at int32, behind *rank, units int64) *node {
	n := &t.nodes[at]
	if n.least > units {
		return nil
	}
	if behind == nil || n.compare(behind) > 0 {
		if found := t.nextBelow(n.children[0], behind, units); found != nil {
			return found
		}
		if n.quantity <= units {
			return n
		}
	}
	return t.nextBelow(n.children[1], behind, units)
}
