package places

import (
	"cmp"
	"slices"
)

// key sorts an item's line. Its 128 bits are one that is set outside the draw, 87 of the draw's hash or of the time,
// and the entry's id.
type key struct{ high, low uint64 }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.high, other.high), cmp.Compare(k.low, other.low))
}

// fanout bounds the keys of a node.
const fanout = 64

// node is a B+ tree of distinct keys that counts those below each child. The zero value is empty.
// Nodes are never merged: they give back spare room, and go when they are empty.
type node struct {
	// In an inner node, keys[i] divides children i and i+1, and is of the latter.
	keys     []key
	children []*node
	sizes    []int32
}

// upTo counts the node's own keys that are not above k.
func (n *node) upTo(k key) int {
	low, high := 0, len(n.keys)
	for low < high {
		middle := (low + high) / 2
		if m := n.keys[middle]; m.high < k.high || m.high == k.high && m.low <= k.low {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func sum(sizes []int32) (total int32) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// before counts the keys below k, which must be in the tree.
func (n *node) before(k key) int64 {
	var count int32
	for n.children != nil {
		i := n.upTo(k)
		count, n = count+sum(n.sizes[:i]), n.children[i]
	}
	return int64(count) + int64(n.upTo(k)) - 1
}

func (n *node) size() int32 {
	if n.children == nil {
		return int32(len(n.keys))
	}
	return sum(n.sizes)
}

func (n *node) insert(k key) {
	if len(n.keys) >= fanout {
		full := *n
		*n = node{children: []*node{&full}, sizes: []int32{full.size()}}
	}
	for n.children != nil {
		i := n.upTo(k)
		if len(n.children[i].keys) >= fanout {
			n.split(i)
			i = n.upTo(k)
		}
		n.sizes[i]++
		n = n.children[i]
	}
	n.keys = slices.Insert(n.keys, n.upTo(k), k)
}

// split halves a child.
func (n *node) split(i int) {
	const half = fanout / 2
	left, right := n.children[i], &node{}
	divider := left.keys[half]
	if left.children == nil {
		right.keys = slices.Clone(left.keys[half:])
	} else {
		*right = node{slices.Clone(left.keys[half+1:]), slices.Clone(left.children[half+1:]), slices.Clone(left.sizes[half+1:])}
		left.children, left.sizes = slices.Clone(left.children[:half+1]), slices.Clone(left.sizes[:half+1])
	}
	left.keys = slices.Clone(left.keys[:half])
	n.sizes[i] = left.size()
	n.keys, n.children, n.sizes = slices.Insert(n.keys, i, divider), slices.Insert(n.children, i+1, right), slices.Insert(n.sizes, i+1, right.size())
}

// remove takes out k, which must be in the tree.
func (n *node) remove(k key) {
	i := n.upTo(k)
	switch {
	case n.children == nil:
		n.keys = without(n.keys, i-1)
	case n.sizes[i] > 1:
		n.sizes[i]--
		n.children[i].remove(k)
	case len(n.children) == 1:
		*n = node{}
	default:
		n.keys, n.children, n.sizes = without(n.keys, max(i-1, 0)), without(n.children, i), without(n.sizes, i)
	}
}

// without deletes an element, and gives back the room once most of it is spare.
func without[T any](s []T, i int) []T {
	if s = slices.Delete(s, i, i+1); len(s) < cap(s)/3 {
		return slices.Clone(s)
	}
	return s
}
